"""From the trials of many anchors to a frame's detections."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from vidoubt.boxes.detections import Detections
from vidoubt.boxes.greedy import cluster, support, suppress

TO_CENTRE_AND_SIZE = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])


class DetectionSamples(NamedTuple):
    probs: Annotated[NDArray[np.float32], "trial anchor background_then_classes"]
    boxes: Annotated[NDArray[np.float32], "trial anchor frame*xyxy"]

    def latest(self) -> DetectionSamples:
        """Of tubelets, the boxes in their last frame. Only such are merged."""
        return DetectionSamples(self.probs, self.boxes[..., -4:])


class Spread(NamedTuple):
    information: Annotated[NDArray[np.float64], "anchor"]
    variance: Annotated[NDArray[np.float64], "anchor frame xywh"]


class NMS(NamedTuple):
    score_floor: float = 0.01
    nms_iou: float = 0.6
    most: int = 200


def merge_by_anchor(trials: DetectionSamples, suppression: NMS) -> Detections:
    """Average each anchor's trials, then suppress."""

    def spread(anchors: NDArray[np.intp]) -> Spread:
        return sample_spread(DetectionSamples(*(each[:, anchors] for each in trials)))

    probs, boxes = (each.mean(axis=0, dtype=np.float64) for each in trials)
    return nms(probs, boxes, suppression, spread)


def nms(
    probs: np.ndarray,
    boxes: np.ndarray,
    suppression: NMS,
    spread: Callable[[NDArray[np.intp]], Spread],
) -> Detections:
    """The detections among these anchors. `spread` is asked only about those."""
    probs, boxes = probs.astype(np.float64), boxes.astype(np.float64)
    anchors, labels = _survivors(probs, boxes, suppression)
    return _detections(probs[anchors], boxes[anchors], labels, spread(anchors))


def merge_by_cluster(trials: DetectionSamples, suppression: NMS, min_iou: float) -> Detections:
    """Suppress within each trial, cluster the survivors of all, and suppress the clusters.

    A box that no other trial confirms has no variance to give, and is dropped.
    """
    found = [_survivors(*trial, suppression) for trial in zip(*trials, strict=True)]
    anchors, labels = map(np.concatenate, zip(*found, strict=True))
    trial = np.repeat(np.arange(len(found)), [len(each) for each, _ in found])
    member_probs, member_boxes = (each[trial, anchors].astype(np.float64) for each in trials)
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
    return merged[suppress(merged.boxes, merged.scores, merged.labels, *suppression[1:])]


def supported(found: Detections, candidates: DetectionSamples) -> Detections:
    """With what the `candidates` of the first trial say around each."""
    probs, boxes = (each[0].astype(np.float64, order="C") for each in candidates)
    return replace(found, support=support(found.boxes, found.labels, probs, boxes))


def entropy(probs: Annotated[np.ndarray, "... class"]) -> NDArray[np.float64]:
    return entr(probs, dtype=np.float64).sum(axis=-1)


def sample_spread(trials: DetectionSamples) -> Spread:
    """The variance is that of equation 2."""
    probs, boxes = trials
    information = entropy(probs.mean(axis=0, dtype=np.float64)) - entropy(probs).mean(axis=0)
    corners = boxes.reshape(*boxes.shape[:2], boxes.shape[2] // 4, 4)
    return Spread(information.clip(0), (corners @ TO_CENTRE_AND_SIZE).var(axis=0))


def _survivors(
    probs: np.ndarray, boxes: np.ndarray, suppression: NMS
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Anchors and labels, best first. As in SSD, an anchor may stand for several classes."""
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(axis=1, keepdims=True)
    anchors, labels = np.nonzero((probs[:, 1:] >= suppression.score_floor) & has_area)
    scores = probs[anchors, labels + 1].astype(np.float64)
    kept = suppress(boxes[anchors].astype(np.float64), scores, labels.copy(), *suppression[1:])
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
