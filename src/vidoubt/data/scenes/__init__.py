"""Seeded street scenes: a small endless world, filmed from a car or on foot."""

# The filmed scenes stay out, so that the cache key of a forecaster does not depend on them.
from vidoubt.data.scenes.scene import StreetScene
from vidoubt.data.scenes.things import CLASSES

__all__ = ["CLASSES", "StreetScene"]
