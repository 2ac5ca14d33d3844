"""Merge the MC dropout samples of a detector's anchors into one frame's detections."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from vidoubt.bounds import Count, Fraction, OpenFraction
from vidoubt.boxes.detections import Detections
from vidoubt.boxes.kernels import cluster, greedy_nms, vote

TO_CENTRE_AND_SIZE = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])


class DetectionSamples(NamedTuple):
    """Softmax and box, or tubelet, of each anchor in each sample. One pass is one sample."""

    probs: Annotated[NDArray[np.float32], "sample anchor background_then_classes"]
    boxes: Annotated[NDArray[np.float32], "sample anchor frame*xyxy"]

    def latest(self) -> DetectionSamples:
        """Reduce tubelets to their boxes in the last frame, which can then be merged."""
        return DetectionSamples(self.probs, self.boxes[..., -4:])


class Spread(NamedTuple):
    """How an anchor's samples differ: their mutual information and box variance."""

    information: Annotated[NDArray[np.float64], "anchor"]
    variance: Annotated[NDArray[np.float64], "anchor frame xywh"]


class NMS(NamedTuple):
    """The settings of non-maximum suppression.

    Attributes:
        score_floor: The score threshold, below which a candidate is dropped.
        nms_iou: A box is dropped if it overlaps a better one of its class by more than this.
        most: The maximum number of detections in a frame.
    """

    score_floor: OpenFraction = 0.01
    nms_iou: Fraction = 0.6
    most: Count = 200


def merge_by_anchor(samples: DetectionSamples, suppression: NMS) -> Detections:
    """Average each anchor's samples, then run NMS."""

    def spread(anchors: NDArray[np.intp]) -> Spread:
        return sample_spread(DetectionSamples(*(each[:, anchors] for each in samples)))

    probs, boxes = (each.mean(axis=0, dtype=np.float64) for each in samples)
    return nms(probs, boxes, suppression, spread)


def nms(
    probs: np.ndarray,
    boxes: np.ndarray,
    suppression: NMS,
    spread: Callable[[NDArray[np.intp]], Spread],
) -> Detections:
    """Run NMS on the anchors' `probs` (anchor, 1 + classes) and `boxes` (anchor, 4).

    `spread` is called with the anchors that stay, so that uncertainty is computed only for those.
    """
    probs, boxes = probs.astype(np.float64), boxes.astype(np.float64)
    anchors, labels = _survivors(probs, boxes, suppression)
    return _detections(probs[anchors], boxes[anchors], labels, spread(anchors))


def merge_by_cluster(samples: DetectionSamples, suppression: NMS, min_iou: float) -> Detections:
    """Run NMS within each sample, cluster the boxes of all samples, and run NMS on the clusters.

    A box that no other sample confirms has no variance, and is dropped.
    """
    found = [_survivors(*sample, suppression) for sample in zip(*samples, strict=True)]
    anchors, labels = map(np.concatenate, zip(*found, strict=True))
    sample = np.repeat(np.arange(len(found)), [len(each) for each, _ in found])
    member_probs, member_boxes = (each[sample, anchors].astype(np.float64) for each in samples)
    clusters = cluster(member_boxes, labels, min_iou)
    _, first, sizes = np.unique(clusters, return_index=True, return_counts=True)

    def mean(values: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(sizes), values.shape[1]))
        np.add.at(sums, clusters, values)
        return sums / sizes[:, None]

    probs, boxes, labels = mean(member_probs), mean(member_boxes), labels[first]
    variance = mean(((member_boxes - boxes[clusters]) @ TO_CENTRE_AND_SIZE) ** 2)
    information = (entropy(probs) - mean(entropy(member_probs)[:, None])[:, 0]).clip(0)
    merged = _detections(probs, boxes, labels, Spread(information, variance[:, None]))
    merged = merged[sizes >= min(2, len(found))]
    return merged[greedy_nms(merged.boxes, merged.scores, merged.labels, *suppression[1:])]


def with_support(found: Detections, candidates: DetectionSamples) -> Detections:
    """Fill in the detections' `support`, from the first sample of the candidates before NMS."""
    support = vote(found.boxes, found.labels, candidates.probs[0], candidates.boxes[0])
    return replace(found, support=support)


def entropy(probs: Annotated[np.ndarray, "... class"]) -> NDArray[np.float64]:
    return entr(probs, dtype=np.float64).sum(axis=-1)


def sample_spread(samples: DetectionSamples) -> Spread:
    """Compute each anchor's mutual information, and its box variance by the paper's equation 2."""
    probs, boxes = samples
    information = entropy(probs.mean(axis=0, dtype=np.float64)) - entropy(probs).mean(axis=0)
    corners = boxes.reshape(*boxes.shape[:2], boxes.shape[2] // 4, 4)
    return Spread(information.clip(0), (corners @ TO_CENTRE_AND_SIZE).var(axis=0))


def _survivors(
    probs: np.ndarray, boxes: np.ndarray, suppression: NMS
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Give the anchors and labels that NMS keeps. As in SSD, an anchor may have several labels."""
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(axis=1, keepdims=True)
    anchors, labels = np.nonzero((probs[:, 1:] >= suppression.score_floor) & has_area)
    kept = greedy_nms(boxes[anchors], probs[anchors, labels + 1], labels, *suppression[1:])
    return anchors[kept], labels[kept]


def _detections(
    probs: np.ndarray, boxes: np.ndarray, labels: np.ndarray, spread: Spread
) -> Detections:
    return Detections(
        boxes=boxes,
        labels=labels,
        scores=probs[np.arange(len(labels)), labels + 1],
        entropy=entropy(probs),
        information=spread.information,
        variance=spread.variance[:, -1],
    )
