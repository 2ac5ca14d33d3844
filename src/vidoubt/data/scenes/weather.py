"""Where and when light, glare and the sun's heat fall."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vidoubt.data.scenes.blocks import KERB_M, LEFT, RIGHT
from vidoubt.data.scenes.camera import rays
from vidoubt.data.scenes.motion import Wobble
from vidoubt.data.scenes.shapes import LAMP_M
from vidoubt.data.scenes.surfaces import Field, Surfaces
from vidoubt.data.scenes.things import Kind, Thing


class Conditions(NamedTuple):
    daylight: float = 1.0
    """Relative to a well-exposed day."""
    glare: float = 0.0
    """The veil of light at the centre of a low sun, where 1 is white."""
    heat: float = 0.0
    """From 0 to 1: how much of the street the sun has warmed to about body heat."""


CONDITIONS = {
    "clear": Conditions(),
    "night": Conditions(daylight=0.004),
    "hot": Conditions(heat=0.85),
    # A low sun dazzles on its own side of the street, and warms the side that faces it.
    "glare": Conditions(glare=5.0, heat=0.35),
}

CLOUD_STOPS, CLOUD_PERIOD_S = 0.8, 8.0
POOL_LIGHT, POOL_M = 0.9, 4.0
SUN_ELEVATION_RAD, GLARE_RAD = 0.06, 0.14
PATCH_PERIOD_M = 45.0
MIDDLE_M = (KERB_M[LEFT] + KERB_M[RIGHT]) / 2

# Pools and patches are drawn on a coarse plan of the street ahead, which the pixels look up.
PLAN_STEP_M = 1.0
PLAN_X, PLAN_AHEAD = np.arange(-20, 20, PLAN_STEP_M), np.arange(0, 90, PLAN_STEP_M)


class Weather:
    """`aim` is the camera's usual heading: a sun that dazzles stands a little beyond it."""

    def __init__(self, rng: np.random.Generator, conditions: Conditions, *, aim: float) -> None:
        self._conditions = conditions
        self._sun_heading = aim + float(np.sign(aim) * rng.uniform(0.05, 0.2))
        self._clouds = Wobble(rng, period=CLOUD_PERIOD_S)
        self._patches = Wobble(rng, period=PATCH_PERIOD_M)

    @property
    def darkness(self) -> float:
        """From 0 to 1: how much lamps count beside the daylight."""
        return max(1 - self._conditions.daylight, 0.0)

    def light(self, surfaces: Surfaces, time_s: float) -> Field:
        shading = 1 - np.float32(0.3) * (surfaces.spots.on_flank & (surfaces.spots.top > 0))
        light = self._conditions.daylight * self._sunshine(time_s) * shading
        return light + self.darkness * _pools(surfaces) if self.darkness else light

    def glare(self, surfaces: Surfaces, time_s: float) -> Field:
        """Light that a low sun scatters in the windscreen and lens."""
        right, climb = rays(surfaces.view, (surfaces.x.shape[0], surfaces.x.shape[1]))
        sun_right = self._sun_heading - surfaces.view.pose.heading
        off_sun = ((right - sun_right) ** 2 + (climb - SUN_ELEVATION_RAD) ** 2) / GLARE_RAD**2
        return self._conditions.glare * self._sunshine(time_s) / (1 + off_sun) ** 2

    def baked(self, surfaces: Surfaces) -> Field:
        """From 0 in the cool to 1 where the sun has had hours to work."""
        heat, z = self._conditions.heat, surfaces.view.pose.z + PLAN_AHEAD
        facing_sun = -np.sign(self._sun_heading) * np.tanh((PLAN_X - MIDDLE_M) / 3)
        exposure = 0.5 + 0.25 * facing_sun + 0.45 * self._patches.along(z)[:, None]
        plan = np.clip(0.5 + 4 * (exposure - 1 + heat), 0, 1) * (heat > 0)
        return _look_up(plan, surfaces) * (surfaces.owners >= 0)

    def _sunshine(self, time_s: float) -> float:
        return 2 ** (CLOUD_STOPS * self._clouds(time_s))


def _pools(surfaces: Surfaces) -> Field:
    """The light under the street lamps."""
    lamps = [thing.pose[:2] for thing in surfaces.things if _is_lamp(thing)]
    x, z = np.reshape(lamps, (-1, 2)).T
    x = x - 1.2 * np.sign(x)  # Their arms reach over the road.
    ahead = np.exp(-(((PLAN_AHEAD[:, None] + surfaces.view.pose.z - z) / POOL_M) ** 2))
    across = np.exp(-(((PLAN_X - x[:, None]) / POOL_M) ** 2))
    below_lamps = np.clip(1 - surfaces.spots.up / (LAMP_M + 1), 0, 1) * (surfaces.owners >= 0)
    return POOL_LIGHT * _look_up(ahead @ across, surfaces) * below_lamps


def _is_lamp(thing: Thing) -> bool:
    return thing.kind == Kind.POLE and thing.shape.parts[..., 1].max() == LAMP_M


def _look_up(plan: NDArray, surfaces: Surfaces) -> NDArray:
    col, row = (surfaces.x - float(PLAN_X[0])) / PLAN_STEP_M, surfaces.ahead / PLAN_STEP_M
    edge = cv2.BORDER_REPLICATE
    return cv2.remap(plan.astype(np.float32), col, row, cv2.INTER_LINEAR, borderMode=edge)
