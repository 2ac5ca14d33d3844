import math

import pytest
from detectors import detections

from vidoubt.camera.policies import Policy

# Sure, confident but doubtful, weak but doubtful, surely nothing, and exactly at two thresholds.
FRAME = detections(scores=[0.9, 0.5, 0.2, 0.02, 0.3, 0.1], entropy=[0.2, 2, 1.6, 0.2, 1.8, 1.4])


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("none", []),
        ("floor", []),
        ("confidence", [0, 1, 4]),
        ("false_positive", [0, 4]),
        ("false_negative", [0, 1, 2, 4]),
        ("hybrid", [0, 2, 4]),
    ],
)
def test_what_each_policy_keeps(name, kept):
    policy = Policy(name=name, classes=3)
    assert policy(FRAME).nonzero()[0].tolist() == kept
    assert policy(detections(scores=[])).shape == (0,)


def test_thresholds_of_one_give_the_confidence_policy():
    doubtful = detections(scores=[0.9, 0.5, 0.2], entropy=[0.1, 1, 1])
    kept = Policy(name="hybrid", classes=3, th_low=1, th_high=1)(doubtful)
    assert kept.tolist() == [True, True, False]


def test_a_lone_detection_is_judged_on_the_scale_of_the_classes():
    lone, pair = (detections(scores=[0.9] * n, entropy=[0.3] * n) for n in (1, 2))
    assert Policy(name="hybrid", classes=3)(lone).all()
    assert not Policy(name="hybrid", classes=3)(pair).any()
    by_classes = Policy(name="hybrid", classes=3, scale="classes")
    assert by_classes.uncertainty(pair) == pytest.approx([0.3 / math.log(3)] * 2)


def test_certain_detections_are_kept():
    assert Policy(name="hybrid", classes=3)(detections(scores=[1, 1], entropy=[0, 0])).all()


def test_a_dropped_box_does_not_come_back_as_its_runner_up_class():
    torn = detections([[0, 0, 9, 9]] * 2, scores=[0.5, 0.2], entropy=[1, 1])
    assert not Policy(name="hybrid", classes=3)(torn).any()
