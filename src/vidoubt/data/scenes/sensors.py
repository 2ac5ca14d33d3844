"""Weather, and the RGB and thermal cameras, which turn light and temperature into images."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import RGBImage
from vidoubt.data.scenes.camera import rays
from vidoubt.data.scenes.shapes import LAMP_M
from vidoubt.data.scenes.street import KERB_M, LEFT, RIGHT
from vidoubt.data.scenes.textures import Field, Looks, Surfaces
from vidoubt.data.scenes.things import Kind, Thing, Wobble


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
    """Light, glare and heat. A low sun stands a little beyond `aim`, the camera's heading."""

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


# Blurs are in pixels, noise in grey levels, and the bloom in image widths.
RGB_BLUR, DAY_NOISE, NIGHT_NOISE = 0.55, 3.0, 8.0
BLOOM_WIDTHS, BLOOM_SHARE, BLOOM_COLS = 0.04, 0.6, 48
SUN_TINT = np.array([1.0, 0.92, 0.78], np.float32)[:, None, None]
THERMAL_BLUR, THERMAL_NOISE, STRIPE_NOISE = 0.8, 3.5, 1.5

BLACK_K, WHITE_K = -10.0, 28.0  # Above cool air, as are all temperatures here.
BAKED_K, MOTTLE_K = 17.0, 2.5
EVENED_SHARE = 0.88


def photograph(
    looks: Looks,
    rng: np.random.Generator,
    *,
    light: Field,
    glare: Field,
    darkness: float,
    smear: tuple[float, float],
) -> RGBImage:
    radiance = looks.colour * light + SUN_TINT * glare
    if darkness:
        glow = looks.colour * (darkness * looks.glow)
        radiance += glow + BLOOM_SHARE * np.array([*map(_bloom, glow)])
    exposed = cv2.merge([*radiance])
    if any(smear):
        exposed = cv2.filter2D(exposed, -1, _streak(*smear))
    # The square root is the camera's gamma. In the dark its gain is up, and the noise with it.
    grey = 255 * np.sqrt(cv2.GaussianBlur(exposed, (3, 3), RGB_BLUR))
    noise = DAY_NOISE + darkness * (NIGHT_NOISE - DAY_NOISE)
    return _digitise(grey + noise * rng.standard_normal(grey.shape, np.float32))


def thermograph(looks: Looks, rng: np.random.Generator, *, baked: Field) -> RGBImage:
    # Bodies hold their temperature while the sun brings all else up to it: thermal crossover.
    sunned = BAKED_K + MOTTLE_K * looks.texture
    kelvins = looks.warmth + EVENED_SHARE * baked * (sunned - looks.warmth) + looks.heat
    grey = cv2.GaussianBlur(255 * (kelvins - BLACK_K) / (WHITE_K - BLACK_K), (5, 5), THERMAL_BLUR)
    grey += THERMAL_NOISE * rng.standard_normal(grey.shape, np.float32)
    grey += STRIPE_NOISE * rng.standard_normal(grey.shape[1], np.float32)  # Read out by column.
    return np.dstack([_digitise(grey)] * 3)


def _streak(right: float, down: float) -> np.ndarray:
    """The kernel of a straight motion blur: points along the line, each shared among pixels."""
    reach = math.ceil(max(abs(right), abs(down)) / 2)
    pixels, moments = np.arange(-reach, reach + 1), np.linspace(-0.5, 0.5, 4 * reach + 1)[:, None]
    rows, cols = (np.maximum(1 - abs(pixels - moments * length), 0) for length in (down, right))
    kernel = rows.T @ cols
    return kernel / kernel.sum()


def _bloom(glow: Field) -> np.ndarray:
    """A wide blur, which is cheap on a small copy."""
    rows, cols = glow.shape
    small_size = (BLOOM_COLS, max(BLOOM_COLS * rows // cols, 1))
    small = cv2.resize(glow, small_size, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), BLOOM_WIDTHS * BLOOM_COLS), (cols, rows))


def _digitise(grey: np.ndarray) -> np.ndarray:
    return np.rint(grey.clip(0, 255)).astype(np.uint8)
