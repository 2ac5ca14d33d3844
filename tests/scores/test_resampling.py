import numpy as np
import pandas as pd
import pytest
from scipy import stats

from vidoubt.scores.resampling import (
    Estimate,
    Jackknife,
    mean_estimate,
    replicate_table,
    stored_estimate,
)


def frames_of(videos):
    return pd.DataFrame({"video": videos})


@pytest.mark.parametrize("videos", [2, 3, 10, 200])
def test_the_interval_of_a_mean_is_students(videos):
    values, frames = np.random.default_rng(0).normal(size=videos), frames_of(range(videos))
    interval = mean_estimate(values, frames).interval(Jackknife.of(frames).reach)
    assert interval == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


def test_frames_repeated_within_a_video_add_no_certainty():
    values = np.random.default_rng(0).normal(size=9)
    mean = mean_estimate(values.repeat(500), frames_of(np.arange(9).repeat(500)))
    assert mean.deviation == pytest.approx(stats.sem(values))


def test_clips_of_one_unit_are_left_out_together():
    frames = frames_of(list("abcd")).assign(unit=list("xxyz"))
    np.testing.assert_allclose(mean_estimate([1, 2, 3, 6], frames).replicates, [4.5, 3, 2])


def test_a_total_keeps_its_scale():
    counts = [4, 9, 2]
    total = Estimate.of(Jackknife(list("abc")).total(range(3), counts))
    assert (total.value, total.deviation) == pytest.approx((15, 3 * stats.sem(counts)))


def test_a_mean_leaves_out_nan():
    mean = mean_estimate([1, 2, np.nan, 6], frames_of(list("aabc")))
    assert mean.value == 3
    np.testing.assert_allclose(mean.replicates, [6, 3, 1.5])
    assert np.isnan(mean_estimate([np.nan] * 2, frames_of(list("ab"))).value)


def test_very_many_units_are_left_out_in_groups():
    values = np.random.default_rng(0).normal(size=5000)
    mean = mean_estimate(values, frames_of(range(5000)))
    assert len(mean.replicates) == 200
    assert mean.deviation == pytest.approx(stats.sem(values), rel=0.1)


def test_one_unit_gives_no_deviation():
    mean = mean_estimate(range(100), frames_of(["a"] * 100))
    assert mean.value == 49.5
    assert np.isnan([mean.deviation, Jackknife(["a"] * 100).reach]).all()


def test_a_difference_covers_the_units_of_either_score():
    frames = frames_of(range(4))
    one, other = [1, 2, 6, np.nan], [1, 2, np.nan, np.nan]
    change = mean_estimate(one, frames).minus(mean_estimate(other, frames))
    np.testing.assert_allclose(change.evidence, [4 - 2, 3.5 - 1, 0])


def test_a_stored_table_keeps_the_covered_units_and_one_of_0_4_0_infers_them():
    mean = mean_estimate([1, 2, 3, np.nan], frames_of(range(4)))
    table = replicate_table({"x": mean})
    assert stored_estimate("x", 2, table).deviation == pytest.approx(stats.sem([1, 2, 3]))
    assert stored_estimate("x", 2, table[["x"]]).evidence.tolist() == [2.5, 1.5]
    assert np.isnan(stored_estimate("absent", None, table).deviation)
