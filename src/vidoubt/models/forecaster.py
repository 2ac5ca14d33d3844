"""The ConvLSTM as a LightningModule: its loss, its schedule and its forecasts."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Annotated, Any, NamedTuple, Self

import torch
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn import functional

from vidoubt.arrays import UNLABELLED
from vidoubt.data.classes import ClassMerge
from vidoubt.models.base import StoredModel
from vidoubt.models.convlstm import ConvLSTM, Logits, Memory
from vidoubt.models.hardware import DTYPES, pick_device, pick_precision
from vidoubt.models.inference import prepare_for_inference
from vidoubt.models.numerics import softmax
from vidoubt.models.placement import FORECASTER_PLACEMENTS, check_sampling
from vidoubt.scores.miou import MeanIoU

ClipBatch = Annotated[Tensor, "batch frame row col"]

# Speed shows in the second frame and its change in the third; earlier forecasts are guesses.
_FIRST_SCORED_BLOCK = 2


class Forecast(NamedTuple):
    probs: Annotated[Tensor, "batch class row col"]
    stability: Annotated[Tensor, "batch map row col"]
    """How far the mean cell state lies from that of the reference block, nearest block first."""


class Forecaster(StoredModel):
    """`trained_on` holds the training frames' fingerprints, so that they are never scored."""

    KIND = "a forecaster"

    def __init__(
        self,
        *,
        data_classes: Sequence[str],
        class_map: Sequence[int],
        context: int,
        features: Sequence[int],
        reach: Sequence[int] | None,
        train_dropout: str,
        dropout_rate: float,
        learning_rate: float,
        trained_on: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.trained_on = frozenset(trained_on)
        self.merge = ClassMerge(data_classes, class_map)
        self.context, self.train_dropout, self.learning_rate = context, train_dropout, learning_rate
        self.network = ConvLSTM(
            classes=len(self.merge.names),
            features=features,
            reach=(reach[0], reach[1]) if reach else None,
            dropout_rate=dropout_rate,
        )
        self.validation_scores = MeanIoU(self.network.classes)

    def for_inference(self, *, accelerator: str = "auto", precision: str = "auto") -> Self:
        """A faster copy, which can only `forecast`."""
        device, fast = pick_device(accelerator), deepcopy(self)
        prepare_for_inference(fast, device, DTYPES[pick_precision(precision, device)])
        return fast

    @torch.no_grad()
    def forecast(
        self,
        frames: ClipBatch,
        *,
        horizon: int = 1,
        dropout: str = "none",
        trials: int = 1,
        reference: str = "first",
    ) -> Forecast:
        """The frame `horizon` steps after `frames`, which hold no unlabelled pixel.

        With dropout, both results are means over `trials`.
        """
        check_sampling(FORECASTER_PLACEMENTS, dropout, self.train_dropout)
        halves = FORECASTER_PLACEMENTS[dropout]
        count = trials if halves else 1
        frames = frames.to(self.device)
        probs = stability = torch.zeros((), device=self.device)
        for _ in range(count):
            logits, cell_means = self._roll_out(frames, horizon, halves)
            ordered = cell_means.flip(1) if reference == "last" else cell_means
            probs = probs + softmax(logits, dim=1)
            stability = stability + (ordered[:, 1:] - ordered[:, :1]).abs()
        return Forecast(probs / count, stability / count)

    def _roll_out(
        self, frames: ClipBatch, horizon: int, dropout: frozenset[str]
    ) -> tuple[Logits, Annotated[Tensor, "batch block row col"]]:
        memory: Any = None
        cell_means = []
        for labels in frames.unbind(1):
            memory = self.network(labels, memory, dropout)
            cell_means.append(memory.states[0].cell.mean(dim=1, dtype=torch.float32))
        for _ in range(horizon - 1):
            guess = self.network.logits(memory).argmax(dim=1).to(frames.dtype)
            memory = self.network(guess, memory, dropout)
        return self.network.logits(memory), torch.stack(cell_means, dim=1)

    def training_step(self, batch: tuple[ClipBatch, ClipBatch]) -> Tensor:
        inputs, targets = batch
        first_scored = min(_FIRST_SCORED_BLOCK, self.context - 1)
        memory: Memory | None = None
        losses = []
        for block in range(self.context):
            memory = self.network(
                inputs[:, block], memory, FORECASTER_PLACEMENTS[self.train_dropout]
            )
            if block >= first_scored:
                logits, target = self.network.logits(memory), targets[:, block].long()
                losses.append(
                    functional.cross_entropy(
                        logits, target, ignore_index=UNLABELLED, reduction="sum"
                    )
                )
        # Not the mean of cross_entropy itself, which is NaN for a crop with no label.
        labelled = (targets[:, first_scored:] != UNLABELLED).sum().clamp(min=1)
        loss = torch.stack(losses).sum() / labelled
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(inputs))
        return loss

    def validation_step(self, batch: tuple[ClipBatch, ClipBatch]) -> None:
        inputs, targets = batch
        forecast = self.forecast(inputs).probs.argmax(dim=1)
        self.validation_scores.update(targets[:, -1], miou=forecast, miou_copy_last=inputs[:, -1])

    def on_validation_epoch_end(self) -> None:
        self.log_dict(self.validation_scores.finish())

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = torch.optim.AdamW(self.parameters(), self.learning_rate, betas=(0.9, 0.99))
        return self.scheduled(optimizer)
