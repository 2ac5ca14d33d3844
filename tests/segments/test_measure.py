from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from segments.frames import assert_columns_close, generators, one_hot, random_frame
from segments.plain_metrics import measure_plainly

from vidoubt.errors import InputError
from vidoubt.segments import measure
from vidoubt.segments.names import base_columns, heatmap_columns


def assert_follows_definitions(frame):
    segments = measure(**frame)
    ids, columns = measure_plainly(**frame)
    np.testing.assert_array_equal(segments.ids, ids.astype(np.int32), strict=True)
    assert_columns_close(segments.columns, columns)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, ">f4"])
@given(rng=generators)
def test_follows_the_definitions(dtype, rng):
    frame = random_frame(rng)
    assert_follows_definitions(frame | {"probs": frame["probs"].astype(dtype)})


@pytest.mark.parametrize("index", [0, 50, 100])
def test_matches_outside_answers(shared, index):
    with h5py.File(shared / f"data/camvid-softmax/probs_{index}.hdf5") as file:
        probs, target = file["probabilities"][:], file["ground_truths"][0]
    expected = pd.read_csv(shared / f"expected/segments/probs_{index}.csv")
    segments = measure(probs.transpose(2, 0, 1), target=target)
    assert_columns_close(segments.columns, dict(expected.loc[:, "label":]))
    np.testing.assert_array_equal(segments.ids[expected.row, expected.col], expected.index)


@pytest.mark.parametrize("crop", [np.s_[..., :1, :], np.s_[..., :1], np.s_[..., :1, :1]])
def test_frames_one_pixel_wide(crop):
    frame = random_frame(np.random.default_rng(4))
    heatmaps = {name: heatmap[crop] for name, heatmap in frame["heatmaps"].items()}
    probs, target = frame["probs"][crop], frame["target"][crop]
    assert_follows_definitions({"probs": probs, "heatmaps": heatmaps, "target": target})


@given(rng=generators)
def test_features_never_see_the_target(rng):
    frame = random_frame(rng)
    with_target = measure(**frame).columns
    del with_target["iou"]
    np.testing.assert_equal(measure(**frame | {"target": None}).columns, with_target)


def test_names_module_lists_the_columns():
    segments = measure(np.full((4, 2, 2), 0.25), heatmaps={"C1": np.ones((2, 2))})
    assert list(segments.columns) == ["label", *base_columns(4), *heatmap_columns("C1")]


def test_lowest_class_wins_a_tie():
    columns = measure(np.array([0.2, 0.4, 0.4]).reshape(3, 1, 1)).columns
    assert columns["label"] == [1]
    assert columns["M"] == pytest.approx(1)


def test_float64_lead_too_small_for_float32_still_wins():
    assert measure(np.array([0.5 - 1e-12, 0.5 + 1e-12]).reshape(2, 1, 1)).columns["label"] == [1]


def test_certain_pixels_have_no_dispersion():
    columns = measure(one_hot(np.eye(5, dtype=int), 3)).columns
    np.testing.assert_array_equal([columns[name] for name in "EVM"], 0)


def test_entropy_is_accurate_down_to_tiny_probabilities():
    small = np.geomspace(1e-30, 0.49, 3000).astype(np.float32)
    probs = np.stack([small, 1 - small])[:, None]
    probs[..., ::2] = probs[::-1, :, ::2].copy()  # Every pixel its own segment.
    exact = -(probs * np.log2(probs, dtype=np.float64)).sum(axis=0)[0]
    np.testing.assert_allclose(measure(probs).columns["E"], exact, rtol=2e-6)


def test_bfloat16_rounding_is_tolerated():
    probs = np.random.default_rng(0).dirichlet(np.ones(17), (9, 9)).T.astype(np.float32)
    truncated = (probs.view(np.uint32) & 0xFFFF0000).view(np.float32)
    assert measure(truncated).columns["S"].sum() == 81


def test_more_segments_than_16_bits_can_count():
    labels = np.tile([[0, 1], [2, 3]], (130, 130))
    segments = measure(one_hot(labels, 4), target=labels)
    np.testing.assert_array_equal(segments.ids.ravel(), np.arange(260**2))
    np.testing.assert_array_equal(segments.columns["iou"], 1)


def test_the_most_classes():
    labels = np.arange(255).reshape(15, 17)
    columns = measure(one_hot(labels, 255), target=labels).columns
    np.testing.assert_array_equal(columns["label"], range(255))
    np.testing.assert_array_equal(columns["iou"], 1)


def test_unlabelled_target_gives_nan():
    segments = measure(one_hot(np.eye(4, dtype=int), 2), target=np.full((4, 4), 255))
    np.testing.assert_array_equal(segments.columns["iou"], [np.nan, np.nan])


def test_iou_forgives_a_true_component_predicted_in_pieces():
    segments = measure(one_hot(np.array([[1, 1, 0, 1, 1, 1]]), 2), target=np.ones((1, 6), int))
    np.testing.assert_allclose(segments.columns["iou"], [2 / 3, 0, 3 / 4])


def test_threads_give_the_same_answers():
    frames = [random_frame(np.random.default_rng(seed)) for seed in range(16)]
    with ThreadPoolExecutor(4) as threads:
        threaded = list(threads.map(lambda frame: measure(**frame).columns, frames))
    np.testing.assert_equal(threaded, [measure(**frame).columns for frame in frames])


def test_select_renumbers_rows_and_blanks_pixels():
    segments = measure(one_hot(np.array([[0, 1, 1, 2, 0]]), 3))
    some = segments.select([False, True, True, True]).select([True, False, True])
    np.testing.assert_array_equal(some.ids, np.int32([[-1, 0, 0, -1, 1]]), strict=True)
    assert (len(some), list(some.columns["S"])) == (2, [2, 1])


@pytest.mark.parametrize("mask", [[True], [0, 1]])
def test_select_needs_a_boolean_per_row(mask):
    with pytest.raises(InputError, match="2 booleans"):
        measure(one_hot(np.array([[0, 1]]), 2)).select(mask)
