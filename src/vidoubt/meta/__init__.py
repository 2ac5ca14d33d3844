"""History windows, splits and meta models."""
