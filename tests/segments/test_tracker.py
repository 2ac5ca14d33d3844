import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from segments.frames import blocky_labels, generators, one_hot, scene
from segments.plain_tracker import PlainTracker

from vidoubt.errors import InputError
from vidoubt.segments import Segments, SegmentTracker, measure


def follow(*frames, **options):
    """The track ids of each frame's boxes, in order of first pixel."""
    tracker = SegmentTracker(**options)
    return [tracker.update(scene(*boxes)).tolist() for boxes in frames]


def box(left, top=100, side=20, label=1):
    return label, top, left, side, side


def drifting_video(rng):
    """Frames that pan and flicker, with some segments, or all, dropped."""
    size = tuple(rng.integers(1, 22, size=2))
    labels, pan = blocky_labels(rng, size, 4), rng.integers(-2, 3, size=2)
    for _ in range(10):
        labels = np.roll(labels, pan, axis=(0, 1))
        segments = measure(one_hot(np.where(rng.random(size) < 0.03, 0, labels), 4))
        # Jitter the centres, or rounding alone would decide between equally near tracks.
        for name in ("center_row", "center_col"):
            segments.columns[name] = segments.columns[name] + rng.random(len(segments)) / 100
        yield segments.select(rng.random(len(segments)) < rng.choice([0, 0.7, 0.9, 1, 1]))


@settings(max_examples=120)
@given(
    rng=generators,
    options=st.fixed_dictionaries(
        {
            "c_near": st.sampled_from([0, 51, 97, 203, np.inf]),
            "c_over": st.sampled_from([0.1, 0.5, 1]),
            "c_dist": st.sampled_from([0, 30, 100, np.inf]),
            "c_lin": st.sampled_from([0, 50, 200]),
            "lr": st.integers(1, 5),
            "track_all": st.booleans(),
        }
    ),
)
def test_follows_the_five_steps(rng, options):
    tracker, plain = SegmentTracker(**options), PlainTracker(**options)
    for segments in drifting_video(rng):
        np.testing.assert_array_equal(tracker.update(segments), plain.update(segments))


@pytest.mark.parametrize(
    ("top", "left", "ids"),
    [(100, 28, [0, 0]), (100, 29, [0, 1]), (125, 26, [0, 0]), (125, 27, [0, 1])],
)
def test_pieces_nearer_than_c_near_share_an_id(top, left, ids):
    assert follow([box(0), box(left, top, side=10)]) == [ids]


def test_a_piece_between_two_joins_the_larger():
    assert follow([box(0), box(25, side=10), box(40, side=30)]) == [[1, 0, 0]]


@pytest.mark.parametrize(("jump", "track"), [(24, 0), (25, 1)])
def test_distances_scale_with_the_frame(jump, track):
    tracker = SegmentTracker()
    tracker.update(scene(box(0, 9, side=5), size=(64, 128)))
    assert tracker.update(scene(box(jump, 9, side=5), size=(64, 128))) == [track]


def test_fast_motion_without_overlap():
    assert follow(*([box(70 * t)] for t in range(7))) == [[0]] * 7


def test_crossing_objects_keep_their_ids():
    frames = ([box(20 + 60 * t), box(440 - 60 * t, top=135)] for t in range(8))
    assert follow(*frames) == [[0, 1]] * 8


def test_classes_never_mix():
    assert follow([box(50)], [box(50, label=2)]) == [[0], [1]]


def test_the_nearest_track_wins_and_the_older_on_a_tie():
    assert follow([box(0), box(100)], [box(60)])[-1] == [1]
    assert follow([box(0), box(100)], [box(50)])[-1] == [0]


def test_the_larger_half_of_a_split_keeps_the_id():
    assert follow([(1, 100, 0, 20, 90)], [box(0), (1, 100, 50, 20, 40)])[-1] == [1, 0]


def test_a_large_newcomer_does_not_steal_a_track():
    assert follow([box(0)], [box(0)], [box(0), box(50, side=40)])[-1] == [0, 1]


@pytest.mark.parametrize(("hidden", "track"), [(1, 0), (5, 0), (6, 1)])
def test_a_track_revives_after_up_to_lr_frames(hidden, track):
    frames = [[box(0)], [box(40)], *[[]] * hidden, [box(40 * (hidden + 2))]]
    assert follow(*frames)[-1] == [track]


def test_a_track_seen_once_does_not_revive():
    assert follow([box(0)], [], [box(0)]) == [[0], [], [1]]


def test_leaving_and_entering():
    frames = ([box(470 + 15 * t), box(-65 + 15 * t, top=150)] for t in range(6))
    assert follow(*frames) == [[0], [0], [0], [], [1], [1]]


@pytest.mark.parametrize(("track_all", "ids"), [(False, [0, -1]), (True, [0, 1])])
def test_segments_without_interior_are_tracked_on_request(track_all, ids):
    assert follow([box(0), box(200, side=2)], track_all=track_all) == [ids]


def test_reset_forgets_tracks_and_size_but_not_used_ids():
    tracker = SegmentTracker()
    ids = []
    for size in [(256, 512), (256, 512), (128, 128)]:
        ids += tracker.update(scene(box(0), size=size)).tolist()
        tracker.reset()
    assert ids == [0, 1, 2]


def test_takes_segments_rebuilt_from_storage():
    segments = scene(box(0), box(200))
    names = ("label", "S", "S_in", "center_row", "center_col")
    columns = {name: segments.columns[name].astype(np.float32) for name in names}
    tracker = SegmentTracker()
    tracker.update(segments)
    stored = Segments(np.asfortranarray(segments.ids, np.int16), columns)
    assert tracker.update(stored).tolist() == [0, 1]


def test_memory_does_not_grow_with_the_video():
    rng = np.random.default_rng(0)
    tracker, sizes = SegmentTracker(track_all=True), []
    for _ in range(200):
        tracker.update(measure(one_hot(rng.integers(9, size=(24, 24)), 9)))
        sizes.append(len(pickle.dumps(tracker)))
    assert max(sizes[100:]) < 1.2 * max(sizes[:20])


def test_a_changed_frame_size_is_refused():
    tracker = SegmentTracker()
    tracker.update(scene(size=(8, 8)))
    with pytest.raises(InputError, match=r"\(8, 8\) to \(8, 9\)"):
        tracker.update(scene(size=(8, 9)))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("c_near", -1),
        ("c_dist", np.nan),
        ("c_lin", "50"),
        ("c_over", 0),
        ("c_over", 35),
        ("lr", 0),
        ("lr", 2.5),
        ("track_all", "no"),
    ],
)
def test_bad_settings_are_refused(name, value):
    with pytest.raises(InputError, match=name):
        SegmentTracker(**{name: value})
