"""The forecaster: a LightningModule that predicts the next label map from the last few."""

import inspect
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from itertools import product
from typing import Annotated, Any, NamedTuple, Protocol, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import AdamW
from torchmetrics.classification import MulticlassJaccardIndex

from vidoubt.arrays import UNLABELLED
from vidoubt.data.classes import ClassMerge
from vidoubt.errors import InputError
from vidoubt.models.base import (
    ChannelNames,
    OptimizerFactory,
    Part,
    SchedulerFactory,
    StoredModel,
    build_part,
    warmup_linear,
)
from vidoubt.models.convlstm import ConvLSTM, Logits, Memory
from vidoubt.models.hardware import DTYPES, pick_device, pick_precision
from vidoubt.models.inference import prepare_for_inference
from vidoubt.models.numerics import softmax
from vidoubt.models.placement import FORECASTER_PLACEMENTS, check_sampling

ClipBatch = Annotated[Tensor, "batch frame row col"]
States = Annotated[Tensor, "batch block row col"]
Batch = Sequence[ClipBatch]
"""The input frames, and the frame that follows each of them."""

# Speed shows in the second frame and its change in the third; earlier forecasts are guesses.
_FIRST_SCORED_BLOCK = 2


class ForecastNetwork(Protocol):
    """An `nn.Module` of your own in the ConvLSTM's place.

    Its constructor gets `classes` (a count), `context` and `dropout_rate`, if it names them.

    >>> class LastFrame(nn.Module):
    ...     def __init__(self, classes):
    ...         super().__init__()
    ...         self.table = nn.Embedding(classes, classes)
    ...     def forward(self, frames):
    ...         return self.table(frames[:, -1]).movedim(-1, 1)
    >>> model = Forecaster(data_classes=["road", "car"], network=LastFrame)
    >>> model(torch.zeros(1, 10, 8, 12, dtype=torch.uint8)).shape
    torch.Size([1, 2, 8, 12])
    """

    def forward(self, frames: ClipBatch) -> Logits | tuple[Logits, States]:
        """From int64 labels (batch, frame, row, col) to the next frame's logits (batch, class,
        row, col).

        It may also return a map of its state after each frame, (batch, frame, row, col), from
        which the stability maps are made. For MC dropout, also take `dropout`: the set of sites,
        "encoder" and "forecaster", that are on whatever the module's mode.
        """


class Forecast(NamedTuple):
    probs: Annotated[Tensor, "batch class row col"]
    stability: Annotated[Tensor, "batch map row col"]
    """How far the mean cell state lies from that of the reference block, nearest block first."""


class _Sampled(NamedTuple):
    """What `forecast` exchanges with `forward`, whose signature has no place for it."""

    sites: frozenset[str]
    states: list[States]


