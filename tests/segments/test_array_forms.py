"""Every public array function takes any NumPy view, and torch tensors on any device."""

import sys
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from numba.extending import is_jitted
from pretend_gpu import GPU, PretendGPU
from segments.frames import blocky_labels, one_hot

from vidoubt.arrays import read_only
from vidoubt.monitor import Verdict
from vidoubt.scores.detection import average_precision
from vidoubt.segments import Hindsight, Segments, SegmentTracker, measure, pool
from vidoubt.segments.features import OwnFeatures

SIZE = (12, 20)


def unaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(
        array.shape
    )


def broadcast(array):
    """With a stride of 0 along each axis on which the values repeat."""
    index = [slice(1 if (array == array.take([0], a)).all() else None) for a in range(array.ndim)]
    return np.broadcast_to(array[tuple(index)], array.shape)


def halved(array):
    """The images' values are multiples of 1/8, which float16 holds exactly."""
    return array.astype(np.float16) if array.dtype.kind == "f" and array.ndim > 1 else array


FORMS = {
    "negative strides": lambda array: np.flip(np.flip(array).copy()),
    "strided": lambda array: array.repeat(2, axis=-1)[..., ::2],
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "first axis last": lambda array: np.moveaxis(np.moveaxis(array, 0, -1).copy(), -1, 0),
    "broadcast": broadcast,
    "unaligned": unaligned,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "float16": halved,
    "int64": lambda array: array.astype(np.int64) if array.dtype == np.int32 else array,
    "tensor": lambda array: torch.tensor(array, requires_grad=array.dtype.kind == "f"),
    "GPU tensor": lambda array: torch.tensor(halved(array)).to(GPU),
}


def answers(form):
    """Each function's result, with every array argument in the given form."""
    rng, results = np.random.default_rng(0), []
    tracker, hindsight = SegmentTracker(), Hindsight()
    own = OwnFeatures(lambda frame: {"mine": form(frame.segments.columns["E"] * frame.probs.max())})
    for _ in range(3):
        labels, target = (blocky_labels(rng, SIZE, 3).astype(np.uint8) for _ in range(2))
        probs, seen = one_hot(labels, 3) * 0.625 + 0.125, np.stack([target, target])
        ramp = np.indices(SIZE, np.float32)[1] / 8
        segments = measure(
            form(probs), heatmaps={"ramp": form(ramp)}, target=form(target), extended=True
        )
        segments = Segments(form(segments.ids), {k: form(v) for k, v in segments.columns.items()})
        segments = own.update(hindsight.update(segments, form(seen)), form(probs), seen=form(seen))
        segments = segments.select(form(segments.columns["S"] > 1))
        tracks = tracker.update(segments)
        pooled = pool({k: form(v) for k, v in segments.columns.items()}, form(tracks))
        iou = segments.columns["iou"]
        image = rng.integers(256, size=(*SIZE, 3), dtype=np.uint8)
        overlay = Verdict(segments, tracks, *[iou] * 4).overlay(form(image))
        precision = average_precision(form(iou > 0), form(segments.columns["E"]), 99, rule="voc")
        results.append([segments.ids, segments.columns, tracks, pooled, overlay, precision])
    return results


def compiled_signatures():
    ours = [module for name, module in sys.modules.items() if name.startswith("vidoubt.")]
    kernels = {each for module in ours for each in vars(module).values() if is_jitted(each)}
    return {(each, signature) for each in kernels for signature in each.signatures}


@pytest.mark.parametrize("name", FORMS)
def test_any_form_of_array_gives_the_same_answers_with_no_new_compilation(name):
    expected = answers(np.asarray)
    measure(one_hot(np.eye(2), 2).astype(np.float16))  # One more kernel widens float16.
    before = compiled_signatures()
    with PretendGPU() if "GPU" in name else nullcontext():
        np.testing.assert_equal(answers(FORMS[name]), expected)
    assert len(before) >= 10
    assert compiled_signatures() == before
