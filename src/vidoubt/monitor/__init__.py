"""Predict the quality of a network's segments on video that has no labels."""

from vidoubt.monitor.stream import Monitor, Verdict

__all__ = ["Monitor", "Verdict"]
