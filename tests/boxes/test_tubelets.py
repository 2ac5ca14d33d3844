import tracemalloc

import numpy as np
import pytest
from boxes import plain_tubes as plain
from hypothesis import given
from hypothesis import strategies as st

from vidoubt.arrays import XYXY
from vidoubt.boxes.detections import detection_table
from vidoubt.boxes.kernels import greedy_nms
from vidoubt.boxes.linking import TubeLinker
from vidoubt.boxes.pooling import FramePooler
from vidoubt.boxes.tubelets import Proposals, tubelet_iou
from vidoubt.boxes.tubes import Tube, TubeIndex, tube_iou
from vidoubt.errors import InputError

CLASSES = 2
seeds = st.integers(0, 10**6)


def crowd(rng, count, k):
    """Close enough for overlaps on both sides of every threshold."""
    near = rng.uniform(0, [40, 8], (count, 1, 2)) + rng.uniform(0, 4, (count, k, 2))
    boxes = np.concatenate([near, near + rng.uniform(18, 24, (count, k, 2))], axis=2)
    return Proposals(boxes, rng.random((count, CLASSES)))


def video(seed, k):
    rng = np.random.default_rng(seed)
    windows = [crowd(rng, rng.choice([0, 0, 1, 3, 9]), k) for _ in range(rng.integers(1, 20))]
    return windows, [list(zip(w.scores.tolist(), w.boxes.tolist(), strict=True)) for w in windows]


def still(*actors, k=3, **uncertainty):
    """A window of one class, with a box of 10 x 10 for each (x, score)."""
    boxes = np.reshape([[[x, 0, x + 10, 10]] * k for x, _ in actors], (-1, k, 4))
    return Proposals(boxes, np.reshape([score for _, score in actors], (-1, 1)), **uncertainty)


def linked(windows, **settings):
    linker = TubeLinker(**{"frames": 3, "min_frames": 1} | settings)
    for window in windows:
        linker.update(window)
    return linker.finish()


def pooled(windows, **settings):
    pooler = FramePooler(**{"frames": 3} | settings)
    return [*map(pooler.update, windows), *pooler.finish()]


def assert_rows(table, expected):
    rows = sorted(table.to_numpy().tolist())
    np.testing.assert_allclose(np.array(rows), np.array(expected), rtol=1e-9)


def test_an_index_finds_every_tube_that_overlaps_and_passes_over_far_ones():
    spans = np.random.default_rng(0).integers([0, 1], [400, 80], (100, 2))
    tubes = [Tube(start, np.tile([0.0, 0, 10, 10], (length, 1))) for start, length in spans]
    index = TubeIndex()
    for tube in tubes:
        index.add(tube)
    for tube in tubes:
        near = index.overlaps(tube)
        assert [near.get(at, 0) for at in range(100)] == [tube_iou(tube, each) for each in tubes]
        assert len(near) < 70


def test_tubelet_overlap_is_the_mean_of_ious_and_not_a_ratio_of_volumes():
    one = np.array([[[0, 0, 10, 10], [0, 0, 100, 100]]], float)
    other = np.array([[[0, 0, 10, 5], [200, 0, 300, 100]]], float)
    assert tubelet_iou(one, np.vstack([other, one])).tolist() == [[0.25, 1]]
    assert tubelet_iou(one[:0], other).shape == (0, 1)


@pytest.mark.parametrize(("start", "expected"), [(0, 0.5), (2, 0.5 / 3), (3, 0.5 / 7), (4, 0)])
def test_tube_iou_is_mean_spatial_iou_times_temporal_iou(start, expected):
    tube = Tube(0, np.tile([0.0, 0, 10, 10], (4, 1)))
    half = Tube(start, np.tile([0.0, 0, 10, 5], (4, 1)))
    assert tube_iou(tube, half) == tube_iou(half, tube) == pytest.approx(expected)


@given(seeds, st.floats(0.1, 0.9))
def test_a_tubelet_of_one_frame_is_suppressed_as_its_box_is(seed, max_iou):
    window = crowd(np.random.default_rng(seed), 20, 1)
    tubelets = window.labelled(*np.nonzero(window.scores))
    rows = greedy_nms(tubelets.boxes[:, 0].copy(), tubelets.scores, tubelets.labels, max_iou, 9)
    kept = tubelets.nms(max_iou=max_iou, max_detections=9)
    assert kept.scores.tolist() == tubelets.scores[rows].tolist()


@given(seeds, st.integers(1, 6))
def test_the_frame_path_follows_its_plain_statement(seed, k):
    windows, lists = video(seed, k)
    frames = pooled(windows, frames=k, score_floor=0.2)
    assert len(frames) == len(windows) + k - 1
    table = detection_table(frames)[["time", "label", "score", *XYXY]]
    assert_rows(table, plain.frame_path(lists, CLASSES, 0.2))


