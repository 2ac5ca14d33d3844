"""Which material lies where on each kind of thing. Lengths match those in `shapes`."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from vidoubt.data.scenes.blocks import KERB_M, LEFT, RIGHT
from vidoubt.data.scenes.materials import Material as M
from vidoubt.data.scenes.shapes import LAMP_M
from vidoubt.data.scenes.surfaces import Spots, Surfaces
from vidoubt.data.scenes.things import Kind, Thing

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
