"""A trained detector at work: a picture in, detections with their uncertainty out."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from vidoubt.arrays import Picture
from vidoubt.boxes.detections import Detections, Sight
from vidoubt.boxes.merging import Suppression, Trials, merge_by_anchor, merge_by_cluster
from vidoubt.models.backbones import FeatureMap, Frames
from vidoubt.models.decoding import candidates
from vidoubt.models.detector import Detector
from vidoubt.models.dropout import dropout_at
from vidoubt.models.folding import folded
from vidoubt.models.hardware import DTYPES, pick_device, pick_precision
from vidoubt.models.placement import DETECTOR_PLACEMENTS, check_uncertainty
from vidoubt.models.sampling import HeadSampler, Reach, sample_variances
from vidoubt.models.ssd import Outputs

_PIXELS_AT_ONCE = {"cpu": 2**17, "cuda": 2**22, "mps": 2**19}


class Observer:
    """`uncertainty` is `model` (dropout), `data` (learned variances) or `none` (one pass).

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
        suppression: Suppression = Suppression(),
        accelerator: str = "auto",
        precision: str = "auto",
    ) -> None:
        check_uncertainty(uncertainty, dropout, detector.hparams)
        self._device = pick_device(accelerator)
        self._dtype = DTYPES[pick_precision(precision, self._device)]
        self._network = folded(detector.network).to(self._device)
        for layer in self._network.modules():
            if isinstance(layer, nn.Conv2d):
                layer.to(self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._heads = HeadSampler(self._network)
        self._sites = DETECTOR_PLACEMENTS[dropout if uncertainty == "model" else "none"]
        self._is_sampled = uncertainty == "data" or bool(self._sites)
        self._trials, self._suppression = trials, suppression
        merges: dict[str, Callable[[Trials, Suppression], Detections]] = {
            "anchor": merge_by_anchor,
            "cluster": partial(merge_by_cluster, min_iou=cluster_iou),
        }
        self._merge, self._by_anchor = merges[merge], merge == "anchor"
        self._anchors: dict[tuple[int, ...], Tensor] = {}

    @torch.inference_mode()
    def __call__(self, picture: Picture) -> Sight:
        frames = torch.tensor(picture, device=self._device)[None]
        maps, outputs = self._pass(frames)
        if picture.shape not in self._anchors:
            self._anchors[picture.shape] = self._network.anchors(maps, frames)
        anchors, floor = self._anchors[picture.shape], self._suppression.score_floor
        once = candidates(outputs, anchors, picture.shape, floor)
        plain = merge_by_anchor(once, self._suppression)
        if not self._is_sampled:
            return Sight(plain, plain)
        # In a full list, an anchor has the last detection to beat.
        is_full = len(plain) == self._suppression.most
        to_beat = min(plain.scores[-1], 0.5) if is_full and self._by_anchor else floor
        reach = Reach(to_beat, self._trials, on_average=self._by_anchor)
        samples, chosen = self._sample(frames, maps, outputs[0], reach)
        trials = candidates(samples, anchors[chosen], picture.shape, floor)
        return Sight(plain, self._merge(trials, self._suppression))

    def _sample(
        self, frames: Frames, maps: Sequence[FeatureMap], outputs: Outputs, reach: Reach
    ) -> tuple[Outputs, Tensor | slice]:
        if not self._sites:
            log_variances = self._network.log_variances(maps)
            assert log_variances is not None
            return sample_variances(outputs, log_variances[0], reach)
        if self._sites == {"backbone"}:
            return self._heads(maps, outputs, reach)
        batch = max(_PIXELS_AT_ONCE[self._device.type] // frames[..., 0].numel(), 1)
        copies = frames.expand(self._trials, -1, -1, -1)
        with dropout_at(self._network, self._sites):
            return torch.cat([self._pass(each)[1] for each in copies.split(batch)]), slice(None)

    def _pass(self, frames: Frames) -> tuple[list[FeatureMap], Outputs]:
        with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
            maps = [each.to(self._dtype) for each in self._network.features(frames)]
            return maps, self._network.outputs(maps)
