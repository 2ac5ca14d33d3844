"""From the things before a camera to its pictures."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vidoubt.arrays import Picture, SegmentIds, Size
from vidoubt.data.scenes import sensors, truth
from vidoubt.data.scenes.camera import Outlines, Viewpoint
from vidoubt.data.scenes.looks import Palette
from vidoubt.data.scenes.painter import paint
from vidoubt.data.scenes.scene import check_size
from vidoubt.data.scenes.surfaces import locate
from vidoubt.data.scenes.things import NO_ID, Thing
from vidoubt.data.scenes.weather import Conditions, Weather

Stage = tuple[Viewpoint, list[Thing], Outlines]


class FilmedScene(ABC):
    """A frame depends only on the arguments and its number."""

    fps = 15.0

    def __init__(
        self, rng: np.random.Generator, *, size: Size, conditions: Conditions, aim: float
    ) -> None:
        check_size(size)
        self.size = size
        self._weather = Weather(rng, conditions, aim=aim)
        self._palette_seed, self._rgb_seed, self._thermal_seed = rng.integers(2**63, size=3)

    def shot(self, frame: int, modalities: Sequence[str]) -> dict[str, Picture]:
        """A picture is the same whether or not the other one is asked for."""
        view, things, outlines = self._stage(frame)
        surfaces = locate(things, paint(outlines, self.size), view)
        looks, weather, time_s = self._palette.looks(surfaces), self._weather, frame / self.fps
        shot = {}
        if "rgb" in modalities:
            shot["rgb"] = sensors.photograph(
                looks,
                np.random.default_rng([self._rgb_seed, frame]),
                light=weather.light(surfaces, time_s),
                glare=weather.glare(surfaces, time_s),
                darkness=weather.darkness,
                smear=self._smear(frame),
            )
        if "thermal" in modalities:
            rng = np.random.default_rng([self._thermal_seed, frame])
            shot["thermal"] = sensors.thermograph(looks, rng, baked=weather.baked(surfaces))
        return shot

    def instances(self, frame: int) -> SegmentIds:
        """Each pixel's object, by the id that is its track; -1 for sky and ground."""
        _, things, outlines = self._stage(frame)
        ids = np.array([*(thing.id for thing in things), NO_ID], np.int32)
        return ids[paint(outlines, self.size)]

    @abstractmethod
    def boxes(self, frame: int) -> list[truth.Box]: ...

    @abstractmethod
    def _stage(self, frame: int) -> Stage:
        """The camera, the things from back to front, and their outlines."""

    def _smear(self, frame: int) -> tuple[float, float]:
        """Pixels right and down that the picture moves while the shutter is open."""
        return 0.0, 0.0

    @cached_property
    def _palette(self) -> Palette:
        return Palette(np.random.default_rng(self._palette_seed))
