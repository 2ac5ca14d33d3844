"""ACT as a LightningModule: the SSD's, with a window of frames for each sample."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import torch
from torch import Tensor

from vidoubt.boxes.merging import NMS
from vidoubt.data.footage.flow import IMAGES
from vidoubt.models.act import ACT
from vidoubt.models.backbones import Backbone
from vidoubt.models.detector import Detector
from vidoubt.models.placement import ACT_PLACEMENTS
from vidoubt.models.ssd import SSD, Maps

KeyFrames = Annotated[Tensor, "batch key_frame row col image*rgb"]


class ActionDetector(Detector):
    """One `stream`, `rgb` or `flow`, over windows of `frames`. The rest is as for `Detector`.

    Spatial dropout trains on `spatial_share` of each batch. The host runs without it, and a network
    that has only ever seen its noise does badly on clean features.
    """

    KIND = "an action detector"
    PLACEMENTS = ACT_PLACEMENTS
    SUPPRESSION = NMS(nms_iou=0.3)
    MATCHING = "act"

    def __init__(
        self,
        *,
        frames: int,
        aggregator: str,
        stream: str,
        spatial_share: float,
        knows_stored_flow: bool = False,
        **detector: Any,
    ) -> None:
        super().__init__(**detector)
        self.stream = stream

    def _build(self, *, backbone: Mapping[str, Any], **settings: Any) -> SSD:
        return ACT(
            backbone=Backbone(**backbone, images=IMAGES[self.hparams["stream"]]),
            aggregator=self.hparams["aggregator"],
            frames=self.hparams["frames"],
            **settings,
        )

    def _spared(self, frames: KeyFrames) -> Tensor:
        count, keys = frames.shape[:2]
        noisy = math.ceil(self.hparams["spatial_share"] * count)
        return torch.arange(keys * count, device=self.device).view(keys, count)[:, noisy:].flatten()

    def _maps(self, frames: KeyFrames) -> Maps:
        """With fewer key frames than the window has, each stands in for its share of them."""
        count, keys, span = *frames.shape[:2], self.network.frames
        levels = [each.split(count) for each in super()._maps(frames.transpose(0, 1).flatten(0, 1))]
        return self.network.aggregate(
            [[level[at * keys // span] for level in levels] for at in range(span)]
        )
