"""Streets and actions as RGB and thermal video, with a box for each person and car."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from vidoubt.arrays import RGBImage, SegmentIds, Size
from vidoubt.data.scenes import sensors
from vidoubt.data.scenes.actors import ACTIONS, cast
from vidoubt.data.scenes.camera import (
    NOBODY,
    Gimbal,
    Handheld,
    Outlines,
    Viewpoint,
    paint,
    project,
    turned,
)
from vidoubt.data.scenes.scene import check_frame, check_size
from vidoubt.data.scenes.sensors import CONDITIONS, Conditions, Weather
from vidoubt.data.scenes.street import Street
from vidoubt.data.scenes.textures import Palette, locate
from vidoubt.data.scenes.things import NO_ID, Kind, Thing

BOX_CLASSES = ("person", "car")
LABELS = {Kind.PEDESTRIAN: 0, Kind.CYCLIST: 0, Kind.CAR: 1}

# Below either of these an object is ignored.
MIN_VISIBLE_SHARE = 0.5
MIN_LONG_SIDE = 10


class Box(NamedTuple):
    track: int
    label: int
    x1: float
    y1: float
    x2: float
    y2: float
    ignored: bool


def boxes(things: Sequence[Thing], outlines: Outlines, owners: SegmentIds) -> Iterator[Box]:
    """A box for each object that shows a pixel. As in MOT, it takes in the hidden parts too."""
    rows, cols = owners.shape
    shown = np.bincount(owners[owners >= 0], minlength=len(things))
    for index, thing in enumerate(things):
        if thing.kind not in LABELS or not shown[index]:
            continue
        own = outlines.owners == index
        alone = Outlines(outlines.points[:, own], outlines.owners[own])
        silhouette = paint(alone, (rows, cols)) == index
        x, y, width, height = cv2.boundingRect(silhouette.view(np.uint8))
        visible = shown[index] / np.count_nonzero(silhouette) * _share_in_frame(alone, rows / cols)
        ignored = bool(max(width, height) < MIN_LONG_SIDE or visible < MIN_VISIBLE_SHARE)
        yield Box(thing.id, LABELS[thing.kind], x, y, x + width, y + height, ignored)


def _share_in_frame(outlines: Outlines, aspect: float) -> float:
    points, half_frame = outlines.points.reshape(2, -1), np.array([[0.5], [aspect / 2]])
    framed = points.clip(-half_frame, half_frame)
    return np.prod(np.ptp(framed, axis=1) / np.ptp(points, axis=1))


Layout = tuple[Viewpoint, list[Thing], Outlines]


class FilmedScene(ABC):
    """Renders a scene's frames. Each depends only on the arguments and its number."""

    fps = 15.0

    def __init__(
        self, rng: np.random.Generator, *, size: Size, conditions: Conditions, aim: float
    ) -> None:
        check_size(size)
        self.size = size
        self._weather = Weather(rng, conditions, aim=aim)
        self._palette_seed, self._rgb_seed, self._thermal_seed = rng.integers(2**63, size=3)

    def render(self, frame: int, modalities: Sequence[str]) -> dict[str, RGBImage]:
        """Render a frame. An image is the same whether or not the other modality is asked for."""
        view, things, outlines = self._layout(frame)
        surfaces = locate(things, paint(outlines, self.size), view)
        looks, weather, time_s = self._palette.looks(surfaces), self._weather, frame / self.fps
        images = {}
        if "rgb" in modalities:
            images["rgb"] = sensors.photograph(
                looks,
                np.random.default_rng([self._rgb_seed, frame]),
                light=weather.light(surfaces, time_s),
                glare=weather.glare(surfaces, time_s),
                darkness=weather.darkness,
                smear=self._smear(frame),
            )
        if "thermal" in modalities:
            rng = np.random.default_rng([self._thermal_seed, frame])
            images["thermal"] = sensors.thermograph(looks, rng, baked=weather.baked(surfaces))
        return images

    def instances(self, frame: int) -> SegmentIds:
        """Each pixel's object, by the id that is its track; -1 for sky and ground."""
        _, things, outlines = self._layout(frame)
        ids = np.array([*(thing.id for thing in things), NO_ID], np.int32)
        return ids[paint(outlines, self.size)]

    @abstractmethod
    def boxes(self, frame: int) -> list[Box]: ...

    @abstractmethod
    def _layout(self, frame: int) -> Layout:
        """The camera, the things from back to front, and their outlines."""

    def _smear(self, frame: int) -> tuple[float, float]:
        """Pixels right and down that the image moves while the shutter is open."""
        return 0.0, 0.0

    @cached_property
    def _palette(self) -> Palette:
        return Palette(np.random.default_rng(self._palette_seed))


class PairedScene(FilmedScene):
    """The world that `StreetScene` shows for this seed, through a steadier, longer lens.

    The conditions change only the images.
    """

    def __init__(self, *, seed: int | Sequence[int], size: Size, conditions: Conditions) -> None:
        rng = np.random.default_rng(seed)
        self._street = Street(rng)
        self._rig = Gimbal(rng, self._street.drive)
        super().__init__(rng, size=size, conditions=conditions, aim=self._rig.aim)

    def boxes(self, frame: int) -> list[Box]:
        _, things, outlines = self._layout(frame)
        return list(boxes(things, outlines, paint(outlines, self.size)))

    def _layout(self, frame: int) -> Layout:
        check_frame(frame)
        view, things = self._rig.view(frame / self.fps), self._street.things(frame / self.fps)
        return view, things, project(things, car=view.pose, pitch=view.pitch, focal=view.focal)


class ActionScene(FilmedScene):
    """One or two people who do an action, which is centred on the middle of the `frames`.

    A seed shows the same street and people whatever the action and the camera's motion.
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

    def boxes(self, frame: int) -> list[Box]:
        """A box for each person, whose label is the action's place in `ACTIONS`."""
        _, things, outlines = self._layout(frame)
        ids = [thing.id for thing in things]
        # A person's first part stands for all of them, and scenery for nobody.
        whole = np.array([ids.index(t.id) if t.kind == Kind.PEDESTRIAN else NOBODY for t in things])
        people = outlines._replace(owners=whole[outlines.owners])
        label = list(ACTIONS).index(self._action)
        found = boxes(things, people, paint(people, self.size))
        return sorted(box._replace(label=label) for box in found)

    @cached_property
    def _scenery(self) -> list[Thing]:
        """The street without its people and traffic."""
        return [
            thing
            for thing in self._street.things(0)
            if thing.kind not in (Kind.PEDESTRIAN, Kind.CYCLIST) and not thing.pose.travelled
        ]

    def _layout(self, frame: int) -> Layout:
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
