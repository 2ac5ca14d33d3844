"""Each pixel's class, entropy, variation ratio and margin, in one pass over the softmax."""

import math

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from vidoubt.arrays import Heatmap, Labels, Probs
from vidoubt.jit import kernel
from vidoubt.segments.checks import SUM_TOLERANCE, explain_bad_probs
from vidoubt.segments.names import DISPERSIONS

_BLOCK = 2048
"""Pixels worked on at a time: few enough that all their classes stay in the CPU's cache."""

_MANTISSA_BITS = 23
_SQRT_HALF_BITS = int(f32(math.sqrt(0.5)).view(np.int32))


def classify(probs: Probs, probs32: NDArray[f32]) -> tuple[Labels, dict[str, Heatmap]]:
    """The argmax and the dispersion heatmaps of `probs`, whose float32 form is `probs32`."""
    classes, *size = probs.shape
    labels = np.empty(size, np.uint8)
    heatmaps = np.empty((3, *size), f32)
    planes = probs32.reshape(classes, -1)
    if not _scan(planes, SUM_TOLERANCE, labels.ravel(), *heatmaps.reshape(3, -1)):
        raise explain_bad_probs(probs32)
    dispersions = dict(zip(DISPERSIONS, heatmaps, strict=True))
    if probs.itemsize > probs32.itemsize:
        # Rounding keeps the order of two probabilities unless it makes them equal.
        tied = dispersions["M"] > 1 - 1e-6
        labels[tied] = probs[:, tied].argmax(axis=0)
    return labels, dispersions


@kernel
def _scan(
    probs: NDArray[f32],
    tolerance: float,
    labels: NDArray[np.uint8],
    entropy: NDArray[f32],
    variation: NDArray[f32],
    margin: NDArray[f32],
) -> bool:
    """Fill the four outputs, and tell whether every pixel holds a distribution."""
    classes, pixels = probs.shape
    scale = f32(-1 / math.log(classes))
    best, second = np.empty(_BLOCK, f32), np.empty(_BLOCK, f32)
    winner, total, p_log_p = np.empty(_BLOCK, f32), np.empty(_BLOCK, f32), np.empty(_BLOCK, f32)
    valid = True
    for start in range(0, pixels, _BLOCK):
        block = slice(start, min(start + _BLOCK, pixels))
        best[:] = second[:] = winner[:] = total[:] = p_log_p[:] = 0
        # This light loop pulls the block from memory much faster than the heavy one would.
        for label in range(classes):
            plane = probs[label, block]
            for i in range(len(plane)):
                total[i] += plane[i] if plane[i] >= 0 else f32(np.nan)
        for label in range(classes):
            plane = probs[label, block]
            for i in range(len(plane)):
                p, leader = plane[i], best[i]
                winner[i] = max(winner[i], f32(label) if p > leader else f32(0))
                second[i] = max(second[i], min(p, leader))
                best[i] = max(p, leader)
                p_log_p[i] += p * _log(p)
        y, e, v, m = labels[block], entropy[block], variation[block], margin[block]
        for i in range(len(y)):
            valid &= abs(total[i] - f32(1)) <= f32(tolerance)
            y[i] = np.uint8(winner[i])
            e[i] = scale * p_log_p[i]
            v[i] = f32(1) - best[i]
            m[i] = f32(1) - best[i] + second[i]
    return valid


@kernel
def _log(x: f32) -> f32:
    """The natural log to float32 accuracy. Unlike libm's, it vectorises and is finite at 0."""
    # x = mantissa * 2 ** exponent with the mantissa near 1, where the artanh series is short.
    bits = f32(x).view(np.int32)
    exponent = np.int32(bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int32(bits - (exponent << _MANTISSA_BITS)).view(f32)
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    s2 = s * s
    series = f32(2) + s2 * (f32(2 / 3) + s2 * (f32(2 / 5) + s2 * f32(2 / 7)))
    return f32(np.int32(exponent)) * f32(math.log(2)) + s * series
