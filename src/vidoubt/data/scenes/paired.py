"""A street as registered RGB and thermal video, with boxes."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vidoubt.arrays import Picture, SegmentIds, Size
from vidoubt.data.scenes import sensors, truth
from vidoubt.data.scenes.camera import Outlines, Viewpoint, project
from vidoubt.data.scenes.looks import Palette
from vidoubt.data.scenes.painter import paint
from vidoubt.data.scenes.rig import Gimbal
from vidoubt.data.scenes.scene import check_frame, check_size
from vidoubt.data.scenes.street import Street
from vidoubt.data.scenes.surfaces import locate
from vidoubt.data.scenes.things import NO_ID, Thing
from vidoubt.data.scenes.weather import Conditions, Weather


class PairedScene:
    """The world that `StreetScene` shows for this seed, through a steadier, longer lens.

    A frame depends only on the arguments and its number. The conditions change only the pictures.
    """

    fps = 15.0

    def __init__(self, *, seed: int | Sequence[int], size: Size, conditions: Conditions) -> None:
        check_size(size)
        self.size = size
        rng = np.random.default_rng(seed)
        self._street = Street(rng)
        self._rig = Gimbal(rng, self._street.drive)
        self._weather = Weather(rng, conditions, aim=self._rig.aim)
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

    def boxes(self, frame: int) -> list[truth.Box]:
        _, things, outlines = self._stage(frame)
        return list(truth.boxes(things, outlines, paint(outlines, self.size)))

    @cached_property
    def _palette(self) -> Palette:
        return Palette(np.random.default_rng(self._palette_seed))

    def _stage(self, frame: int) -> tuple[Viewpoint, list[Thing], Outlines]:
        check_frame(frame)
        view, things = self._rig.view(frame / self.fps), self._street.things(frame / self.fps)
        return view, things, project(things, car=view.pose, pitch=view.pitch, focal=view.focal)
