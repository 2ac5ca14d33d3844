"""The heatmaps that come with a network's output, each of which becomes a group of features."""

from vidoubt.data.records import Prediction
from vidoubt.errors import InputError
from vidoubt.segments.features import GROUPS
from vidoubt.segments.names import KEYS

_TAKEN = {*KEYS, *GROUPS}
"""By the tables' own columns, and by the other groups of features."""


class HeatmapNames:
    """Those of the first frame, which every other frame must have too."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._first: str | None = None

    def check(self, frame: Prediction) -> None:
        if self._first is None:
            self.names, self._first = list(frame.heatmaps), frame.source
        if odd := frame.heatmaps.keys() ^ self.names:
            raise InputError(
                f"Only one of {self._first} and {frame.source} has the heatmap {min(odd)!r}. "
                "Every frame must have the same heatmaps."
            )
        if taken := _TAKEN.intersection(self.names):
            raise InputError(f"{self._first}: a heatmap cannot be named {min(taken)!r}. Rename it.")
