"""Each thing's own colours, temperatures and texture, before any light or sun falls on it."""

from typing import Annotated, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vidoubt.data.scenes.materials import mix
from vidoubt.data.scenes.patterns import dress
from vidoubt.data.scenes.surfaces import Field, Surfaces
from vidoubt.data.scenes.things import NO_ID

Colours = Annotated[NDArray[np.float32], "rgb row col"]

VARIANTS = 251  # A prime, so that things at the same place in different blocks differ.
TILE_TEXELS, TEXELS_PER_M = 64, 2.0  # The tile goes evenly into GROUND_REPEAT_M.
TEXTURE_FADE_M = 30.0  # Far texture is finer than a pixel, and would only shimmer.
GRAIN_K = 2.5


class Looks(NamedTuple):
    """Each pixel's values of the fields of `materials.Recipe`."""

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
