"""A simulated sensor, and the feedback that steers it."""
