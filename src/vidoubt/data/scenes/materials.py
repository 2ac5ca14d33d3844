"""What surfaces are made of, and how each looks to the eye and to a thermal camera."""

from enum import Enum
from typing import NamedTuple

import numpy as np


class Recipe(NamedTuple):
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
    SKY = Recipe((0.45, 0.6, 0.85), 0.3, (-9, -6))
    TARMAC = Recipe((0.11, 0.11, 0.12), 0.3, (1, 3), grain=0.25)
    MARKING = Recipe((0.6, 0.6, 0.55), 0.1, (0, 1), grain=0.25)
    PAVING = Recipe((0.27, 0.25, 0.22), 0.3, (0, 2), grain=0.3)
    WALL = Recipe((0.32, 0.26, 0.21), 0.7, (0, 4), grain=0.2)
    WINDOW = Recipe((0.06, 0.08, 0.11), 0.6, (-2, 1))
    LIT_WINDOW = Recipe((0.2, 0.15, 0.07), 0.4, (6, 13), glow=1.5)
    WOOD = Recipe((0.15, 0.1, 0.06), 0.6, (0, 3), grain=0.5)
    LEAVES = Recipe((0.06, 0.15, 0.04), 0.5, (-1, 1), grain=0.9)
    STEEL = Recipe((0.16, 0.17, 0.18), 0.8, (-2, 7))
    SIGN = Recipe((0.3, 0.2, 0.22), 2.2, (-5, 0))
    LAMP = Recipe((0.7, 0.55, 0.3), 0.2, (8, 12), heat=12, glow=12)
    SKIN = Recipe((0.36, 0.22, 0.15), 0.6, (17, 20))
    SHIRT = Recipe((0.19, 0.17, 0.18), 2.2, (9, 15), grain=0.3)
    TROUSERS = Recipe((0.06, 0.065, 0.09), 1.3, (8, 13), grain=0.2)
    COLD_PAINT = Recipe((0.2, 0.2, 0.21), 2.0, (-3, 3), grain=0.1)
    WARM_PAINT = Recipe((0.21, 0.2, 0.2), 2.0, (6, 10), grain=0.1)
    GLASS = Recipe((0.03, 0.045, 0.06), 0.5, (-6, -3))
    COLD_RUBBER = Recipe((0.015, 0.015, 0.015), 0.2, (1, 5))
    WARM_RUBBER = Recipe((0.015, 0.015, 0.015), 0.2, (10, 14), heat=2)
    ENGINE = Recipe((0.03, 0.03, 0.03), 0.3, (10, 14), heat=7)
    HEADLIGHT = Recipe((0.8, 0.8, 0.7), 0.1, (8, 12), heat=3, glow=40)
    TAIL_LIGHT = Recipe((0.5, 0.02, 0.02), 0.2, (7, 10), glow=3)
    REFLECTOR = Recipe((0.4, 0.02, 0.02), 0.2, (-2, 1))


def mix(rng: np.random.Generator, variants: int) -> np.ndarray:
    """Red, green, blue, warmth, grain, heat and glow, for each variant of each material."""
    colour, variety, warmth, *fixed = map(np.array, zip(*(m.value for m in Material), strict=True))
    shape = (variants, len(Material))
    stops = rng.uniform(-0.8, 0.8, shape) + rng.uniform(-0.3, 0.3, (3, *shape)) * variety
    colours = np.minimum(colour.T[:, None] * 2 ** (variety * stops), 0.85)
    warmths = rng.uniform(warmth[:, 0], warmth[:, 1], shape)
    return np.array(np.broadcast_arrays(*colours, warmths, *fixed), np.float32)
