"""A user's reader is called by each stage, and must give them all the same data."""

import random

import numpy as np
import pytest

from vidoubt.data import LabelSet, Video
from vidoubt.errors import InputError
from vidoubt.studies.dataset import DataSource, content_digest


def shuffled(is_global):
    names = list("abcdefghijklmnop")
    (random if is_global else random.Random()).shuffle(names)
    frames = np.random.randint(2, size=(2, 8, 8))  # noqa: NPY002
    videos = [Video(name, range(2), frames.__getitem__) for name in names]
    splits = {"train": videos[:8], "validation": [], "held_out": videos[8:]}
    return LabelSet(classes=["road", "car"], videos=splits)


def source(**arguments):
    return DataSource({"_target_": f"{__name__}.shuffled", **arguments})


def test_a_reader_that_draws_from_the_global_generators_repeats_itself():
    state, data = random.getstate(), source(is_global=True)
    assert content_digest(data.open()) == content_digest(data.open())
    assert random.getstate() == state
    assert content_digest(shuffled(True)) != content_digest(shuffled(True))


def test_a_reader_with_an_unseeded_generator_is_refused():
    with pytest.raises(InputError, match="return different videos"):
        source(is_global=False).cache_key()
