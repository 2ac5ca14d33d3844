import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import batched_nms

from vidoubt.boxes.kernels import greedy_nms
from vidoubt.boxes.merging import NMS, DetectionSamples, merge_by_anchor, merge_by_cluster


@given(st.integers(0, 10**6), st.integers(0, 60), st.floats(0.1, 0.9), st.integers(1, 60))
def test_nms_is_torchvisions(seed, count, max_iou, most):
    rng = np.random.default_rng(seed)
    near = rng.uniform(0, 20, (count, 2))
    boxes = np.hstack([near, near + rng.uniform(1, 30, (count, 2))])
    scores, labels = rng.random(count), rng.integers(3, size=count)
    expected = batched_nms(*map(torch.tensor, (boxes, scores, labels)), max_iou)[:most]
    assert greedy_nms(boxes, scores, labels, max_iou, most).tolist() == expected.tolist()


def samples(probs, boxes):
    return DetectionSamples(np.array(probs, np.float32), np.array(boxes, np.float32))


def test_an_anchor_has_the_entropy_of_its_mean_softmax_and_the_variance_of_equation_2():
    two = samples([[[0, 1, 0]], [[1, 0, 0]]], [[[0, 0, 10, 10]], [[2, 0, 16, 10]]])
    merged = merge_by_anchor(two, NMS())
    assert (merged.labels.tolist(), merged.scores.tolist()) == ([0], [0.5])
    assert merged.entropy == pytest.approx([math.log(2)])
    assert merged.boxes.tolist() == [[1, 0, 13, 10]]
    assert merged.variance.tolist() == [[4, 0, 4, 0]]


def test_information_is_the_entropy_of_disagreement_alone():
    box = [[[0, 0, 9, 9]]] * 2
    torn, unsure = samples([[[0, 1, 0]], [[0, 0, 1]]], box), samples([[[0, 0.5, 0.5]]] * 2, box)
    assert merge_by_anchor(torn, NMS()).information == pytest.approx([math.log(2)] * 2)
    assert merge_by_anchor(unsure, NMS()).information == pytest.approx([0, 0])
    leaning = samples([[[0, 1]], [[0.5, 0.5]]], box)
    expected = -0.25 * math.log(0.25) - 0.75 * math.log(0.75) - math.log(2) / 2
    assert merge_by_cluster(leaning, NMS(), 0.9).information == pytest.approx([expected])


def test_clusters_join_whichever_anchor_won_each_trial_and_drop_lone_boxes():
    here, beside, far = [0, 0, 40, 40], [0, 0, 42, 40], [90, 90, 99, 99]
    probs = [[[0.1, 0.9], [0.5, 0.5], [0.2, 0.8]], [[0.6, 0.4], [0.3, 0.7], [1, 0]]]
    merged = merge_by_cluster(samples(probs, [[here, beside, far]] * 2), NMS(), 0.9)
    assert merged.scores == pytest.approx([0.8])
    assert merged.boxes.tolist() == [[0, 0, 41, 40]]
    assert merged.variance.tolist() == [[0.25, 0, 1, 0]]


def test_clusters_keep_classes_apart():
    merged = merge_by_cluster(samples([[[0, 0.6, 0.4]]] * 2, [[[0, 0, 9, 9]]] * 2), NMS(), 0.9)
    assert merged.labels.tolist() == [0, 1]


def test_boxes_outside_the_frame_or_under_the_floor_are_dropped():
    one = samples([[[0.1, 0.9], [0.995, 0.005]]], [[[9, 0, 9, 5], [0, 0, 5, 5]]])
    assert len(merge_by_anchor(one, NMS())) == 0
