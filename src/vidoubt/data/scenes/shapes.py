"""The materials and 3-D shapes of objects, in metres. Each stands on the origin and faces +z."""

import math
from enum import Enum
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Finish(NamedTuple):
    colour: tuple[float, float, float]
    """The share of the light that it reflects."""
    variety: float
    """How far one thing's colour may be from another's, in stops."""
    warmth: tuple[float, float]
    """The range of kelvins above cool air. The sun evens these out."""
    grain: float = 0.0
    heat: float = 0.0
    """Kelvins that it makes itself, whatever the weather."""
    glow: float = 0.0
    """Its own light, where daylight is 1."""


class Material(Enum):
    # Glass and bare metal mirror the cold sky. Walls and tarmac keep yesterday's warmth.
    SKY = Finish((0.45, 0.6, 0.85), 0.3, (-9, -6))
    TARMAC = Finish((0.11, 0.11, 0.12), 0.3, (1, 3), grain=0.25)
    MARKING = Finish((0.6, 0.6, 0.55), 0.1, (0, 1), grain=0.25)
    PAVING = Finish((0.27, 0.25, 0.22), 0.3, (0, 2), grain=0.3)
    WALL = Finish((0.32, 0.26, 0.21), 0.7, (0, 4), grain=0.2)
    WINDOW = Finish((0.06, 0.08, 0.11), 0.6, (-2, 1))
    LIT_WINDOW = Finish((0.2, 0.15, 0.07), 0.4, (6, 13), glow=1.5)
    WOOD = Finish((0.15, 0.1, 0.06), 0.6, (0, 3), grain=0.5)
    LEAVES = Finish((0.06, 0.15, 0.04), 0.5, (-1, 1), grain=0.9)
    STEEL = Finish((0.16, 0.17, 0.18), 0.8, (-2, 7))
    SIGN = Finish((0.3, 0.2, 0.22), 2.2, (-5, 0))
    LAMP = Finish((0.7, 0.55, 0.3), 0.2, (8, 12), heat=12, glow=12)
    SKIN = Finish((0.36, 0.22, 0.15), 0.6, (17, 20))
    SHIRT = Finish((0.19, 0.17, 0.18), 2.2, (9, 15), grain=0.3)
    TROUSERS = Finish((0.06, 0.065, 0.09), 1.3, (8, 13), grain=0.2)
    COLD_PAINT = Finish((0.2, 0.2, 0.21), 2.0, (-3, 3), grain=0.1)
    WARM_PAINT = Finish((0.21, 0.2, 0.2), 2.0, (6, 10), grain=0.1)
    GLASS = Finish((0.03, 0.045, 0.06), 0.5, (-6, -3))
    COLD_RUBBER = Finish((0.015, 0.015, 0.015), 0.2, (1, 5))
    WARM_RUBBER = Finish((0.015, 0.015, 0.015), 0.2, (10, 14), heat=2)
    ENGINE = Finish((0.03, 0.03, 0.03), 0.3, (10, 14), heat=7)
    HEADLIGHT = Finish((0.8, 0.8, 0.7), 0.1, (8, 12), heat=3, glow=40)
    TAIL_LIGHT = Finish((0.5, 0.02, 0.02), 0.2, (7, 10), glow=3)
    REFLECTOR = Finish((0.4, 0.02, 0.02), 0.2, (-2, 1))


def mix(rng: np.random.Generator, variants: int) -> np.ndarray:
    """Red, green, blue, warmth, grain, heat and glow, for each variant of each material."""
    colour, variety, warmth, *fixed = map(np.array, zip(*(m.value for m in Material), strict=True))
    shape = (variants, len(Material))
    stops = rng.uniform(-0.8, 0.8, shape) + rng.uniform(-0.3, 0.3, (3, *shape)) * variety
    colours = np.minimum(colour.T[:, None] * 2 ** (variety * stops), 0.85)
    warmths = rng.uniform(warmth[:, 0], warmth[:, 1], shape)
    return np.array(np.broadcast_arrays(*colours, warmths, *fixed), np.float32)


Points = Annotated[NDArray[np.float64], "... xyz"]
Span = tuple[float, float]

STRIDE_M = 1.4
LAMP_M = 6.0

# Every part is the convex hull of two rings of eight points, so all parts stack into one array.
_ANGLES = (np.arange(8) + 0.5) * np.pi / 4
_OCTAGON = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_DISC = np.array([(x, y, z) for z in (-1, 1) for x, y in _OCTAGON])
_CUBE = np.sign(_DISC)
# A golden-angle spiral spreads the same number of points evenly over a sphere.
_HEIGHTS, _TURNS = np.linspace(-15, 15, 16) / 16, np.arange(16) * np.pi * (3 - np.sqrt(5))
_RADII = np.sqrt(1 - _HEIGHTS**2)
_SPHERE = np.column_stack([_RADII * np.cos(_TURNS), _HEIGHTS, _RADII * np.sin(_TURNS)])


class Shape(NamedTuple):
    """Convex parts, and how far each of their points moves at full stride."""

    parts: Annotated[Points, "part point xyz"]
    swing: Annotated[Points, "part point xyz"]


def rigid(*parts: Points) -> Shape:
    return Shape(np.array(parts), np.zeros((len(parts), *_CUBE.shape)))


def box(x: Span, y: Span, z: Span) -> Points:
    spans = np.array([x, y, z]).T
    return np.where(_CUBE < 0, spans[0], spans[1])


def post(width: float, y: Span, *, x: float = 0.0, z: float = 0.0) -> Points:
    return box((x - width / 2, x + width / 2), y, (z - width / 2, z + width / 2))


