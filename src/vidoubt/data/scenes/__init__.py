"""Seeded street scenes: a small endless world, seen from a car that drives through it."""

from vidoubt.data.scenes.paired import PairedScene
from vidoubt.data.scenes.scene import StreetScene
from vidoubt.data.scenes.things import CLASSES
from vidoubt.data.scenes.truth import BOX_CLASSES
from vidoubt.data.scenes.weather import CONDITIONS, Conditions

__all__ = ["BOX_CLASSES", "CLASSES", "CONDITIONS", "Conditions", "PairedScene", "StreetScene"]
