"""Each pixel's surface: its colour, temperature and texture, before any light falls on it."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import SegmentIds
from vidoubt.data.scenes.camera import HEIGHT_M, Viewpoint, rays, risen, turned
from vidoubt.data.scenes.shapes import LAMP_M, mix
from vidoubt.data.scenes.shapes import Material as M
from vidoubt.data.scenes.street import KERB_M, LEFT, RIGHT, SKYLINE_M
from vidoubt.data.scenes.things import GROUND, NO_ID, Kind, Thing

Field = Annotated[NDArray[np.float32], "row col"]

GROUND_REPEAT_M = 256.0  # Single precision cannot follow an endless street.


class Spots(NamedTuple):
    """Points in the frame of their thing's shape, or of the street for the ground."""

    across: Field
    up: Field
    along: Field
    on_flank: Annotated[NDArray[np.bool_], "row col"]
    """On the left or right face, not the front or back."""
    top: Field
    """The thing's height."""


class Surfaces(NamedTuple):
    """All the geometry of one frame. Both sensors read it, which is what registers them."""

    view: Viewpoint
    things: Sequence[Thing]
    owners: SegmentIds
    spots: Spots
    x: Field
    ahead: Field
    """Metres along the street from the camera."""


def locate(things: Sequence[Thing], owners: SegmentIds, view: Viewpoint) -> Surfaces:
    boxes = np.take(_boxes(things, view), owners, axis=1)
    eye_across, eye_along, gap_across, gap_along, reach, cos, sin, rise, top = boxes
    right, climb = rays(view, (owners.shape[0], owners.shape[1]))
    ray_x, ray_z = np.array(turned(right, np.ones_like(right), view.pose.heading), np.float32)
    ray_across, ray_along = ray_x * cos - ray_z * sin, ray_z * cos + ray_x * sin

    # A ray is inside a box once it has passed the near side on each axis. Those that graze an
    # edge may never be, and stop at the box's far corner.
    with np.errstate(divide="ignore", invalid="ignore"):
        to_flank, to_end = gap_across / ray_across, gap_along / ray_along
    to_ground = HEIGHT_M / np.maximum(-climb, HEIGHT_M / SKYLINE_M)
    depth = np.where(top > 0, np.fmin(np.fmax(to_flank, to_end), reach), to_ground)

    spots = Spots(
        across=eye_across + depth * ray_across,
        up=(HEIGHT_M + depth * climb) / rise,
        along=eye_along + depth * ray_along,
        on_flank=to_flank > to_end,
        top=top,
    )
    return Surfaces(view, things, owners, spots, view.pose.x + depth * ray_x, depth * ray_z)


def _boxes(things: Sequence[Thing], view: Viewpoint) -> Annotated[NDArray[np.float32], "_ thing"]:
    """How each thing's box lies to the camera, and a last, empty box for the sky."""
    points = np.concatenate([thing.shape.parts for thing in things])
    starts = np.cumsum([0, *(len(thing.shape.parts) for thing in things[:-1])]) * points.shape[1]
    low, high = (end.reduceat(points.reshape(-1, 3), starts).T for end in (np.minimum, np.maximum))
    x, z, heading, _ = np.array([thing.pose for thing in things]).T

    eye = np.array(turned(view.pose.x - x, view.pose.z - z, -heading))
    is_ground = [thing.kind in GROUND for thing in things]
    eye[:, is_ground] = [[view.pose.x], [view.pose.z % GROUND_REPEAT_M]]
    gap = eye.clip(low[::2], high[::2]) - eye
    reach = np.hypot(*np.maximum(eye - low[::2], high[::2] - eye))
    boxes = [*eye, *gap, reach, np.cos(heading), np.sin(heading), risen(z - view.pose.z), high[1]]
    return np.column_stack([boxes, (0, 0, 0, 0, 0, 1, 0, 1, 0)]).astype(np.float32)


Layers = list[tuple[M, NDArray[np.bool_] | bool]]
"""Materials and where each lies. Later ones cover earlier ones."""
Pattern = Callable[[Spots], Layers]

INDEX = {material: index for index, material in enumerate(M)}
LANE_LINES_M = (-3.8, -1.4)


def dress(surfaces: Surfaces) -> NDArray[np.intp]:
    """Each pixel's material, by its place in the enumeration."""
    chosen = [*map(_pattern, surfaces.things), _sky]
    patterns = list(dict.fromkeys(chosen))
    worn = np.array([*map(patterns.index, chosen)], np.uint8).take(surfaces.owners)
    materials = np.empty(worn.size, np.intp)
    for number, pattern in enumerate(patterns):
        pixels = np.flatnonzero(worn == number)
        spots = Spots._make(field.take(pixels) for field in surfaces.spots)
        for material, where in pattern(spots):
            materials[pixels[where]] = INDEX[material]
    return materials.reshape(worn.shape)


def _pattern(thing: Thing) -> Pattern:
    if thing.material:
        return _plain(thing.material)
    is_parked = thing.kind == Kind.CAR and not thing.pose.travelled
    return _parked_car if is_parked else _PATTERNS[thing.kind]


@cache
def _plain(material: M) -> Pattern:
    return lambda _: [(material, True)]


def _near(values: NDArray, centre: float, within: NDArray | float) -> NDArray[np.bool_]:
    return abs(values - centre) < within


