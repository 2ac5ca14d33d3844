"""Seeded street scenes: a small endless world, seen from a car that drives through it."""

from vidoubt.data.scenes.scene import StreetScene
from vidoubt.data.scenes.things import CLASSES

__all__ = ["CLASSES", "StreetScene"]
