"""Measure the segments of a softmax, and track them through a video.

Arrays or tensors go in, and NumPy arrays come out. torch is never imported.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vidoubt.segments.extended import Hindsight
    from vidoubt.segments.measuring import measure, pool
    from vidoubt.segments.table import Segments
    from vidoubt.segments.tracker import SegmentTracker

__all__ = ["Hindsight", "SegmentTracker", "Segments", "measure", "pool"]

_MODULE_OF = {
    "Hindsight": "extended",
    "SegmentTracker": "tracker",
    "Segments": "table",
    "measure": "measuring",
    "pool": "measuring",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that code which only reads stored tables never waits for numba.
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
