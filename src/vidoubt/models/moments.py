"""Dropout's uncertainty with no trials.

The heads' covariance under dropout is known exactly. It is carried through the softmax and the box
decoding to first order.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax
from torch import Tensor

from vidoubt.boxes.merging import TO_CENTRE_AND_SIZE, Spread, entropy
from vidoubt.models.anchors import decode, slopes
from vidoubt.models.sampling import HeadTrials
from vidoubt.models.ssd import SSD
from vidoubt.models.stream import Pass

_TO_CORNERS = np.linalg.inv(TO_CENTRE_AND_SIZE)


class Moments:
    """For one network, or for several whose scores are averaged and whose first gives the boxes."""

    def __init__(self, networks: Sequence[SSD]) -> None:
        self._heads = list(map(HeadTrials, networks))
        self._offsets = networks[0].offsets

    def __call__(self, passes: Sequence[Pass], anchors: Tensor, size: Sequence[int]) -> Spread:
        chosen, rows = anchors.unique(return_inverse=True)
        covariances = [
            heads.covariance(each.maps, chosen)[rows].cpu().numpy()
            for heads, each in zip(self._heads, passes, strict=True)
        ]
        box, label = np.s_[: self._offsets], np.s_[self._offsets :]
        logits = [each.outputs[anchors, label].cpu().numpy() for each in passes]
        information = _information(
            np.array(logits, float), np.array(covariances)[..., label, label]
        )
        boxes = decode(passes[0].outputs[anchors, box], places := passes[0].anchors[anchors])
        steps = slopes(boxes, places).cpu().numpy()
        corners = boxes.cpu().numpy().reshape(steps.shape)
        return Spread(information, _variance(corners, steps, covariances[0][:, box, box], size))


def _information(logits: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Half of each probability's variance over its mean, summed. Axes: stream, anchor, class."""
    probs = softmax(logits, axis=2)
    with_mean = (covariance @ probs[..., None])[..., 0]
    of_mean = (with_mean * probs).sum(axis=2, keepdims=True)
    variance = probs**2 * (covariance.diagonal(axis1=2, axis2=3) - 2 * with_mean + of_mean)
    mean = probs.mean(axis=0)
    information = (variance.mean(axis=0) / len(probs) / mean.clip(1e-300)).sum(axis=1) / 2
    return information.clip(0, entropy(mean))


def _variance(
    corners: np.ndarray, steps: np.ndarray, covariance: np.ndarray, size: Sequence[int]
) -> np.ndarray:
    """Of the centre and size. An edge beyond the frame is cut off, and so does not move."""
    frames = corners.shape[1]
    by_frame = np.einsum("afifj->afij", covariance.reshape(-1, frames, 4, frames, 4))
    is_free = (corners > 0) & (corners < [size[1], size[0]] * 2)
    jacobian = (steps[..., None] * _TO_CORNERS * is_free[..., None, :]) @ TO_CENTRE_AND_SIZE
    return (jacobian * (by_frame @ jacobian)).sum(axis=2).clip(0)
