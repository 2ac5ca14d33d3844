import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from vidoubt.boxes import Sort, box_iou
from vidoubt.errors import InputError

spans = st.tuples(st.integers(0, 8), st.integers(0, 8)).map(sorted)
boxes = st.lists(st.tuples(spans, spans).map(lambda xy: np.transpose(xy).ravel()), max_size=4)


def pixels(box):
    return {(x, y) for x in range(box[0], box[2]) for y in range(box[1], box[3])}


def walker(frame, y=0):
    return [4 * frame, y, 4 * frame + 20, y + 40]


def reported(frames):
    tracker = Sort()
    return [tracker.update(frame)[0].tolist() for frame in frames]


@given(boxes, boxes)
def test_iou_counts_pixels(some, others):
    expected = [
        len(pixels(a) & pixels(b)) / max(1, len(pixels(a) | pixels(b)))
        for a in some
        for b in others
    ]
    found = box_iou(np.reshape(some, (-1, 4)), np.reshape(others, (-1, 4)))
    assert found.ravel().tolist() == pytest.approx(expected)


def test_ids_follow_their_objects_in_any_order():
    tracker = Sort()
    for frame in range(20):
        truth = [walker(frame), walker(20 - frame, y=30)]
        ids, found = tracker.update(truth[:: -1 if frame % 2 else 1])
        assert ids.tolist() == [1, 2]
        np.testing.assert_allclose(found, truth, atol=0.1)


def test_a_late_object_is_reported_from_its_third_hit():
    frames = [[]] * 3 + [[walker(frame)] for frame in range(5)]
    assert reported(frames) == [[]] * 6 + [[1], [1]]


@pytest.mark.parametrize(("missed", "after"), [(1, [[], [], [1], [1]]), (2, [[], [], [], [2]])])
def test_a_track_outlives_one_miss_but_not_two(missed, after):
    frames = [[] if 5 <= at < 5 + missed else [walker(at)] for at in range(9 + missed)]
    assert reported(frames) == [[1]] * 5 + [[]] * missed + after


@given(st.lists(boxes, max_size=12))
def test_any_detections_give_finite_boxes_and_distinct_ids(frames):
    tracker = Sort()
    for frame in frames:
        ids, found = tracker.update(frame)
        assert len(set(ids)) == len(found) <= len(frame)
        assert np.isfinite(found).all()


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ([[0, 0, 1, 1, 0.9]], r"shape \(N, 4\)"),
        ([[0, 0, 1, 1], [0, 0, np.nan, 1]], "Box 1"),
        ([[50, 50, 10, 20]], "Box 0 is not x1 y1 x2 y2"),
    ],
)
def test_bad_boxes_are_named(frame, message):
    with pytest.raises(InputError, match=message):
        Sort().update(frame)


def test_the_reference_output_is_reproduced(shared):
    sequences = sorted((shared / "expected/sort").iterdir())
    assert sequences
    for folder in sequences:
        detections, tracks = (
            np.loadtxt(folder / n, delimiter=",") for n in ("det.txt", "tracks.txt")
        )
        tracker, renamed = Sort(), set()
        for frame in range(1, int(detections[:, 0].max()) + 1):
            xywh, expected = (
                detections[detections[:, 0] == frame, 2:6],
                tracks[tracks[:, 0] == frame],
            )
            ids, found = tracker.update(np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]))
            found[:, 2:] -= found[:, :2]
            error = np.abs(found[:, None] - expected[:, 2:6]).max(axis=2)
            ours, theirs = linear_sum_assignment(error)
            assert len(found) == len(expected)
            assert (error[ours, theirs] < 0.02).all()
            renamed |= set(zip(ids[ours], expected[theirs, 1], strict=True))
        assert len(renamed) == len(dict(renamed)) == len(set(dict(renamed).values()))
