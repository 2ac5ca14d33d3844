"""Run a trained SSD on an image, for detections with their uncertainty."""

from collections.abc import Callable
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
    with_support,
)
from vidoubt.errors import InputError
from vidoubt.models.anchors import decode_samples, may_score
from vidoubt.models.detector import Detector
from vidoubt.models.placement import check_uncertainty
from vidoubt.models.stream import Pass, Stream, copy_image
from vidoubt.models.uncertainty import Moments, Request, choose_sampler, draw


class Observer:
    """Detects objects in an image, and says how uncertain each detection is.

    Calling it gives an `Observation`: the `plain` detections of one forward pass, and the `sampled`
    ones with their entropy, mutual information and box variance. Samples draw on torch's global
    random generator. The detector is copied, and the observer can be pickled.

    Args:
        detector: A trained SSD.
        uncertainty: `model` for epistemic uncertainty by MC dropout, `moments` for the same without
            samples, `data` for aleatoric uncertainty from learned variances, or `none`.
        dropout: Where to sample it: `backbone`, `spatial`, `all` or `none`.
        trials: The number of samples.
        merge: How samples become detections: by `anchor` or by `cluster`.
        cluster_iou: The IoU at which a box joins a cluster.
        suppression: The score threshold, the IoU of NMS, and the max detections.
        accelerator: As for Lightning's Trainer.
        precision: As for Lightning's Trainer, or `auto` for bfloat16 where the hardware has it.

    >>> import numpy as np
    >>> detector = Detector(classes=["person"], backbone="resnet10t", top_down=8)  # Untrained.
    >>> observe = Observer(detector, trials=8, suppression=NMS(score_floor=1e-4, most=5))
    >>> plain, sampled = observe(np.zeros((64, 96, 3), np.uint8))
    >>> sampled.boxes.shape, sampled.entropy.shape, sampled.variance.shape
    ((5, 4), (5,), (5, 4))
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
        precision: str | int = "auto",
    ) -> None:
        if merge not in ("anchor", "cluster"):
            raise InputError(f"merge must be anchor or cluster, not {merge!r}.")
        if detector.KIND != Detector.KIND:
            raise InputError(f"Observer takes an SSD. For {detector.KIND}, use ActionObserver.")
        check_uncertainty(detector.PLACEMENTS, uncertainty, dropout, detector.hparams)
        self._stream = Stream(detector.network, accelerator=accelerator, precision=precision)
        sites = detector.PLACEMENTS[dropout if uncertainty in ("model", "moments") else "none"]
        self._moments = self._sampler = None
        if sites and uncertainty == "moments":
            self._moments = Moments([self._stream.network])
        elif sites or uncertainty == "data":
            self._sampler = choose_sampler(self._stream, uncertainty, sites)
        self._samples, self._suppression = trials, suppression
        merges: dict[str, Callable[[DetectionSamples, NMS], Detections]] = {
            "anchor": merge_by_anchor,
            "cluster": partial(merge_by_cluster, min_iou=cluster_iou),
        }
        self._merge, self._by_anchor = merges[merge], merge == "anchor"

    @torch.inference_mode()
    def __call__(self, image: RGBImage) -> Observation:
        """Detect in an RGB `image`: any uint8 array or view of shape (rows, columns, 3)."""
        image = copy_image(image)
        self._stream.restart()
        passed, size = self._stream.advance(image), image.shape
        outputs, moments = passed.outputs[None], self._moments
        chosen = may_score(outputs[..., 4:], self._suppression.score_floor).nonzero()[:, 0]
        once = decode_samples(outputs[:, chosen], passed.anchors[chosen], size, frames=1)
        if moments:
            (probs,), (boxes,) = once
            plain = sampled = nms(
                probs, boxes, self._suppression, lambda rows: moments([passed], chosen[rows], size)
            )
        else:
            plain = merge_by_anchor(once, self._suppression)
            sampled = self._sample(passed, plain)
        return Observation(plain, with_support(sampled, once))

    def _sample(self, passed: Pass, plain: Detections) -> Detections:
        if not self._sampler:
            return plain
        threshold = self._suppression.score_floor
        # At max detections, an anchor matters only if it could beat the last one.
        is_full = len(plain) == self._suppression.most
        to_beat = min(plain.scores[-1], 0.5) if is_full and self._by_anchor else threshold
        request = Request(to_beat, self._samples, on_average=self._by_anchor)
        samples, _ = draw([self._sampler], [passed], request, threshold)
        return self._merge(samples, self._suppression)
