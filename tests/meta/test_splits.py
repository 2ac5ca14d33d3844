import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidoubt.errors import InputError
from vidoubt.meta.splits import RandomSplit, VideoSplit


def rows_of(lengths):
    """Two rows a frame."""
    video = np.repeat(np.arange(len(lengths)), lengths)
    return video.repeat(2), np.arange(len(video)).repeat(2)


def video_split(gap=10):
    return VideoSplit(count=10, gap=gap, validation=0.15)


def assert_rotates(splits, rows):
    assert sorted(np.concatenate([split.test for split in splits.each])) == list(range(rows))
    for split in splits.each:
        assert min(map(len, split)) > 0
        assert len(set(np.concatenate(split))) == sum(map(len, split))


@given(st.lists(st.integers(2, 30), min_size=3, max_size=14))
def test_whole_videos_are_held_out(lengths):
    video, time = rows_of(lengths)
    splits = video_split()(video, time)
    assert_rotates(splits, len(time))
    assert len(splits.each) == min(10, len(lengths))
    for train, validation, test in splits.each:
        assert not set(video[test]) & {*video[train], *video[validation]}


@given(st.lists(st.integers(20, 400), min_size=1, max_size=14))
def test_validation_takes_its_share_of_frames_however_uneven_the_videos(lengths):
    video, time = rows_of(lengths)
    split = video_split(gap=0)
    for train, validation, _ in [*split(video, time).each, split.whole(video, time)]:
        assert 0.075 <= len(validation) / (len(train) + len(validation)) <= 0.3


def test_the_saved_model_trains_on_the_long_video():
    video, time = rows_of([300, 70, 70, 60])
    train, validation, _ = video_split().whole(video, time)
    assert (set(video[train]), set(video[validation])) == ({0, 2, 3}, {1})


def test_folds_are_balanced_by_frames():
    splits = VideoSplit(count=3, gap=0, validation=0.15)(*rows_of([90, 90, 30, 30, 20, 10]))
    assert [len(split.test) for split in splits.each] == [180] * 3


@pytest.mark.parametrize("lengths", [[120], [100, 100], [80, 80, 80], [500, 5, 5, 5]])
def test_a_validation_stretch_keeps_the_gap_from_training_frames(lengths):
    video, time = rows_of(lengths)
    train, validation, _ = video_split().whole(video, time)
    assert time[train].min() - time[validation].max() == 11
    for train, validation, _ in video_split()(video, time).each[1:]:
        is_same_video = video[train, None] == video[validation]
        assert (np.abs(time[train, None] - time[validation])[is_same_video] > 10).all()


@given(st.lists(st.integers(30, 90), min_size=1, max_size=2), st.integers(0, 10))
def test_stretches_keep_their_gap_from_all_fitted_frames(lengths, gap):
    video, time = rows_of(lengths)
    splits = video_split(gap)(video, time)
    assert_rotates(splits, len(time))
    for train, validation, test in splits.each:
        fitted = time[np.concatenate([train, validation])]
        assert np.abs(fitted[:, None] - time[test]).min() == gap + 1


def test_too_few_frames_for_the_gap_are_refused():
    with pytest.raises(InputError, match="max_history"):
        video_split()(*rows_of([20]))


def test_the_papers_split_draws_70_10_20_ten_times():
    split = RandomSplit(count=10, rows=100, validation=0.1, test=0.2, seed=0)
    each = split(*rows_of([80])).each
    assert [tuple(map(len, parts)) for parts in each] == [(70, 10, 20)] * 10
    assert {len(set(np.concatenate(parts))) for parts in each} == {100}
    assert len({tuple(parts.test) for parts in each}) == 10
