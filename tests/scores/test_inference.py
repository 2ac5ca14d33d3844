import numpy as np
import pandas as pd
import pytest
from scipy import stats

from vidoubt.scores.resampling import (
    AmongSplits,
    CrossValidated,
    Estimate,
    Jackknife,
    mean_estimate,
)
from vidoubt.scores.significance import holm, pool


def means(scores):
    """An estimate for each seed's row of scores, one for each video."""
    videos = range(scores.shape[1])
    return [Estimate.of(each) for each in Jackknife(videos).total(videos, scores.T).T / len(videos)]


def test_one_seed_gives_students_test():
    scores = np.random.default_rng(0).normal(0.5, size=(1, 7))
    summary, expected = pool(means(scores)), stats.ttest_1samp(scores[0], 0)
    assert summary.interval == pytest.approx(tuple(expected.confidence_interval()))
    assert summary.p_value == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(("seeds", "videos"), [(2, 9), (3, 3), (3, 9)])
@pytest.mark.parametrize("spreads", [(1, 0, 0.2), (0.3, 1, 0.3), (1, 1, 0.3), (0.1, 0, 1)])
def test_pooled_seeds_have_the_real_spread_whatever_its_source(seeds, videos, spreads):
    rng = np.random.default_rng(0)
    shapes = [(600, 1, videos), (600, seeds, 1), (600, seeds, videos)]
    studies = sum(spread * rng.normal(size=at) for spread, at in zip(spreads, shapes, strict=True))
    summaries = [pool(means(each)) for each in studies]
    reported = np.sqrt(np.mean([each.deviation**2 for each in summaries]))
    assert 0.9 < reported / studies.mean(axis=(1, 2)).std() < 1.3
    assert np.mean([each.p_value > 0.05 for each in summaries]) >= 0.9


def test_seeds_that_agree_exactly_add_no_certainty():
    (one,) = means(np.array([[1.0, 2, 4, 9]]))
    assert pool([one] * 5).interval == pytest.approx(pool([one]).interval)


def test_seeds_do_not_stand_in_for_videos():
    summary = pool(means(np.array([[1.0], [2], [6]])))
    assert summary.value == 3
    assert np.isnan([summary.deviation, summary.p_value, *summary.interval]).all()


def test_random_splits_give_a_deviation_but_no_interval():
    summary = pool([AmongSplits(2, np.array([1.0, 3])), AmongSplits(6, np.array([5.0, 7]))])
    assert (summary.value, summary.deviation) == pytest.approx((4, np.std([1, 3, 5, 7], ddof=1)))
    assert np.isnan([summary.p_value, *summary.interval]).all()


def test_rounding_is_no_finding():
    assert pool([Estimate(1e-16, np.full(4, 1e-16))]).p_value == 1
    assert pool([Estimate(3, np.full(4, 3.0))]).p_value == 0


def test_holm():
    np.testing.assert_allclose(
        holm([0.01, 0.04, np.nan, 0.03, 0.005, 0.9]), [0.04, 0.09, np.nan, 0.09, 0.025, 0.9]
    )


def test_a_rates_interval_is_symmetric_in_log_odds_and_stays_below_one():
    summary = pool([Estimate(0.9, np.array([0.85, 0.91, 0.95]))])
    odds = np.exp(4.3027 * summary.deviation / 0.09 * np.array([-1, 1])) * 9
    assert summary.interval[1] > 1
    assert summary.rate_interval == pytest.approx(odds / (1 + odds), rel=1e-4)
    assert pool([Estimate(1, np.ones(3))]).rate_interval == (1, 1)


def test_seeds_keep_the_allowance_for_cross_validation():
    replicates = np.array([0.1, 0.2, 0.6])
    plain = pool([Estimate(0.3, replicates)] * 2).deviation
    assert pool([CrossValidated(0.3, replicates)] * 2).deviation == pytest.approx(plain * 1.5**0.5)


@pytest.mark.parametrize("seeds", [1, 2])
def test_videos_without_labels_add_no_certainty(seeds):
    frames = pd.DataFrame({"video": range(12)})
    values = np.array([0.2, 0.5, *[np.nan] * 10])
    among_others, alone = (
        pool([mean_estimate(values[:n] + 0.1 * seed, frames[:n]) for seed in range(seeds)])
        for n in (12, 2)
    )
    assert among_others.interval == pytest.approx(alone.interval)


def test_a_video_that_scores_the_mean_still_counts():
    values = [1.0, 2, 3, np.nan]
    summary = pool([mean_estimate(values, pd.DataFrame({"video": range(4)}))] * 2)
    expected = stats.ttest_1samp(values[:3], 0).confidence_interval()
    assert summary.interval == pytest.approx(tuple(expected))
