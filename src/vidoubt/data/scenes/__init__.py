"""Seeded street scenes: a small endless world, filmed from a car or on foot."""

from vidoubt.data.scenes.acted import ActionScene
from vidoubt.data.scenes.actions import ACTIONS
from vidoubt.data.scenes.filmed import FilmedScene
from vidoubt.data.scenes.paired import PairedScene
from vidoubt.data.scenes.scene import StreetScene
from vidoubt.data.scenes.things import CLASSES
from vidoubt.data.scenes.truth import BOX_CLASSES
from vidoubt.data.scenes.weather import CONDITIONS, Conditions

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
