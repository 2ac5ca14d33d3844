import numpy as np
import pandas as pd
import pytest

from vidoubt.scores.bootstrap import Estimate, frame_weights, mean_estimate


def frames_of(**blocks):
    rows = [(video, block) for video, each in blocks.items() for block in each]
    return pd.DataFrame(rows, columns=["video", "block"])


def test_the_interval_is_the_central_95_percent_of_what_is_defined():
    assert Estimate(0, np.append(np.arange(201.0), np.nan)).interval == (5, 195)
    assert np.isnan(Estimate(0, np.array([1, np.nan])).interval).all()


def test_blocks_are_drawn_whole_and_within_their_video():
    frames = frames_of(a=[0, 0, 1, 2], b=[0, 1], c=[0], d=[7])
    weights = frame_weights(frames)
    np.testing.assert_array_equal(weights, frame_weights(frames))
    np.testing.assert_array_equal(weights[:, 0], weights[:, 1])
    for stratum in ([1, 2, 3], [4, 5], [6, 7]):
        assert (weights[:, stratum].sum(axis=1) == len(stratum)).all()
    assert (weights.std(axis=0) > 0.5).all()
    np.testing.assert_allclose(weights.mean(axis=0), 1, atol=0.1)


def test_a_mean_leaves_out_nan_and_is_weighted_as_the_frames_are():
    frames, values = frames_of(a=[0, 0, 1, 2]), np.array([1, 2, np.nan, 6])
    mean = mean_estimate(values, frames)
    drawn = (np.repeat(values, weights.astype(int)) for weights in frame_weights(frames))
    assert mean.value == 3
    np.testing.assert_allclose(mean.replicates, [pd.Series(each).mean() for each in drawn])
    assert np.isnan(mean_estimate([np.nan] * 4, frames).value)


def test_frames_repeated_within_a_block_add_no_certainty():
    values = np.random.default_rng(0).normal(size=100)
    mean = mean_estimate(values.repeat(10), frames_of(a=np.arange(100).repeat(10)))
    assert mean.deviation == pytest.approx(values.std() / 10, rel=0.1)


def test_one_block_gives_no_interval():
    mean = mean_estimate([1, 3], frames_of(a=[0, 0]))
    assert mean.value == 2
    assert np.isnan([mean.deviation, *mean.interval]).all()
