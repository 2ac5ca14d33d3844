"""Seeded street scenes: a small endless world, filmed from a car or on foot."""

from vidoubt.data.scenes.actors import ACTIONS
from vidoubt.data.scenes.scene import (
    BOX_CLASSES,
    ActionScene,
    FilmedScene,
    PairedScene,
    StreetScene,
)
from vidoubt.data.scenes.sensors import CONDITIONS, Conditions
from vidoubt.data.scenes.things import CLASSES

__all__ = [
    "ACTIONS",
    "BOX_CLASSES",
    "CLASSES",
    "CONDITIONS",
    "ActionScene",
    "Conditions",
    "FilmedScene",
    "PairedScene",
    "StreetScene",
]
