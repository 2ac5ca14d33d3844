"""Tells you when a video network is wrong, without ground truth."""
