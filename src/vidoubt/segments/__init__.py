"""Measure a frame's segments and track them."""
