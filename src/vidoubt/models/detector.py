"""The SSD as a LightningModule: its loss, its validation and its optimiser."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from vidoubt.arrays import XYXY
from vidoubt.boxes.detections import Detections, detection_table
from vidoubt.boxes.merging import NMS, merge_by_anchor
from vidoubt.models.adamw import ChannelsLastAdamW
from vidoubt.models.anchors import Corners, candidates
from vidoubt.models.backbones import Backbone, Frames
from vidoubt.models.base import StoredModel
from vidoubt.models.dropout import dropout_at
from vidoubt.models.multibox import IGNORED, PADDING, match, multibox_loss
from vidoubt.models.placement import DETECTOR_PLACEMENTS
from vidoubt.models.ssd import SSD, Maps
from vidoubt.scores.detection import (
    Matching,
    best_threshold,
    match_detections,
    mean_average_precision,
)

Batch = tuple[Frames, Annotated[Corners, "batch box"], Annotated[Tensor, "batch box"]]

_CHANNELS_AT_FULL_RATE = 96


class Detector(StoredModel):
    """`anchor_sizes` are pixels. `trained_on` holds the training frames' fingerprints.

    `threshold` is the score with the best F1 on the validation frames.
    """

    KIND = "a detector"
    PLACEMENTS = DETECTOR_PLACEMENTS
    SUPPRESSION = NMS()
    MATCHING: Matching = "voc"

    threshold: Tensor

    def __init__(
        self,
        *,
        classes: Sequence[str],
        backbone: Mapping[str, Any],
        top_down: int | None,
        anchor_sizes: Sequence[float],
        anchor_ratios: Sequence[float],
        match_iou: float,
        negatives_per_positive: int,
        learn_variance: bool,
        train_dropout: str,
        dropout_rate: float,
        dropout_channels: bool,
        learning_rate: float,
        backbone_rate: float,
        weight_decay: float,
        trained_on: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.classes, self.train_dropout = classes, train_dropout
        self.network = self._build(
            backbone=backbone,
            classes=len(classes),
            anchor_sizes=anchor_sizes,
            anchor_ratios=anchor_ratios,
            top_down=top_down,
            learn_variance=learn_variance,
            dropout_rate=dropout_rate,
            dropout_channels=dropout_channels,
        )
        self.network.to(memory_format=torch.channels_last).train()
        self.register_buffer("threshold", torch.tensor(0.5))
        self._validated: list[tuple[Detections, pd.DataFrame]] = []

    def training_step(self, batch: Batch) -> Tensor:
        frames, boxes, labels = batch
        sites = self.PLACEMENTS[self.train_dropout]
        with (
            dropout_at(self.network, sites - {"spatial"}),
            dropout_at(self.network, sites & {"spatial"}, self._spared(frames)),
        ):
            maps = self._maps(frames)
            outputs = self.network.outputs(maps)
        anchors = self.network.anchors(maps, frames.shape[-3:-1])
        losses = multibox_loss(
            outputs,
            self.network.log_variances(maps),
            anchors,
            match(anchors, boxes, labels, self.hparams["match_iou"]),
            self.hparams["negatives_per_positive"],
        )
        self.log_dict(losses, on_step=False, on_epoch=True, batch_size=len(frames))
        return losses["box_loss"] + losses["label_loss"]

    def validation_step(self, batch: Batch) -> None:
        """One sample at a time, since videos differ in size. Its last frame is scored."""
        frames, (boxes,), (labels,) = batch
        network, maps, size = self.network, self._maps(frames), frames.shape[-3:-1]
        outputs, anchors = network.outputs(maps), network.anchors(maps, size)
        trials = candidates(outputs, anchors, size, self.SUPPRESSION.score_floor, network.frames)
        truth = pd.DataFrame(boxes[:, -4:].cpu().numpy().astype(np.float64), columns=XYXY)
        truth = truth.assign(time=len(self._validated), label=labels.cpu().numpy())
        self._validated.append((merge_by_anchor(trials.latest(), self.SUPPRESSION), truth))

    def on_validation_epoch_end(self) -> None:
        found, truths = zip(*self._validated, strict=True)
        self._validated.clear()
        detections, truth = detection_table(found), pd.concat(truths)
        # An ignored box has lost its class, so it excuses a detection of any.
        excuses = truth[truth["label"] == IGNORED]
        truth = pd.concat(
            [
                truth[~truth["label"].isin([IGNORED, PADDING])].assign(ignored=False),
                *(excuses.assign(label=label, ignored=True) for label in range(len(self.classes))),
            ],
            ignore_index=True,
        )
        detections["hit"] = match_detections(detections, truth, matching=self.MATCHING)
        self.threshold.fill_(best_threshold(detections, truth))
        self.log("map", mean_average_precision(detections, truth, "trapezoid"))

    def configure_optimizers(self) -> OptimizerLRScheduler:
        network, rate = self.network, self.hparams["learning_rate"]
        shares = dict.fromkeys(network.parameters(), 1.0)
        shares |= dict.fromkeys(network.backbone.parameters(), self.hparams["backbone_rate"])
        # An Adam step moves a head's output by the sum of its inputs, and no norm follows. A
        # backbone's own maps are both wider and several times as strong as the top-down ones.
        full = _CHANNELS_AT_FULL_RATE * (1 if self.hparams["top_down"] else 1 / 4)
        for head in (*network.heads, *(network.variance_heads or [])):
            weight = head.get_parameter("weight")
            shares[weight] = min(full / weight.shape[1], 1)
        groups = [
            {
                "params": [p for p in shares if shares[p] == share and p.requires_grad],
                "lr": rate * share,
            }
            for share in sorted(set(shares.values()))
        ]
        decay = self.hparams["weight_decay"]
        is_fused = self.device.type == "cpu"
        return self.scheduled(ChannelsLastAdamW(groups, weight_decay=decay, fused=is_fused))

    def configure_gradient_clipping(self, *_: Any, **__: Any) -> None:
        """Lightning refuses a fused optimiser for fear of scaled gradients; a CPU's never are."""
        clip_grad_norm_(self.parameters(), self.trainer.gradient_clip_val or torch.inf)

    def _build(self, *, backbone: Mapping[str, Any], **settings: Any) -> SSD:
        return SSD(backbone=Backbone(**backbone), **settings)

    def _spared(self, frames: Frames) -> Tensor | None:
        """Those of the CNN's inputs that train without spatial dropout."""
        return None

    def _maps(self, frames: Frames) -> Maps:
        return self.network.features(frames)
