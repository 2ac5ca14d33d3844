import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidoubt.arrays import XYXY
from vidoubt.boxes import box_iou
from vidoubt.errors import InputError
from vidoubt.scores import detection as precision
from vidoubt.scores.detection import (
    average_precision,
    best_threshold,
    detection_scores,
    match_detections,
    mean_average_precision,
)

seeds, rules = st.integers(0, 1000), st.sampled_from(["trapezoid", "voc"])
FRAMES = pd.DataFrame({"video": np.arange(12) // 6, "unit": np.arange(12) // 2})


def table(rows, last):
    """From rows of time, label, x and `last`, with boxes of 10 × 10."""
    rows = [(time, label, x, 0, x + 10, 10, value) for time, label, x, value in rows]
    return pd.DataFrame(rows, columns=["time", "label", *XYXY, last])


def scene(seed):
    """Crowded, with tied scores, and with no truth in frame 0 and no detections in frame 11."""
    rng = np.random.default_rng(seed)

    def rows(times, values):
        size = len(values)
        places = rng.choice(times, size), rng.integers(0, 2, size), rng.uniform(0, 15, size)
        return zip(*places, values, strict=True)

    return (
        table(rows(range(11), rng.random(90).round(1)), "score"),
        table(rows(range(1, 12), rng.random(40) < 0.2), "ignored"),
    )


def score(detections, truth, rule="voc", frames=FRAMES):
    classes = ["person", "car", "dog"]
    return detection_scores(detections, truth, frames, classes=classes, threshold=0.5, rule=rule)


def values(*arguments):
    return {name: estimate.value for name, estimate in score(*arguments).items()}


def slow_match(detections, truth, matching):
    hits, taken = {}, set()
    for ours in detections.sort_values("score", ascending=False).itertuples():
        real, excused = [(0, -1)], False
        for theirs in truth.itertuples():
            if (theirs.time, theirs.label) == (ours.time, ours.label):
                shared = max(0, 10 - abs(ours.x1 - theirs.x1))
                iou = shared / (20 - shared)
                excused |= theirs.ignored and iou >= 0.5
                real += [] if theirs.ignored else [(iou, theirs.Index)]
        iou, box = max(each for each in real if matching == "voc" or each[1] not in taken)
        if iou >= 0.5 and box not in taken:
            hits[ours.Index] = 1
            taken.add(box)
        else:
            hits[ours.Index] = np.nan if excused else 0
    return [hits[row] for row in detections.index]


def slow_ap(hits, scores, positives, rule):
    levels = sorted(set(scores), reverse=True)
    recall = [0] + [hits[scores >= level].sum() / positives for level in levels]
    exact = [1] + [hits[scores >= level].mean() for level in levels]
    if rule == "trapezoid":
        return np.trapezoid(exact, recall)
    return sum((recall[i] - recall[i - 1]) * max(exact[i:]) for i in range(1, len(recall)))


def test_a_worked_case():
    truth = table(
        [(0, 0, 0, False), (0, 0, 50, True), (1, 0, 0, False), (2, 0, 0, False)], "ignored"
    )
    detections = table(
        [
            (0, 0, 1, 0.9),
            (0, 0, 0, 0.8),  # A closer box, but the object is taken.
            (0, 0, 50, 0.7),  # Ignored, as is the next.
            (0, 0, 51, 0.7),
            (3, 0, 0, 0.6),  # A frame with no truth.
            (1, 1, 0, 0.5),  # A class with no truth.
            (1, 0, 0, 0.4),
        ],
        "score",
    )
    np.testing.assert_equal(match_detections(detections, truth), [1, 0, np.nan, np.nan, 0, 0, 1])
    for rule, ap in {"voc": (1 + 1 / 2) / 3, "trapezoid": (1 + (1 / 3 + 1 / 2) / 2) / 3}.items():
        expected = {"map": ap, "ap_person": ap, "tp": 1, "fp": 3, "fn": 2}
        assert values(detections, truth, rule) == pytest.approx(expected)


@pytest.mark.parametrize("matching", ["voc", "act"])
@given(seeds)
@settings(max_examples=10)
def test_matches_are_those_of_a_plain_loop(matching, seed):
    detections, truth = scene(seed)
    detections = detections.assign(score=np.random.default_rng(seed).random(90)).iloc[::-1]
    hits = match_detections(detections, truth, matching=matching)
    np.testing.assert_equal(hits, slow_match(detections, truth, matching))


@given(seeds)
@settings(max_examples=15)
def test_ties_do_not_depend_on_the_order_of_rows(seed):
    detections, truth = scene(seed)
    np.testing.assert_equal(
        match_detections(detections[::-1], truth)[::-1], match_detections(detections, truth)
    )


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5), st.integers(0, 3))), rules)
def test_ap_is_that_of_a_plain_loop_and_weights_are_copies(rows, rule):
    hits, scores, weights = np.array(rows, int).reshape(-1, 3).T
    positives = hits @ weights + 1
    assert average_precision(hits, scores, positives, rule=rule, weights=weights) == pytest.approx(
        slow_ap(hits.repeat(weights), scores.repeat(weights), positives, rule)
    )


