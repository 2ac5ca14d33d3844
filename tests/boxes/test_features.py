from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from detectors import detections

from vidoubt.boxes.features import FEATURES, BoxFeatures
from vidoubt.boxes.merging import DetectionSamples, with_support
from vidoubt.camera.policies import Policy
from vidoubt.errors import InputError


def rows(features, boxes, scores):
    found = replace(detections(boxes, scores), support=np.ones((len(scores), 3)))
    return pd.DataFrame(features.update(found), columns=FEATURES)


def test_support_counts_the_candidates_that_overlap():
    boxes = [[0, 0, 10, 10], [0, 0, 10, 5], [0, 0, 10, 2], [50, 50, 60, 60]]
    probs = [[0.1, 0.8, 0.1], [0.5, 0.2, 0.3], [0, 1, 0], [0, 1, 0]]
    candidates = DetectionSamples(np.float32([probs]), np.float32([boxes]))
    assert with_support(detections(boxes[:1]), candidates).support[0] == pytest.approx([2, 1, 0.9])


def test_a_box_knows_only_of_better_rivals():
    big, small = rows(BoxFeatures(), [[0, 0, 20, 20], [0, 0, 10, 10]], [0.8, 0.4]).to_dict(
        "records"
    )
    names = ["rival_iou", "rival_pressure", "inside_rival", "around_rival"]
    assert [big[name] for name in names] == [0] * 4
    assert [small[name] for name in names] == pytest.approx([0.25, 0.2, 0.8, 0.2])


def test_history_follows_a_moving_box_and_starts_anew_after_an_empty_frame():
    features, steps = BoxFeatures(), np.random.default_rng(0).integers(6, size=30)
    for time, x in enumerate([0, *steps.cumsum()]):
        boxes = [[x, 0, x + 20, 20], [0, 90, 9, 99]][:: -1 if time % 2 else 1]
        walker, post = rows(features, boxes, [0.5, 0.5]).to_dict("records")
    for seen, overlaps in ((walker, (20 - steps) / (20 + steps)), (post, [1] * 30)):
        assert seen["last_overlap"] == pytest.approx(overlaps[-1])
        expected = pd.Series([0, *overlaps]).ewm(alpha=0.1).mean().iloc[-1]
        assert seen["mean_overlap"] == pytest.approx(expected)
    assert rows(features, [], []).shape == (0, len(FEATURES))
    assert rows(features, [[0, 90, 9, 99]], [0.9])["mean_overlap"][0] == 0


def test_the_learned_policy_asks_more_of_a_large_box():
    found = detections([[0, 0, 16, 16], [0, 0, 64, 64], [0, 0, 64, 64]])
    policy = Policy(name="learned", classes=2, th_worth=0.2, thrift=1)
    assert policy(replace(found, quality=np.array([0.1, 0.7, 0.9]))).tolist() == [True, False, True]
    with pytest.raises(InputError, match="WithQuality"):
        policy(found)
