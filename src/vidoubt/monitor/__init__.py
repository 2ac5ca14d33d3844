"""Judge a network's segments as they are made, without ground truth."""

from vidoubt.monitor.stream import Monitor, Verdict

__all__ = ["Monitor", "Verdict"]