@given(seeds, st.integers(2, 6), st.integers(1, 9), st.integers(1, 4), st.integers(1, 9))
def test_the_tube_path_follows_its_plain_statement(seed, k, most, per_class, min_frames):
    windows, lists = video(seed, k)
    limits = {"most": most, "most_per_class": per_class, "min_score": 0.3, "min_frames": min_frames}
    table = linked(windows, frames=k, **limits)[["label", "score", "time", *XYXY]]
    assert_rows(table, plain.tube_path(lists, CLASSES, k, **limits))


def test_a_frame_takes_the_best_box_that_covers_it_with_that_boxs_uncertainty():
    variance = np.arange(12).reshape(1, 3, 4)
    frames = pooled([still((0, 0.5)), still((2, 0.9), entropy=[0.3], variance=variance)])
    assert [frame.boxes[:, 0].tolist() for frame in frames] == [[0], [2], [2], [2]]
    assert np.isnan(frames[0].entropy).all()
    assert (frames[2].entropy.tolist(), frames[2].variance.tolist()) == ([0.3], [[4, 5, 6, 7]])


def test_a_tube_averages_boxes_and_uncertainty_in_each_frame():
    first = still((0, 0.4), entropy=[1], variance=np.full((1, 3, 4), 2))
    second = still((2, 0.8), entropy=[2], variance=np.full((1, 3, 4), 4))
    table = linked([still(), first, second])
    expected = [[0, 1, 0, 1, 2], [0, 2, 1, 1.5, 3], [0, 3, 1, 1.5, 3], [0, 4, 2, 2, 4]]
    assert table[["tube", "time", "x1", "entropy", "var_h"]].to_numpy().tolist() == expected
    assert table["score"].tolist() == pytest.approx([0.6] * 4)


def test_the_better_tube_chooses_first_and_by_score_not_overlap():
    table = linked([still((0, 0.5), (11, 0.9)), still((5, 0.7), (11, 0.1))], tube_iou=1)
    assert table.loc[table["tube"] == 0, "x1"].tolist() == [11, 8, 8, 5]
    assert table.groupby("tube")["score"].first().tolist() == pytest.approx([0.8, 0.5, 0.1])


@pytest.mark.parametrize(
    ("k", "patience", "empty", "lengths"),
    [
        (6, None, 4, [11]),
        (6, None, 5, [6, 6]),
        (6, 6, 5, [12]),
        (6, 1, 1, [6, 6]),
        (1, None, 0, [2]),
        (1, None, 1, [1, 1]),
    ],
)
def test_a_tube_ends_after_its_patience(k, patience, empty, lengths):
    windows = [still((0, 0.5), k=k), *[still(k=k)] * empty, still((0, 0.5), k=k)]
    table = linked(windows, frames=k, patience=patience, tube_iou=1)
    assert table.groupby("tube").size().tolist() == lengths


@pytest.mark.parametrize(("windows", "score", "rows"), [(10, 0.011, 15), (9, 1, 0), (10, 0.009, 0)])
def test_short_and_weak_tubes_are_dropped_by_default(windows, score, rows):
    linker = TubeLinker()
    for _ in range(windows):
        linker.update(still((0, score), k=6))
    assert len(linker.finish()) == rows


def test_no_windows_no_tubelets_and_no_area():
    flat = Proposals([[[0, 0, 9, 9], [0, 0, 9, 9], [9, 0, 9, 9]]], [[1]])
    assert pooled([]) == []
    assert list(map(len, pooled([still(), flat]))) == [0] * 4
    for table in linked([]), linked([still(), flat]):
        assert table.empty
        assert table.dtypes.equals(linked([still((0, 1))]).dtypes)


def test_memory_is_flat_apart_from_the_tubes():
    pooler, linker, held = FramePooler(frames=3), TubeLinker(frames=3), []
    windows = [still((20 * i, 0.9)) for i in range(5)]  # Each starts a tube that is dropped.
    for run in range(3):
        for window in windows * 40:
            pooler.update(window)
            linker.update(window)
        if not run:  # After compiling.
            tracemalloc.start()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[2] - held[1] < 50_000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Proposals(np.ones((2, 24)), np.ones((2, 1))), r"\(N, K, 4\)"),
        (lambda: Proposals(np.ones((2, 6, 4)), np.ones(2)), r"\(2, classes\)"),
        (lambda: Proposals([[[5, 0, 4, 9]]], [[1]]), "Tubelet 0"),
        (lambda: still((0, 1), (np.inf, 1)), "Tubelet 1"),
        (lambda: still((0, np.nan)), "Tubelet 0"),
        (lambda: still((0, 1), variance=np.ones((1, 4))), "Variance"),
        (lambda: TubeLinker().update(still()), "6 frames, not 3"),
        (lambda: FramePooler().update(still()), "6 frames, not 3"),
        (lambda: TubeLinker(patience=7), "Patience"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
