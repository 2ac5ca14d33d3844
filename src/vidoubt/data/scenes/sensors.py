"""The two cameras: from light and temperature to pictures. Each has a fixed exposure."""

import math

import cv2
import numpy as np

from vidoubt.arrays import Picture
from vidoubt.data.scenes.looks import Looks
from vidoubt.data.scenes.surfaces import Field

# Blurs are in pixels, noise in grey levels, and the bloom in picture widths.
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
) -> Picture:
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


def thermograph(looks: Looks, rng: np.random.Generator, *, baked: Field) -> Picture:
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
