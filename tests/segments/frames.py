"""Small frames to test on."""

import numpy as np
from hypothesis import strategies as st

from vidoubt.segments import measure

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def blocky_labels(rng, size, classes):
    """Blocks of a random width with some speckle: segments with and without an interior."""
    block = rng.integers(1, 6)
    labels = rng.integers(classes, size=size).repeat(block, 0).repeat(block, 1)
    labels = labels[: size[0], : size[1]]
    return np.where(rng.random(size) < 0.05, rng.integers(classes, size=size), labels)


def one_hot(labels, classes):
    return (np.arange(classes)[:, None, None] == labels).astype(np.float32)


def random_frame(rng):
    """The arguments of `measure`. Whole-number scores make ties and zeros common."""
    size, classes = tuple(rng.integers(1, 22, size=2)), rng.integers(2, 6)
    labels = blocky_labels(rng, size, classes)
    scores = rng.integers(4, size=(classes, *size)) + 3.0 * one_hot(labels, classes)
    target = np.where(rng.random(size) < 0.7, labels, blocky_labels(rng, size, classes))
    target[blocky_labels(rng, size, 5) == 0] = 255
    heatmaps = {"C1": rng.random(size), "drift": rng.normal(size=size).astype(np.float32)}
    return {"probs": scores / scores.sum(axis=0), "heatmaps": heatmaps, "target": target}


def scene(*boxes, size=(256, 512)):
    """The segments, less the background, of boxes given as (label, top, left, height, width)."""
    labels = np.zeros(size, int)
    for label, top, left, height, width in boxes:
        labels[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)] = label
    segments = measure(one_hot(labels, 4))
    return segments.select(segments.columns["label"] > 0)


def assert_columns_close(actual, expected):
    assert list(actual) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=1e-4, atol=1e-5, err_msg=name)
