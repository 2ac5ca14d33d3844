import numpy as np
import pandas as pd
import pytest
from samples import frame_weights

from vidoubt.scores.bootstrap import Estimate, FrameBootstrap, mean_estimate


def frames_of(**blocks):
    rows = [(video, block) for video, each in blocks.items() for block in each]
    return pd.DataFrame(rows, columns=["video", "block"])


@pytest.mark.parametrize(("videos", "blocks"), [(4, 1), (1, 2), (3, 2), (3, 10)])
def test_intervals_hold_the_truth_95_times_in_100_however_few_the_blocks(videos, blocks):
    bootstrap = FrameBootstrap(frames_of(**{f"v{n}": range(blocks) for n in range(videos)}))
    values = np.random.default_rng(0).normal(size=(videos * blocks, 2000))
    totals = bootstrap.total(range(len(values)), values)
    low, high = np.transpose([Estimate.of(each).interval(bootstrap.reach) for each in totals.T])
    assert ((low < 0) & (high > 0)).mean() == pytest.approx(0.95, abs=0.015)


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
    assert np.isnan([mean.deviation, FrameBootstrap(frames_of(a=[0, 0])).reach]).all()
