"""A trained detector at work: a picture in, detections with their uncertainty out."""

from collections.abc import Callable, Sequence
from functools import partial

import torch

from vidoubt.arrays import RGBImage
from vidoubt.boxes.detections import Detections, Observation
from vidoubt.boxes.merging import (
    NMS,
    DetectionSamples,
    merge_by_anchor,
    merge_by_cluster,
    nms,
    supported,
)
from vidoubt.errors import InputError
from vidoubt.models.decoding import candidates, decoded, reaching
from vidoubt.models.detector import Detector
from vidoubt.models.moments import Moments
from vidoubt.models.placement import check_uncertainty
from vidoubt.models.sampling import Reach, open_sampler
from vidoubt.models.stream import Pass, Stream


class Observer:
    """`uncertainty` is `model` (dropout trials), `moments` (the same without trials), `data`
    (learned variances) or `none`.

    Trials are merged by `anchor` or by `cluster`. They draw on torch's global random generator.
    """

    def __init__(
        self,
        detector: Detector,
        *,
        uncertainty: str = "model",
        dropout: str = "backbone",
        trials: int = 40,
        merge: str = "anchor",
        cluster_iou: float = 0.9,
        suppression: NMS = NMS(),
        accelerator: str = "auto",
        precision: str = "auto",
    ) -> None:
        if detector.KIND != Detector.KIND:
            raise InputError(f"Observer takes an SSD. For {detector.KIND}, use ActionObserver.")
        check_uncertainty(detector.PLACEMENTS, uncertainty, dropout, detector.hparams)
        self._stream = Stream(detector.network, accelerator=accelerator, precision=precision)
        sites = detector.PLACEMENTS[dropout if uncertainty in ("model", "moments") else "none"]
        self._moments = self._sampler = None
        if sites and uncertainty == "moments":
            self._moments = Moments([self._stream.network])
        elif sites or uncertainty == "data":
            self._sampler = open_sampler(self._stream, uncertainty, sites)
        self._trials, self._suppression = trials, suppression
        merges: dict[str, Callable[[DetectionSamples, NMS], Detections]] = {
            "anchor": merge_by_anchor,
            "cluster": partial(merge_by_cluster, min_iou=cluster_iou),
        }
        self._merge, self._by_anchor = merges[merge], merge == "anchor"

    @torch.inference_mode()
    def __call__(self, picture: RGBImage) -> Observation:
        self._stream.restart()
        passed, size = self._stream.advance(picture), picture.shape
        outputs, moments = passed.outputs[None], self._moments
        near = reaching(outputs[..., 4:], self._suppression.score_floor).nonzero()[:, 0]
        once = decoded(outputs[:, near], passed.anchors[near], size, frames=1)
        if moments:
            (probs,), (boxes,) = once
            plain = sampled = nms(
                probs, boxes, self._suppression, lambda rows: moments([passed], near[rows], size)
            )
        else:
            plain = merge_by_anchor(once, self._suppression)
            sampled = self._sample(passed, plain, size)
        return Observation(plain, supported(sampled, once))

    def _sample(self, passed: Pass, plain: Detections, size: Sequence[int]) -> Detections:
        if not self._sampler:
            return plain
        floor = self._suppression.score_floor
        # In a full list, an anchor has the last detection to beat.
        is_full = len(plain) == self._suppression.most
        to_beat = min(plain.scores[-1], 0.5) if is_full and self._by_anchor else floor
        draws = self._sampler(passed, Reach(to_beat, self._trials, on_average=self._by_anchor))
        chosen = draws.is_near.nonzero()[:, 0]
        trials = candidates(draws.at(chosen), passed.anchors[chosen], size, floor)
        return self._merge(trials, self._suppression)