def _road(at: Spots) -> Layers:
    dash = np.floor(at.along / 4).astype(np.int32) & 1 == 0
    lines = dash & np.any([_near(at.across, x, 0.08) for x in LANE_LINES_M], axis=0)
    edges = np.any([_near(at.across, KERB_M[side], 0.12) for side in (LEFT, RIGHT)], axis=0)
    return [(M.TARMAC, True), (M.MARKING, lines | edges)]


def _building(at: Spots) -> Layers:
    # A building's height stands in for a seed, so that no two have the same windows.
    bays = np.where(at.on_flank, at.along, at.across) / (2 + 0.1 * at.top)
    bay, storey = np.floor(bays), np.floor(at.up / 3)
    window = _near(bays - bay, 0.5, 0.22) & _near(at.up - 3 * storey, 1.7, 0.7)
    is_lit = np.sin(37 * bay + 17 * storey + 50 * at.top) > 0.8
    return [(M.WALL, True), (M.WINDOW, window), (M.LIT_WINDOW, window & is_lit)]


def _pole(at: Spots) -> Layers:
    return [(M.STEEL, True), (M.LAMP, (at.up > LAMP_M - 0.3) & (abs(at.across) > 0.7))]


def _tree(at: Spots) -> Layers:
    return [(M.LEAVES, True), (M.WOOD, at.up < 0.4 * at.top)]


def _pedestrian(at: Spots) -> Layers:
    share = at.up / at.top
    return [(M.TROUSERS, True), (M.SHIRT, share > 0.48), (M.SKIN, share > 0.85)]


def _cyclist(at: Spots) -> Layers:
    return [*_pedestrian(at), (M.COLD_RUBBER, at.up < 0.35)]


def _car(at: Spots, *, paint: M, rubber: M) -> Layers:
    pillar = at.on_flank & _near(at.along, -0.2, 0.1)
    glass = (at.up > 1.0) & (at.up < np.minimum(at.top - 0.12, 1.7)) & ~pillar
    wheel = at.on_flank & (np.hypot(abs(at.along) - 1.25, at.up - 0.33) < 0.38)
    return [(paint, True), (M.GLASS, glass), (rubber, wheel | (at.up < 0.3))]


def _lights(at: Spots) -> NDArray[np.bool_]:
    return ~at.on_flank & _near(abs(at.across), 0.6, 0.18) & _near(at.up, 0.72, 0.11)


def _parked_car(at: Spots) -> Layers:
    return [*_car(at, paint=M.COLD_PAINT, rubber=M.COLD_RUBBER), (M.REFLECTOR, _lights(at))]


def _moving_car(at: Spots) -> Layers:
    lights, in_front = _lights(at), at.along > 0
    grille_or_exhaust = _near(at.across, 0, 0.4) & _near(at.up, 0.3, np.where(in_front, 0.45, 0.15))
    return [
        *_car(at, paint=M.WARM_PAINT, rubber=M.WARM_RUBBER),
        (M.ENGINE, grille_or_exhaust),
        (M.TAIL_LIGHT, lights),
        (M.HEADLIGHT, lights & in_front),
    ]


_sky = _plain(M.SKY)
_PATTERNS: dict[Kind, Pattern] = {
    Kind.BUILDING: _building,
    Kind.POLE: _pole,
    Kind.ROAD: _road,
    Kind.PAVEMENT: _plain(M.PAVING),
    Kind.TREE: _tree,
    Kind.SIGN: _plain(M.SIGN),
    Kind.FENCE: _plain(M.WOOD),
    Kind.CAR: _moving_car,
    Kind.PEDESTRIAN: _pedestrian,
    Kind.CYCLIST: _cyclist,
}


Colours = Annotated[NDArray[np.float32], "rgb row col"]

VARIANTS = 251  # A prime, so that things at the same place in different blocks differ.
TILE_TEXELS, TEXELS_PER_M = 64, 2.0  # The tile goes evenly into GROUND_REPEAT_M.
TEXTURE_FADE_M = 30.0  # Far texture is finer than a pixel, and would only shimmer.
GRAIN_K = 2.5


class Looks(NamedTuple):
    """Each pixel's values of the fields of `Finish`."""

    colour: Colours
    warmth: Field
    heat: Field
    glow: Field
    texture: Field
    """In [-1, 1], and fixed to the surface."""


class Palette:
    def __init__(self, rng: np.random.Generator) -> None:
        self._mixes = mix(rng, VARIANTS)
        self._tile = rng.uniform(-1, 1, (TILE_TEXELS, TILE_TEXELS)).astype(np.float32)

    def looks(self, surfaces: Surfaces) -> Looks:
        variants = np.array([*(thing.id for thing in surfaces.things), NO_ID]) % VARIANTS
        fields, _, materials = self._mixes.shape
        entries = (variants * materials).take(surfaces.owners) + dress(surfaces)
        mixed = self._mixes.reshape(fields, -1).take(entries, axis=1)
        colour, (warmth, grain, heat, glow) = mixed[:3], mixed[3:]
        texture = self._texture(surfaces)
        grain *= texture
        return Looks(colour * (1 + grain), warmth + GRAIN_K * grain, heat, glow, texture)

    def _texture(self, surfaces: Surfaces) -> Field:
        at = surfaces.spots
        u = np.where(at.on_flank & (at.top > 0), at.along, at.across) * TEXELS_PER_M
        v = np.where(at.top > 0, at.up, at.along) * TEXELS_PER_M
        texture = cv2.remap(self._tile, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        return texture / (1 + (surfaces.ahead / TEXTURE_FADE_M) ** 2)
