"""Number types with bounds, for settings.

To mypy each is a plain `int` or `float`. A config is checked against the bounds before a launch.
"""

from typing import Annotated

from annotated_types import Ge, Gt, Interval, Len

MAX_SIDE = 4096
"""The most rows or columns that a frame may have."""

Count = Annotated[int, Ge(1)]
Natural = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Interval(ge=0, le=1)]
OpenFraction = Annotated[float, Interval(gt=0, lt=1)]
DropoutRate = Annotated[float, Interval(ge=0, lt=1)]
Side = Annotated[int, Interval(ge=1, le=MAX_SIDE)]
FrameSize = Annotated[list[Side], Len(2, 2)]
"""Rows, then columns."""
