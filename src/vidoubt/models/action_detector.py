"""The action detector: the detector's LightningModule, with a window of frames for each sample."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import torch
from torch import Tensor

from vidoubt.boxes.merging import NMS
from vidoubt.data.footage.flow import IMAGES
from vidoubt.models.act import ACT
from vidoubt.models.detector import Detector
from vidoubt.models.placement import ACT_PLACEMENTS
from vidoubt.models.ssd import SSD, Maps

KeyFrames = Annotated[Tensor, "batch key_frame row col image*rgb"]


class ActionDetector(Detector):
    """ACT: an SSD whose anchors are tubelets over a window of frames.

    Its inputs are uint8, (batch, frame, row, col, channel), and `forward` gives the detections in
    the last frame. `ActionObserver` gives whole tubelets, with their uncertainty.

    Args:
        frames: The length of a window.
        aggregator: What joins the frames' features: conv, mean or lstm.
        stream: rgb, with 3 channels, or flow, with 15.
        train_dropout: Where dropout acts in training: none, spatial, temporal or all.
        spatial_share: The share of each batch that gets spatial dropout. The host runs without
            it, and a network that has only ever seen its noise does badly on clean features.
        knows_stored_flow: Whether it is trained on the dataset's own flow images.
        detector: The arguments of `Detector`.

    >>> model = ActionDetector(classes=["run"], backbone="resnet10t", top_down=8, frames=2).eval()
    >>> len(model(torch.zeros(1, 2, 64, 96, 3, dtype=torch.uint8)))
    1
    """

    KIND = "an action detector"
    PLACEMENTS = ACT_PLACEMENTS
    SUPPRESSION = NMS(nms_iou=0.3)
    MATCHING = "act"

    def __init__(
        self,
        *,
        frames: int = 6,
        aggregator: str = "conv",
        stream: str = "rgb",
        anchor_sizes: Sequence[float] = (30, 60, 111, 162, 213, 264, 315),
        train_dropout: str = "all",
        spatial_share: float = 0.5,
        knows_stored_flow: bool = False,
        **detector: Any,
    ) -> None:
        super().__init__(anchor_sizes=anchor_sizes, train_dropout=train_dropout, **detector)
        self.stream = stream

    def build_network(self, **settings: Any) -> SSD:
        return ACT(aggregator=self.hparams["aggregator"], frames=self.hparams["frames"], **settings)

    def _images_per_input(self) -> int:
        return IMAGES[self.hparams["stream"]]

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
