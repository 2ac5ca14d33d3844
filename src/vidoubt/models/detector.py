"""The detector: a LightningModule that trains, validates and runs the SSD."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import product
from typing import Annotated, Any

import pandas as pd
import torch
from torch import Tensor, nn
from torch.optim import AdamW

from vidoubt.arrays import XYXY
from vidoubt.boxes.detections import Detections, detection_table
from vidoubt.boxes.merging import NMS, merge_by_anchor
from vidoubt.data.footage.records import IGNORED, PADDING
from vidoubt.models.anchors import Corners, candidates
from vidoubt.models.backbones import Backbone, Frames
from vidoubt.models.base import (
    ChannelNames,
    OptimizerFactory,
    Part,
    SchedulerFactory,
    StoredModel,
    warmup_linear,
)
from vidoubt.models.dropout import dropout_at
from vidoubt.models.hardware import pick_memory_format
from vidoubt.models.multibox import match, multibox_loss
from vidoubt.models.placement import DETECTOR_PLACEMENTS
from vidoubt.models.ssd import SSD, Maps
from vidoubt.scores.detection import (
    Matching,
    best_threshold,
    match_detections,
    mean_average_precision,
)

Batch = tuple[Frames, Annotated[Corners, "batch box"], Annotated[Tensor, "batch box"]]
"""Images, their boxes, and a label for each box: a class, `IGNORED` or `PADDING`."""

_CHANNELS_AT_FULL_RATE = 96


class Detector(StoredModel):
    """An SSD with MC dropout and learned variances. `Observer` gives its uncertainty.

    A subclass may override `build_network` and `losses`. `forward` only serves `predict_step`:
    training and the observers need the raw outputs, so they call `network` itself.

    Args:
        classes: Their names, without the background.
        backbone: A timm architecture's name, the arguments of a `Backbone`, or a network of your
            own. It starts from random weights: see `Backbone.load_pretrained`.
        top_down: The channels of the FPN. None is the plain SSD.
        anchor_sizes: In pixels. Each level's anchors lie between two of them.
        anchor_ratios: Width over height.
        match_iou: The overlap from which an anchor is matched to a box.
        learn_variance: Also predict the aleatoric variance of each output.
        train_dropout: Where dropout acts in training: none, backbone, spatial or all.
        dropout_channels: Drop whole channels instead of single features.
        backbone_rate: The backbone's share of the learning rate.

    The other arguments are those of `StoredModel`.

    Attributes:
        threshold: The score threshold with the best F1 in the latest validation.

    >>> model = Detector(classes=["person", "car"], backbone="resnet10t", top_down=8).eval()
    >>> (found,) = model(torch.zeros(1, 64, 96, 3, dtype=torch.uint8))
    >>> sorted(found)
    ['boxes', 'labels', 'scores']
    """

    KIND = "a detector"
    MONITOR = "map"
    PLACEMENTS = DETECTOR_PLACEMENTS
    SUPPRESSION = NMS()
    MATCHING: Matching = "voc"

    threshold: Tensor

    def __init__(
        self,
        *,
        classes: Sequence[str],
        backbone: str | Mapping[str, Any] | Part = "resnet18",
        top_down: int | None = 96,
        anchor_sizes: Sequence[float] = (10, 45, 90, 135, 180, 225, 270),
        anchor_ratios: Sequence[float] = (1, 2, 0.5),
        match_iou: float = 0.5,
        negatives_per_positive: int = 3,
        learn_variance: bool = True,
        train_dropout: str = "backbone",
        dropout_rate: float = 0.2,
        dropout_channels: bool = False,
        learning_rate: float = 0.002,
        backbone_rate: float = 1.0,
        weight_decay: float = 0.05,
        optimizer: OptimizerFactory = AdamW,
        scheduler: SchedulerFactory | None = warmup_linear,
        trained_on: Collection[int] = (),
    ) -> None:
        super().__init__(optimizer=optimizer, scheduler=scheduler, trained_on=trained_on)
        self._record_part("backbone", backbone, "backbone")
        self.classes, self.train_dropout = classes, train_dropout
        settings = backbone if isinstance(backbone, Mapping) else {"architecture": backbone}
        self.network = self.build_network(
            backbone=Backbone(**settings, images=self._images_per_input()),
            classes=len(classes),
            anchor_sizes=anchor_sizes,
            anchor_ratios=anchor_ratios,
            top_down=top_down,
            learn_variance=learn_variance,
            dropout_rate=dropout_rate,
            dropout_channels=dropout_channels,
        ).train()
        self.register_buffer("threshold", torch.tensor(0.5))
        self._validated_threshold: float | None = None
        self._evaluated: list[tuple[Detections, pd.DataFrame]] = []

    def build_network(self, **settings: Any) -> SSD:
        """Override this to return a subclass of `SSD`, whose arguments `settings` are."""
        return SSD(**settings)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The terms of the training loss, which are logged by name and summed."""
        frames, boxes, labels = batch
        sites = self.PLACEMENTS[self.train_dropout]
        with (
            dropout_at(self.network, sites - {"spatial"}),
            dropout_at(self.network, sites & {"spatial"}, self._spared(frames)),
        ):
            maps = self._maps(frames)
            outputs = self.network.outputs(maps)
        anchors = self.network.anchors(maps, frames.shape[-3:-1])
        return multibox_loss(
            outputs,
            self.network.log_variances(maps),
            anchors,
            match(anchors, boxes, labels, self.hparams["match_iou"]),
            self.hparams["negatives_per_positive"],
        )

    def forward(self, frames: Frames) -> list[dict[str, Tensor]]:
        """Detect in one pass, without dropout. `network.outputs` has the raw outputs.

        Args:
            frames: uint8 RGB, (batch, row, col, 3).

        Returns:
            For each image, as torchvision's detectors do, `boxes` (n, 4) as x1, y1, x2, y2,
            `labels` (n,) and `scores` (n,), after NMS and on the CPU.
        """
        return [
            {name: torch.tensor(getattr(found, name)) for name in ("boxes", "labels", "scores")}
            for found in self._detect(frames)
        ]

    def setup(self, stage: str) -> None:
        layout = pick_memory_format(self.trainer.strategy.root_device)
        self.network.to(memory_format=layout)

    def training_step(self, batch: Batch) -> Tensor:
        losses = self.losses(batch)
        size = len(batch[0])
        self.log_dict(losses, on_step=False, on_epoch=True, batch_size=size, sync_dist=True)
        return torch.stack(list(losses.values())).sum()

    def validation_step(self, batch: Batch) -> None:
        """A window of several frames is scored on its last."""
        frames, boxes, labels = batch
        for found, corners, label in zip(self._detect(frames), boxes, labels, strict=True):
            targets = pd.DataFrame(corners[:, -4:].cpu().double().numpy(), columns=XYXY)
            targets = targets.assign(time=len(self._evaluated), label=label.cpu().numpy())
            self._evaluated.append((found, targets))

    def on_validation_epoch_end(self) -> None:
        self._validated_threshold = best_threshold(*self._log_map("map"))
        self.threshold.fill_(self._validated_threshold)

    def test_step(self, batch: Batch) -> None:
        self.validation_step(batch)

    def on_test_epoch_end(self) -> None:
        self._log_map("test_map")

    def predict_step(self, batch: Batch | Frames) -> list[dict[str, Tensor]]:
        return self(batch if isinstance(batch, Tensor) else batch[0])

    # Weight averaging averages buffers too, but the threshold must be the one that was validated.

    def on_train_end(self) -> None:
        if self._validated_threshold is not None:
            self.threshold.fill_(self._validated_threshold)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["state_dict"]["threshold"] = self.threshold

    @torch.no_grad()
    def _detect(self, frames: Frames) -> list[Detections]:
        network, maps, size = self.network, self._maps(frames), frames.shape[-3:-1]
        anchors, nms = network.anchors(maps, size), self.SUPPRESSION
        return [
            merge_by_anchor(
                candidates(outputs, anchors, size, nms.score_floor, network.frames).latest(), nms
            )
            for outputs in network.outputs(maps).split(1)
        ]

    def _log_map(self, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Log the mAP of the epoch's images. Returns the matched detections and the targets."""
        found, tables = zip(*self._evaluated, strict=True)
        self._evaluated.clear()
        detections, targets = detection_table(found), pd.concat(tables)
        # An ignored box has lost its class, so it excuses a detection of any.
        ignored = targets[targets["label"] == IGNORED]
        targets = pd.concat(
            [
                targets[~targets["label"].isin([IGNORED, PADDING])].assign(ignored=False),
                *(ignored.assign(label=label, ignored=True) for label in range(len(self.classes))),
            ],
            ignore_index=True,
        )
        detections["hit"] = match_detections(detections, targets, matching=self.MATCHING)
        self.log(name, mean_average_precision(detections, targets, "trapezoid"), sync_dist=True)
        return detections, targets

    def _parameter_groups(self) -> dict[float, list[nn.Parameter]]:
        network = self.network
        shares = dict.fromkeys(self.parameters(), 1.0)
        shares |= dict.fromkeys(network.backbone.parameters(), self.hparams["backbone_rate"])
        # An Adam step moves a head's output by the sum of its inputs, and no norm follows. A
        # backbone's own maps are both wider and several times as strong as the FPN's.
        full = _CHANNELS_AT_FULL_RATE * (1 if self.hparams["top_down"] else 1 / 4)
        for head in (*network.heads, *(network.variance_heads or [])):
            weight = head.get_parameter("weight")
            shares[weight] = min(full / weight.shape[1], 1)
        return {
            share: [each for each in shares if shares[each] == share and each.requires_grad]
            for share in sorted(set(shares.values()))
        }

    def _optimizer_options(self) -> dict[str, Any]:
        # A fused step unscales float16's gradients itself, after Lightning would clip them.
        can_fuse = self.device.type in ("cpu", "cuda") and self.trainer.precision != "16-mixed"
        can_fuse &= "foreach" not in getattr(self._make_optimizer, "keywords", ())
        return {"fused": True} if can_fuse else {}

    def _channel_names(self, hparams: Mapping[str, Any]) -> ChannelNames:
        offsets = product(range(hparams.get("frames", 1)), "xywh")
        outputs = [*offsets, None, *hparams["classes"]]
        names: list[Hashable] = [*product(range(2), hparams["anchor_ratios"], outputs)]
        heads = ("network.heads.", "network.variance_heads.")
        return {tensor: (0, names) for tensor in self.state_dict() if tensor.startswith(heads)}

    def _images_per_input(self) -> int:
        return 1

    def _spared(self, frames: Frames) -> Tensor | None:
        """The indices of the batch's images that get no spatial dropout in training."""
        return None

    def _maps(self, frames: Frames) -> Maps:
        return self.network.features(frames)
