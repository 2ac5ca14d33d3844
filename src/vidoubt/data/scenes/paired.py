"""A street as registered RGB and thermal video, with boxes."""

from collections.abc import Sequence

import numpy as np

from vidoubt.arrays import Size
from vidoubt.data.scenes import truth
from vidoubt.data.scenes.camera import project
from vidoubt.data.scenes.filmed import FilmedScene, Stage
from vidoubt.data.scenes.painter import paint
from vidoubt.data.scenes.rig import Gimbal
from vidoubt.data.scenes.scene import check_frame
from vidoubt.data.scenes.street import Street
from vidoubt.data.scenes.weather import Conditions


class PairedScene(FilmedScene):
    """The world that `StreetScene` shows for this seed, through a steadier, longer lens.

    The conditions change only the pictures.
    """

    def __init__(self, *, seed: int | Sequence[int], size: Size, conditions: Conditions) -> None:
        rng = np.random.default_rng(seed)
        self._street = Street(rng)
        self._rig = Gimbal(rng, self._street.drive)
        super().__init__(rng, size=size, conditions=conditions, aim=self._rig.aim)

    def boxes(self, frame: int) -> list[truth.Box]:
        _, things, outlines = self._stage(frame)
        return list(truth.boxes(things, outlines, paint(outlines, self.size)))

    def _stage(self, frame: int) -> Stage:
        check_frame(frame)
        view, things = self._rig.view(frame / self.fps), self._street.things(frame / self.fps)
        return view, things, project(things, car=view.pose, pitch=view.pitch, focal=view.focal)