def globe(centre: Points, radius: float) -> Points:
    return centre + radius * _SPHERE


def rod(start: Points, end: Points, half_width: float, half_depth: float) -> Points:
    """An oval prism. It overshoots both ends a little, which closes the gap at a bent joint."""
    length = math.dist(start, end)
    x, y, z = (end - start) / length
    tilt = math.atan2(z, y)
    cos, sin = math.cos(tilt), math.sin(tilt)
    axes = np.array([(math.hypot(y, z), -x * cos, -x * sin), (0, -sin, cos), (x, y, z)])
    return (start + end) / 2 + _DISC * (half_width, half_depth, length / 2 + 0.025) @ axes


def _tapered(part: Points, *, top: tuple[float, float]) -> Points:
    """The part with its upper half scaled in x and z."""
    return np.where(_CUBE[:, 1:2] > 0, part * (top[0], 1, top[1]), part)


def _ball(radius: float, *, x: float = 0.0, y: float, z: float = 0.0) -> Points:
    return _DISC * (radius, radius, radius / 2) + (x, y, z)


def _wheel(radius: float, width: float, *, x: float = 0.0, z: float) -> Points:
    return _DISC[:, ::-1] * (width / 2, radius, radius) + (x, radius, z)


def building(rng: np.random.Generator, *, side: int, length: float) -> Shape:
    height = rng.uniform(4, 13)
    storey = box((side * 2, side * 9), (0, height + rng.uniform(0, 3)), (length / 4, length * 0.7))
    return rigid(box((0, side * 14), (0, height), (0, length)), storey)


def fence(rng: np.random.Generator, *, length: float) -> Shape:
    height = rng.uniform(1.0, 1.8)
    posts = (post(0.15, (0, height + 0.2), z=z) for z in np.linspace(0, length, 4))
    return rigid(box((-0.03, 0.03), (0, height), (0, length)), *posts)


def tree(rng: np.random.Generator) -> Shape:
    trunk, spread = rng.uniform(2.2, 3.2), rng.uniform(1.0, 1.8)
    clumps = rng.uniform((0.5, -0.7, 0.5, -0.7), (0.9, 0.7, 1.8, 0.7), (5, 4)) * spread
    crown = (_ball(radius, x=x, y=trunk + y, z=z) for radius, x, y, z in clumps)
    return rigid(post(0.28, (0, trunk + spread)), _ball(0.8 * spread, y=trunk + spread), *crown)


def lamp(*, side: int) -> Shape:
    return rigid(post(0.18, (0, LAMP_M)), box((0, -side * 1.5), (5.85, LAMP_M), (-0.1, 0.1)))


def sign(rng: np.random.Generator, *, height: float) -> Shape:
    """A round, square or triangular plate whose lower edge is at the given height."""
    outline = (_DISC, _CUBE, _tapered(_CUBE, top=(0, 1)))[rng.integers(3)]
    radius = rng.uniform(0.22, 0.4)
    return rigid(outline * (radius, radius, 0.02) + (0, height + 0.9 * radius, 0))


def car(rng: np.random.Generator) -> Shape:
    is_van = rng.random() < 0.2
    roof, windscreen = (2.1, 1.5) if is_van else (1.5, 1.1)
    body = _tapered(box((-0.85, 0.85), (0.25, 0.95), (-2, 2)), top=(1, 0.95))
    cabin = _tapered(box((-0.82, 0.82), (0.9, roof), (-1.7, windscreen)), top=(0.78, 0.65))
    wheels = (_wheel(0.33, 0.24, x=x, z=z) for x in (-0.72, 0.72) for z in (-1.25, 1.25))
    return rigid(*np.array([body, cabin, *wheels]) * rng.uniform(0.9, 1.08))


def _limb(width: float, y: Span, *, x: float, reach: float) -> tuple[Points, Points]:
    """A limb that hangs from its top, and its swing: the free end goes forward and a little up."""
    return post(width, y, x=x), (_CUBE[:, 1:2] < 0) * np.array([0, abs(reach) / 6, reach])


def _jointed(trunk: Shape, *limbs: tuple[Points, Points], scale: float = 1.0) -> Shape:
    return Shape(*scale * np.stack([*zip(*trunk, strict=True), *limbs], axis=1))


def pedestrian(rng: np.random.Generator) -> Shape:
    trunk = rigid(_ball(0.13, y=1.62), box((-0.2, 0.2), (0.82, 1.5), (-0.13, 0.13)))
    legs = (_limb(0.16, (0, 0.9), x=0.11 * side, reach=0.38 * side) for side in (-1, 1))
    arms = (_limb(0.1, (0.78, 1.45), x=0.25 * side, reach=-0.3 * side) for side in (-1, 1))
    return _jointed(trunk, *legs, *arms, scale=rng.uniform(0.75, 1.1))


def cyclist() -> Shape:
    back = box((-0.21, 0.21), (0.95, 1.52), (-0.35, -0.08))
    back[:, 2] += 0.6 * (back[:, 1] - 0.95)  # Leaning over the handlebar.
    arms = box((-0.3, 0.3), (1.1, 1.22), (0.05, 0.5))
    frame = box((-0.03, 0.03), (0.6, 0.72), (-0.5, 0.5))
    wheels = (_wheel(0.34, 0.07, z=z) for z in (-0.55, 0.55))
    fork = post(0.06, (0.4, 1.1), z=0.5)
    trunk = rigid(_ball(0.14, y=1.62, z=0.2), back, arms, frame, fork, *wheels)
    legs = (_limb(0.15, (0.3, 1.0), x=0.14 * side, reach=0.2 * side) for side in (-1, 1))
    return _jointed(trunk, *legs)
