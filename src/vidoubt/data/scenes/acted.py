"""A clip of people who do one action in a quiet street, with their tubes."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vidoubt.arrays import Size
from vidoubt.data.scenes import truth
from vidoubt.data.scenes.actions import ACTIONS
from vidoubt.data.scenes.camera import Viewpoint, project, turned
from vidoubt.data.scenes.cast import cast
from vidoubt.data.scenes.filmed import FilmedScene, Stage
from vidoubt.data.scenes.painter import NOBODY, paint
from vidoubt.data.scenes.rig import Handheld
from vidoubt.data.scenes.scene import check_frame
from vidoubt.data.scenes.street import Street
from vidoubt.data.scenes.things import Kind, Thing
from vidoubt.data.scenes.weather import CONDITIONS


class ActionScene(FilmedScene):
    """A seed shows the same street and people whatever the action and the camera's motion.

    The action is centred on the middle of the `frames`.
    """

    def __init__(
        self,
        *,
        seed: int | Sequence[int],
        size: Size,
        action: str,
        frames: int,
        camera_motion: float,
    ) -> None:
        rng = np.random.default_rng(seed)
        self._street = Street(rng)
        self._rig = Handheld(rng, z=self._street.drive.distance(0), motion=camera_motion)
        self._cast = cast(rng, camera=self._rig.rest)
        self._action, self._middle = action, (frames - 1) / 2
        super().__init__(rng, size=size, conditions=CONDITIONS["clear"], aim=self._rig.rest.heading)

    def boxes(self, frame: int) -> list[truth.Box]:
        """A box for each person, whose label is the action's place in `ACTIONS`."""
        _, things, outlines = self._stage(frame)
        ids = [thing.id for thing in things]
        # A person's first part stands for all of them, and scenery for nobody.
        whole = np.array([ids.index(t.id) if t.kind == Kind.PEDESTRIAN else NOBODY for t in things])
        people = outlines._replace(owners=whole[outlines.owners])
        label = list(ACTIONS).index(self._action)
        boxes = truth.boxes(things, people, paint(people, self.size))
        return sorted(box._replace(label=label) for box in boxes)

    @cached_property
    def _scenery(self) -> list[Thing]:
        """The street without its people and traffic."""
        return [
            thing
            for thing in self._street.things(0)
            if thing.kind not in (Kind.PEDESTRIAN, Kind.CYCLIST) and not thing.pose.travelled
        ]

    def _stage(self, frame: int) -> Stage:
        check_frame(frame)
        view, time_s = self._rig.view(frame / self.fps), (frame - self._middle) / self.fps
        action = ACTIONS[self._action]
        parts = [part for performer in self._cast for part in performer.parts(action, time_s)]
        # The cast has the middle of the road, where no scenery can hide it.
        things = self._scenery + sorted(parts, key=lambda part: -_distance(part, view))
        return view, things, project(things, car=view.pose, pitch=view.pitch, focal=view.focal)

    def _smear(self, frame: int) -> tuple[float, float]:
        right, down = self._rig.smear(frame / self.fps)
        return right * self.size[1], down * self.size[1]


def _distance(part: Thing, view: Viewpoint) -> float:
    across, _, along = part.shape.parts[0].mean(axis=0)
    x, z = turned(across, along, part.pose.heading)
    return float(np.hypot(part.pose.x + x - view.pose.x, part.pose.z + z - view.pose.z))
