import numpy as np
import pandas as pd
import pytest

from vidoubt.arrays import XYXY
from vidoubt.errors import InputError
from vidoubt.scores.tubes import video_bootstrap, video_map, video_map_estimates

PUBLISHED = {
    "voc": {0.2: 0.9512, 0.5: 0.9512, 0.6: 0.9034, 0.7: 0.7370, 0.75: 0.4733},
    "trapezoid": {0.2: 0.9482, 0.5: 0.9482, 0.6: 0.8854, 0.7: 0.7167, 0.75: 0.4447},
}


@pytest.fixture(scope="module")
def ucf_sports(shared):
    """Tubes and truth, with inclusive pixels made into edges."""
    folder = shared / "expected/video-map"
    tables = [pd.read_csv(folder / f"{name}.csv.gz") for name in ("detections", "truth")]
    return [t.assign(time=t["frame"] - 1, x2=t["x2"] + 1, y2=t["y2"] + 1) for t in tables]


def table(*tubes):
    """From (video, label, score, x, start, stop), with boxes of 10 x 10."""
    rows = [
        (video, label, tube, score, time, x, 0, x + 10, 10)
        for tube, (video, label, score, x, start, stop) in enumerate(tubes)
        for time in range(start, stop)
    ]
    return pd.DataFrame(rows, columns=["video", "label", "tube", "score", "time", *XYXY])


@pytest.mark.parametrize("rule", PUBLISHED)
def test_peng_and_schmids_tubes_score_as_published(ucf_sports, rule):
    shuffled = [each.sample(frac=1, random_state=0) for each in ucf_sports]
    scores = video_map(*shuffled, rule=rule, min_ious=list(PUBLISHED[rule]))
    assert {iou: round(value, 4) for iou, value in scores.items()} == PUBLISHED[rule]


@pytest.mark.parametrize("rule", PUBLISHED)
def test_a_sample_scores_as_its_videos_listed_that_often(ucf_sports, rule):
    videos = sorted(set(ucf_sports[1]["video"]))
    estimate = video_map_estimates(*ucf_sports, videos, rule=rule, min_ious=[0.7])[0.7]
    assert round(estimate.value, 4) == PUBLISHED[rule][0.7]
    assert np.isfinite(estimate.replicates).all()
    drawn = np.repeat(videos, video_bootstrap(ucf_sports[1], videos).weights[1].astype(int))
    listed = [
        pd.concat(each[each["video"] == video].assign(video=i) for i, video in enumerate(drawn))
        for each in ucf_sports
    ]
    expected = video_map(*listed, rule=rule, min_ious=[0.7])[0.7]
    assert estimate.replicates[0] == pytest.approx(expected)


def test_a_case_worked_by_hand():
    truth = table(("a", 0, 1, 0, 0, 4), ("b", 0, 1, 0, 0, 4), ("b", 1, 1, 0, 0, 4))
    tubes = table(
        ("a", 0, 0.9, 0, 0, 4),
        ("a", 0, 0.8, 0, 0, 4),  # A duplicate.
        ("c", 0, 0.7, 0, 0, 4),  # In a video with no action.
        ("b", 0, 0.6, 0, 0, 2),  # IoU 0.5.
        ("b", 2, 0.5, 0, 0, 4),  # Of a class with no truth.
    )
    ious = [0.5, 0.6]
    assert video_map(tubes, truth, rule="voc", min_ious=ious) == {0.5: 0.375, 0.6: 0.25}
    trapezoid = video_map(tubes, truth, rule="trapezoid")[0.5]
    assert trapezoid == pytest.approx((1 + (1 / 3 + 1 / 2) / 2) / 4)
    assert video_map_estimates(tubes, truth, list("cab"), rule="voc")[0.5].value == 0.375


def test_a_tube_whose_best_match_is_taken_has_the_next():
    truth = table(("a", 0, 1, 0, 0, 4), ("a", 0, 1, 2, 0, 4))
    tubes = table(("a", 0, 0.9, 0, 0, 4), ("a", 0, 0.8, 0, 0, 4))
    assert video_map(tubes, truth, rule="voc")[0.5] == 1


def test_no_tubes_score_0_and_no_truth_has_no_score():
    some = table(("a", 0, 1, 0, 0, 4))
    for tubes, truth, expected in (table(), some, 0), (some, table(), np.nan):
        estimate = video_map_estimates(tubes, truth, ["a", "b"], rule="voc")[0.5]
        np.testing.assert_equal(estimate.value, expected)
        np.testing.assert_equal(video_map(tubes, truth, rule="voc")[0.5], expected)


def test_bad_tables_are_named():
    whole = table(("a", 3, 1, 0, 0, 4))
    for broken in whole.drop(index=2), pd.concat([whole, whole]):
        with pytest.raises(InputError, match="Tube 0 of class 3 in a skips or repeats"):
            video_map(broken, whole, rule="voc")
    with pytest.raises(InputError, match="Video a"):
        video_map_estimates(whole, whole, ["b"], rule="voc")
