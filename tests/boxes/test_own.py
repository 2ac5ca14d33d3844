import numpy as np
import pytest
import torch
from detectors import picture

from vidoubt.boxes.own import OwnObserver
from vidoubt.errors import InputError


class Says:
    classes = ("cat", "dog")

    def __init__(self, *answer):
        self.answer = answer

    def __call__(self, picture):
        return self.answer


def test_boxes_are_clipped_suppressed_and_given_an_entropy():
    boxes = torch.tensor([[-5.0, 0, 20, 20], [0, 0, 20, 19], [80, 50, 200, 60]], requires_grad=True)
    scores = torch.tensor([[0.5, 0], [0.4, 0], [0, 1]], dtype=torch.bfloat16)
    plain, sampled = OwnObserver(Says(boxes, scores))(picture())
    assert plain.boxes.tolist() == [[80, 50, 96, 60], [0, 0, 20, 20]]
    assert plain.labels.tolist() == [1, 0]
    assert sampled.entropy == pytest.approx([0, np.log(2)])
    assert sampled.support[:, 0].tolist() == [1, 2]


def test_trials_give_a_variance_and_nothing_gives_no_detections():
    trials = Says([[[0, 0, 10, 10]], [[2, 0, 12, 10]]], [[[0.9, 0]]] * 2)
    assert OwnObserver(trials)(picture()).sampled.variance.tolist() == [[1, 0, 0, 0]]
    assert len(OwnObserver(Says([], []))(picture()).sampled) == 0


def test_a_detector_with_a_memory_is_restarted():
    detector, calls = Says([], []), []
    OwnObserver(detector).restart()
    detector.restart = lambda: calls.append("restart")
    OwnObserver(detector).restart()
    assert calls == ["restart"]


@pytest.mark.parametrize(
    ("detector", "message"),
    [
        (Says([[0, 0, 9, 9]], [0.9]), r"scores \(N, 2\)"),
        (Says([[0, 0, 9, 9]], [[3, -2]]), "not logits"),
        (Says([[20, 20, 9, 9]], [[1, 0]]), "x1 y1 x2 y2"),
        (Says([], [], []), "a pair"),
        (len, "name its `classes`"),
    ],
)
def test_a_wrong_answer_is_named(detector, message):
    with pytest.raises(InputError, match=message):
        OwnObserver(detector)(picture())
