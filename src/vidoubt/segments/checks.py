"""What `measure` refuses, and how it says so.

The `check_` functions are cheap and always run. The `explain_` functions search a whole array,
and run only after a bad value has shown in a kernel's result.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import MAX_CLASSES, UNLABELLED, Heatmap, Probs
from vidoubt.errors import InputError
from vidoubt.segments.names import KIN, base_columns, heatmap_columns, neighbour_columns

SUM_TOLERANCE = 0.02
"""How far from 1 a pixel's probabilities may sum. One rounding to bfloat16 costs up to 0.004."""

_LOGITS_HINT = "if these are logits, apply a softmax first"


def check_probs(probs: NDArray) -> None:
    if probs.ndim != 3 or probs.size == 0:
        raise InputError(f"probs must have shape (classes, rows, columns); got {probs.shape}")
    if probs.dtype.kind != "f":
        raise InputError(f"probs must hold floats; got {probs.dtype}")
    if not 2 <= len(probs) <= MAX_CLASSES:
        raise _misplaced_classes(probs) or InputError(
            f"probs must have 2 to {MAX_CLASSES} classes on its first axis; got {probs.shape}"
        )


def check_heatmaps(heatmaps: Mapping[str, NDArray], probs: Probs, extended: bool) -> None:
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
    """The first bad value and its place, as in "nan at row 3, column 7"."""
    index = np.unravel_index(bad.argmax(), bad.shape)
    axes = ("class", "row", "column")[-bad.ndim :]
    place = ", ".join(f"{axis} {i}" for axis, i in zip(axes, index, strict=True))
    return f"{values[index]:g} at {place}"