class Forecaster(StoredModel):
    """Forecasts label maps with a ConvLSTM, or with a `ForecastNetwork` of your own.

    Args:
        data_classes: The names of the data's classes.
        class_map: The model's class for each of them, to merge some. By default each is its own.
        context: The number of input frames.
        features: Of each level's cells, full resolution first.
        reach: The rows and columns by which labels may be moved. None draws them anew.
        train_dropout: Where dropout acts in training: none, encoder, forecaster or all.
        network: Your own, in place of the ConvLSTM. A subclass may override `build_network`.

    The other arguments are those of `StoredModel`.

    >>> model = Forecaster(data_classes=["road", "car", "sky"], context=4, features=[4])
    >>> probs, stability = model.forecast(torch.zeros(2, 4, 8, 12, dtype=torch.uint8))
    >>> probs.shape, stability.shape
    (torch.Size([2, 3, 8, 12]), torch.Size([2, 3, 8, 12]))
    """

    KIND = "a forecaster"
    MONITOR = "miou"

    def __init__(
        self,
        *,
        data_classes: Sequence[str],
        class_map: Sequence[int] | None = None,
        context: int = 10,
        features: Sequence[int] = (16, 16, 16),
        reach: Sequence[int] | None = (2, 4),
        train_dropout: str = "none",
        dropout_rate: float = 0.2,
        learning_rate: float = 0.006,
        weight_decay: float = 0.01,
        network: Part | None = None,
        optimizer: OptimizerFactory = AdamW,
        scheduler: SchedulerFactory | None = warmup_linear,
        trained_on: Collection[int] = (),
    ) -> None:
        super().__init__(optimizer=optimizer, scheduler=scheduler, trained_on=trained_on)
        self._record_part("network", network, "model")
        self.merge = class_merge(self.hparams)
        self.context, self.train_dropout = context, train_dropout
        classes = len(self.merge.names)
        self.network: Any = (
            self.build_network(classes)
            if network is None
            else build_part(network, classes=classes, context=context, dropout_rate=dropout_rate)
        )
        if train_dropout != "none" and not self._takes_dropout():
            raise InputError(
                f"model.train_dropout={train_dropout} needs a `dropout` argument in "
                f"{type(self.network).__name__}.forward."
            )
        self.scores = nn.ModuleDict(
            {
                name: MulticlassJaccardIndex(classes, ignore_index=UNLABELLED, validate_args=False)
                for name in ("miou", "miou_copy_last")
            }
        )
        self._autocast: torch.dtype | None = None
        self._sampled: _Sampled | None = None

    def build_network(self, classes: int) -> nn.Module:
        """Override this to return a `ConvLSTM` or a `ForecastNetwork` for so many classes."""
        reach = self.hparams["reach"]
        return ConvLSTM(
            classes=classes,
            features=self.hparams["features"],
            reach=(reach[0], reach[1]) if reach else None,
            dropout_rate=self.hparams["dropout_rate"],
        )

    def forward(self, frames: ClipBatch) -> Logits:
        """From labels (batch, frame, row, col) to the next logits (batch, class, row, col).

        If a subclass overrides this, training and `forecast` call it. The loss then covers only
        the last frame of each clip, as with a `ForecastNetwork`.
        """
        sites, kept = self._sampled or (self._training_sites(), [])
        if isinstance(self.network, ConvLSTM):
            logits, states = self._run_convlstm(frames, 1, sites)
        else:
            logits, states = self._run_own(frames, sites)
        kept.append(states)
        return logits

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
        """Forecast class probabilities and stability maps.

        Args:
            frames: Labels, (batch, frame, row, col), with no unlabelled pixel.
            horizon: How many frames ahead. Each forecast's argmax is the next input.
            dropout: Where to sample dropout. Both results are then means of `trials` samples.
            reference: The block with which the others' cell states are compared: first or last.
        """
        check_sampling(FORECASTER_PLACEMENTS, dropout, self.train_dropout)
        sites = FORECASTER_PLACEMENTS[dropout]
        count = trials if sites else 1
        frames = frames.to(self.device)
        probs = stability = torch.zeros((), device=self.device)
        for _ in range(count):
            logits, states = self._roll_out(frames, horizon, sites)
            ordered = states.flip(1) if reference == "last" else states
            probs = probs + softmax(logits, dim=1)
            stability = stability + (ordered[:, 1:] - ordered[:, :1]).abs()
        return Forecast(probs / count, stability / count)

    def for_inference(self, *, accelerator: str = "auto", precision: str = "auto") -> Self:
        """A faster copy, which can only `forecast`."""
        device, fast = pick_device(accelerator), deepcopy(self)
        dtype = DTYPES[pick_precision(precision, device)]
        if self._is_plain_convlstm():
            prepare_for_inference(fast, device, dtype)
        else:
            fast.eval().to(device)
            fast._autocast = dtype if dtype.itemsize == 2 else None
        return fast

    def training_step(self, batch: Batch) -> Tensor:
        inputs, targets = batch
        forecasts = self._scored_logits(inputs)
        targets = targets[:, -len(forecasts) :].long()
        losses = [
            functional.cross_entropy(logits, target, ignore_index=UNLABELLED, reduction="sum")
            for logits, target in zip(forecasts, targets.unbind(1), strict=True)
        ]
        # Not the mean of cross_entropy itself, which is NaN for a crop with no label.
        loss = torch.stack(losses).sum() / (targets != UNLABELLED).sum().clamp(min=1)
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(inputs), sync_dist=True)
        return loss

    def validation_step(self, batch: Batch) -> None:
        inputs, targets = batch
        forecasts = (self.forecast(inputs).probs.argmax(dim=1), inputs[:, -1])
        for score, labels in zip(self._metrics().values(), forecasts, strict=True):
            score.update(labels, targets[:, -1])

    def on_validation_epoch_end(self) -> None:
        self._log_scores("")

    def test_step(self, batch: Batch) -> None:
        self.validation_step(batch)

    def on_test_epoch_end(self) -> None:
        self._log_scores("test_")

    def predict_step(self, batch: Batch | ClipBatch) -> Forecast:
        return self.forecast(batch if isinstance(batch, Tensor) else batch[0])

    def _metrics(self) -> dict[str, Any]:
        return dict(self.scores)

    def _log_scores(self, prefix: str) -> None:
        for name, score in self._metrics().items():
            self.log(prefix + name, float(score.compute()), sync_dist=True)
            score.reset()

    def _training_sites(self) -> frozenset[str]:
        return FORECASTER_PLACEMENTS[self.train_dropout if self.training else "none"]

    def _takes_dropout(self) -> bool:
        return "dropout" in inspect.signature(self.network.forward).parameters

    def _is_plain_convlstm(self) -> bool:
        """Whether the network can be run block by block, in place of `forward`."""
        return isinstance(self.network, ConvLSTM) and type(self).forward is Forecaster.forward

    def _scored_logits(self, frames: ClipBatch) -> list[Logits]:
        """The forecasts that the loss covers, in time order. A ConvLSTM makes one in each block."""
        if not self._is_plain_convlstm():
            return [self(frames)]
        memory: Memory | None = None
        forecasts = []
        for block, labels in enumerate(frames.unbind(1)):
            memory = self.network(labels, memory, FORECASTER_PLACEMENTS[self.train_dropout])
            if block >= min(_FIRST_SCORED_BLOCK, frames.shape[1] - 1):
                forecasts.append(self.network.logits(memory))
        return forecasts

    def _roll_out(
        self, frames: ClipBatch, horizon: int, dropout: frozenset[str]
    ) -> tuple[Logits, States]:
        """Forecast `horizon` frames ahead. Also returns the states after each input frame."""
        if self._is_plain_convlstm():
            return self._run_convlstm(frames, horizon, dropout)
        self._sampled = sampled = _Sampled(dropout, [])
        dtype = self._autocast
        try:
            with torch.autocast(self.device.type, dtype) if dtype else nullcontext():
                logits = self(frames)
                for _ in range(horizon - 1):
                    guess = logits.argmax(dim=1, keepdim=True).to(frames.dtype)
                    logits = self(frames := torch.cat([frames[:, 1:], guess], dim=1))
        finally:
            self._sampled = None
        return logits.float(), sampled.states[0] if sampled.states else logits[:, :0].float()

    def _run_convlstm(
        self, frames: ClipBatch, horizon: int, dropout: frozenset[str]
    ) -> tuple[Logits, States]:
        memory: Any = None
        cell_means = []
        for labels in frames.unbind(1):
            memory = self.network(labels, memory, dropout)
            cell_means.append(memory.states[0].cell.mean(dim=1, dtype=torch.float32))
        for _ in range(horizon - 1):
            guess = self.network.logits(memory).argmax(dim=1).to(frames.dtype)
            memory = self.network(guess, memory, dropout)
        return self.network.logits(memory), torch.stack(cell_means, dim=1)

    def _run_own(self, frames: ClipBatch, dropout: frozenset[str]) -> tuple[Logits, States]:
        sites = {"dropout": dropout} if self._takes_dropout() else {}
        output = self.network(frames.long(), **sites)
        logits, states = (output, output[:, :0]) if isinstance(output, Tensor) else output
        expected = (len(frames), len(self.merge.names), *frames.shape[2:])
        if logits.shape != expected or states.shape[2:] != expected[2:]:
            raise InputError(
                f"{type(self.network).__name__} must return logits of shape {expected}, and any "
                f"states at that size, not {tuple(logits.shape)} and {tuple(states.shape)}."
            )
        return logits.float(), states.float()

    def _optimizer_options(self) -> dict[str, Any]:
        return {"betas": (0.9, 0.99)}

    def _channel_names(self, hparams: Mapping[str, Any]) -> ChannelNames:
        if not isinstance(self.network, ConvLSTM):
            return {}
        names: list[Hashable] = [*class_merge(hparams).names]
        if reach := hparams["reach"]:
            names += product(*(range(-most, most + 1) for most in reach))
        axes = {"embed.weight": 1, "head.weight": 0, "head.bias": 0}
        return {f"network.{tensor}": (axis, names) for tensor, axis in axes.items()}


def class_merge(hparams: Mapping[str, Any]) -> ClassMerge:
    """How a forecaster with these hyperparameters merges the data's classes."""
    classes = list(hparams["data_classes"])
    return ClassMerge(classes, list(hparams["class_map"] or range(len(classes))))
