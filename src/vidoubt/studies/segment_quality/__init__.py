"""Predict each segment's IoU without ground truth."""
