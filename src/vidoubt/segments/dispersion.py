"""Read a softmax: each pixel's class and dispersion measures, and the checks on the input.

One pass computes the entropy, variation ratio and margin, and finds out whether any value is bad.
Only then is the bad value looked for.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from vidoubt.arrays import MAX_CLASSES, UNLABELLED, Heatmap, Labels, Probs
from vidoubt.errors import InputError
from vidoubt.jit import kernel
from vidoubt.segments.names import (
    DISPERSIONS,
    KIN,
    base_columns,
    heatmap_columns,
    neighbour_columns,
)

SUM_TOLERANCE = 0.02
"""How far from 1 a pixel's probabilities may sum. One rounding to bfloat16 costs up to 0.004."""

_LOGITS_HINT = "if these are logits, apply a softmax first"

_BLOCK = 2048
"""Pixels worked on at a time: few enough that all their classes stay in the CPU's cache."""

_MANTISSA_BITS = 23
_SQRT_HALF_BITS = int(f32(math.sqrt(0.5)).view(np.int32))


def classify(probs: Probs, probs32: NDArray[f32]) -> tuple[Labels, dict[str, Heatmap]]:
    """Compute the argmax and the dispersion heatmaps of `probs`, given also as float32."""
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


def check_probs(probs: NDArray) -> None:
    """Check the shape and type. `classify` checks the values."""
    if probs.ndim != 3 or probs.size == 0:
        raise InputError(f"probs must have shape (classes, rows, columns); got {probs.shape}")
    if probs.dtype.kind != "f":
        raise InputError(f"probs must hold floats; got {probs.dtype}")
    if not 2 <= len(probs) <= MAX_CLASSES:
        raise _misplaced_classes(probs) or InputError(
            f"probs must have 2 to {MAX_CLASSES} classes on its first axis; got {probs.shape}"
        )


def check_heatmaps(heatmaps: Mapping[str, NDArray], probs: Probs, extended: bool) -> None:
    """Check the names, shapes and types. Bad values show in the sums over segments."""
    taken = {"label", "iou", *base_columns(len(probs))}
    if extended:
        taken.update(KIN, neighbour_columns(len(probs)))
    for name, heatmap in heatmaps.items():
        if not isinstance(name, str) or not name:
            raise InputError(f"a heatmap's name must be a non-empty string; got {name!r}")
        if clashes := taken.intersection(heatmap_columns(name)):
            raise InputError(f"heatmap {name!r} clashes with the column {min(clashes)!r}")
        taken.update(heatmap_columns(name))
        if heatmap.dtype.kind not in "fiub":
            raise InputError(f"heatmap {name!r} must hold real numbers; got {heatmap.dtype}")
        _check_size(f"heatmap {name!r}", heatmap, probs)


def check_target(target: NDArray, probs: Probs) -> None:
    if target.dtype.kind not in "iu":
        raise InputError(f"target must hold integers; got {target.dtype}")
    _check_size("target", target, probs)
    unknown = (target < 0) | ((target >= len(probs)) & (target != UNLABELLED))
    if unknown.any():
        raise InputError(
            f"target holds {_first(target, unknown)}; labels must be 0 to {len(probs) - 1}, "
            f"or {UNLABELLED} for unlabelled"
        )


def explain_bad_probs(probs: Probs) -> InputError:
    """Make the error for a softmax that is known to hold a bad value."""
    if not np.isfinite(probs).all():
        return InputError(f"probs holds {_first(probs, ~np.isfinite(probs))}")
    if (probs < 0).any():
        return InputError(f"probs holds {_first(probs, probs < 0)}; {_LOGITS_HINT}")
    sums = probs.sum(axis=0, dtype=np.float64)
    error = np.abs(sums - 1)
    return _misplaced_classes(probs) or InputError(
        f"probs must sum to 1 over its first axis, but sums to "
        f"{_first(sums, error == error.max())}; {_LOGITS_HINT}"
    )


def explain_bad_heatmap(name: str, heatmap: Heatmap) -> InputError:
    return InputError(f"heatmap {name!r} holds {_first(heatmap, ~np.isfinite(heatmap))}")


def _check_size(what: str, image: NDArray, probs: Probs) -> None:
    if image.shape != probs.shape[1:]:
        raise _misplaced_classes(probs) or InputError(
            f"{what} has shape {image.shape}, but probs has {probs.shape[1:]} pixels"
        )


def _misplaced_classes(probs: Probs) -> InputError | None:
    """Make an error if the classes are on another axis than the first."""
    with np.errstate(invalid="ignore", over="ignore"):
        errors = [np.abs(probs.sum(axis, dtype=np.float64) - 1).max() for axis in range(3)]
    axes = [axis for axis, error in enumerate(errors) if error <= SUM_TOLERANCE]
    if not axes or 0 in axes:
        return None
    return InputError(
        f"probs of shape {probs.shape} sums to 1 over axis {axes[-1]}, but the classes must be "
        f"on axis 0; pass np.moveaxis(probs, {axes[-1]}, 0)"
    )


def _first(values: NDArray, bad: NDArray[np.bool_]) -> str:
    """Describe the first bad value, as in "nan at row 3, column 7"."""
    index = np.unravel_index(bad.argmax(), bad.shape)
    axes = ("class", "row", "column")[-bad.ndim :]
    place = ", ".join(f"{axis} {i}" for axis, i in zip(axes, index, strict=True))
    return f"{values[index]:g} at {place}"
