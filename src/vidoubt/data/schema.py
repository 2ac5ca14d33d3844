"""The types of the readers' arguments.

A reader's signature is the schema of `data.*`: a config is checked against it before a launch.
"""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, cast

from annotated_types import Interval, Len, Lt, Predicate

from vidoubt.arrays import MAX_CLASSES, UNLABELLED
from vidoubt.bounds import NonNegative, Positive

LARGEST_ID = 2**24
"""The largest id that a label image may hold, which bounds the size of the look-up table."""

Modality = Literal["rgb", "thermal"]


class BySplit[Value](TypedDict, total=False):
    train: Value
    validation: Value
    held_out: Value


class ByModality[Value](TypedDict, total=False):
    rgb: Value
    thermal: Value


def as_dict[Value](table: BySplit[Value] | ByModality[Value]) -> dict[str, Value]:
    """The same table, typed so that a variable can index it."""
    return cast("dict[str, Value]", table)


def is_numeral(text: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,7}", text))


Numeral = Annotated[str, Predicate(is_numeral)]
"""A number that Hydra leaves as text: 0008, or the 7 of `+data.mapping.7=0`."""
Name = str | int
"""YAML and Hydra read a name such as 2024 as a number."""
Location = Name | Path

Shares = BySplit[Annotated[NonNegative, Lt(math.inf)]]
"""Each split's part of the frames. They need not sum to 1."""
Sequences = BySplit[list[Name] | Name | None] | list[Name] | Name | None
"""Names by split, or names to divide by `Shares`, or None to divide all."""

# `classes.as_names` checks the items, as it can tell the user which to put in quotes.
ClassNames = Annotated[list[Any], Len(1, MAX_CLASSES)]
ClassCount = Annotated[int, Interval(ge=2, le=MAX_CLASSES)]
LabelId = Annotated[int, Interval(ge=-LARGEST_ID, le=LARGEST_ID)]
IgnoredIds = list[Annotated[int, Interval(ge=-1, le=LARGEST_ID)]]
IdMapping = dict[LabelId | Numeral, Annotated[int, Interval(ge=0, le=UNLABELLED)]]
"""From an id in the files to a class."""
Stills = bool | list[Name] | None
"""Whether files are unrelated images, or the folders where they are. None goes by the names."""

Modalities = Annotated[list[Modality], Len(1)]
Patterns = list[str] | str
FrameRate = Annotated[Positive, Lt(math.inf)]
FirstFrame = Annotated[int, Interval(ge=0, le=1)] | None
"""The label files' number for a video's first frame. None is 1, unless they have a frame 0."""