def test_ap_needs_positives_and_a_known_rule():
    assert np.isnan(average_precision([0], [1], 0, rule="voc"))
    with pytest.raises(InputError, match="trapezoid, voc, not 'coco'"):
        average_precision([1], [1], 1, rule="coco")


@pytest.mark.parametrize("rule", ["trapezoid", "voc"])
def test_a_replicate_is_the_score_of_the_other_units(rule, monkeypatch):
    monkeypatch.setattr(precision, "_CELLS", 20)  # So that samples go in several batches.
    detections, truth = scene(0)
    scores = score(detections.assign(hit=match_detections(detections, truth)), truth, rule)
    assert scores["map"].value == pytest.approx(mean_average_precision(detections, truth, rule))
    for unit in range(6):
        others = values(*(t[t["time"] // 2 != unit] for t in (detections, truth)), rule)
        others |= {count: others[count] * 6 / 5 for count in ("tp", "fp", "fn")}
        replicate = {name: each.replicates[unit] for name, each in scores.items()}
        assert replicate == pytest.approx(others)


def test_a_class_in_one_unit_has_no_deviation_and_widens_that_of_the_mean():
    truth = table([(time, int(time == 0), 0, False) for time in range(12)], "ignored")
    scores = score(truth[1:].assign(score=1.0), truth)
    np.testing.assert_allclose(scores["map"].replicates, [1, 0.5, 0.5, 0.5, 0.5, 0.5])
    assert [np.isnan(each.deviation) for key, each in scores.items() if "ap_" in key] == [0, 1]


@given(seeds)
@settings(max_examples=15)
def test_the_best_threshold_has_the_highest_f1(seed):
    detections, truth = scene(seed)
    hits = match_detections(detections, truth)

    def f1(threshold):
        kept = hits[detections.score >= threshold]
        return 2 * np.nansum(kept) / (np.isfinite(kept).sum() + (~truth.ignored).sum())

    assert f1(best_threshold(detections, truth)) == max(map(f1, set(detections.score)))


@pytest.mark.parametrize(
    ("found", "wanted", "expected"),
    [
        (0, 0, {"map": np.nan, "tp": 0, "fp": 0, "fn": 0}),
        (1, 0, {"map": np.nan, "tp": 0, "fp": 1, "fn": 0}),
        (0, 1, {"map": 0, "ap_person": 0, "tp": 0, "fp": 0, "fn": 1}),
    ],
)
def test_empty_and_half_empty_tables(found, wanted, expected):
    tables = table([(0, 0, 0, 0.9)] * found, "score"), table([(0, 0, 0, False)] * wanted, "ignored")
    np.testing.assert_equal(values(*tables), expected)
    np.testing.assert_equal(mean_average_precision(*tables, "trapezoid"), expected["map"])
    assert best_threshold(*tables) == 0.5


def test_both_rules_give_the_published_video_map(shared):
    ours, theirs = (
        pd.read_csv(shared / f"expected/video-map/{name}.csv.gz")
        for name in ("detections", "truth")
    )

    def tube_iou(a, b):
        both = a.frame[a.frame.isin(b.frame)]
        boxes = (
            t.loc[t.frame.isin(both), XYXY].to_numpy() + np.array([0, 0, 1, 1]) for t in (a, b)
        )
        return box_iou(*boxes).trace() / (len(a) + len(b) - len(both))

    tubes = []
    true_tubes = dict(list(theirs.groupby(["video", "label", "tube"])))
    for (video, label, _), tube in ours.groupby(["video", "label", "tube"]):
        rivals = [(tube_iou(tube, t), k) for k, t in true_tubes.items() if k[:2] == (video, label)]
        tubes.append((label, tube.score.iloc[0], *max(rivals, default=(0, None))))
    tubes = pd.DataFrame(tubes, columns=["label", "score", "iou", "claim"])
    tubes = tubes.sort_values("score", ascending=False)
    tubes["hit"] = (tubes.iou >= 0.7) & ~tubes.claim.where(tubes.iou >= 0.7).duplicated()
    for rule, published in {"voc": 0.7370, "trapezoid": 0.7167}.items():
        aps = [
            average_precision(own.hit, own.score, sum(k[1] == label for k in true_tubes), rule=rule)
            for label, own in tubes.groupby("label")
        ]
        assert np.mean(aps) == pytest.approx(published, abs=1e-4)


def test_unlabelled_videos_change_no_deviation_and_an_empty_one_is_a_count_of_zero():
    detections, truth = scene(0)
    more = pd.DataFrame({"video": [2, 3], "unit": [6, 7], "is_labelled": False})
    frames = pd.concat([FRAMES.assign(is_labelled=True), more], ignore_index=True)
    alone, among = (score(detections, truth, frames=each) for each in (FRAMES, frames))
    for name, estimate in alone.items():
        assert among[name].deviation == pytest.approx(estimate.deviation), name

    empty = score(detections, truth, frames=frames.assign(is_labelled=True))
    assert empty["map"].deviation == pytest.approx(alone["map"].deviation)
    is_false = (match_detections(detections, truth) == 0) & (detections["score"] >= 0.5)
    counts = np.bincount(detections["time"] // 2, is_false, 8)
    assert empty["fp"].deviation == pytest.approx(8 * counts.std(ddof=1) / 8**0.5)
