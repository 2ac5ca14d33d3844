"""Trials of an SSD: dropout in the heads alone, or noise of the variances that it learned."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vidoubt.models.backbones import FeatureMap
from vidoubt.models.decoding import logit
from vidoubt.models.ssd import OFFSETS, SSD, Outputs, margin_variances, margins

_SAFE_DEVIATIONS = 3
_KERNEL = 3
_MOST_AT_ONCE = 64


class Reach(NamedTuple):
    """The anchors worth sampling: those that might score `floor`, in one trial or on average."""

    floor: float
    trials: int
    on_average: bool

    def anchors(self, outputs: Outputs, variances: Tensor) -> Tensor:
        """`variances` are those of the margins."""
        margin = margins(outputs)
        is_near = margin + _SAFE_DEVIATIONS * variances.sqrt() >= logit(self.floor)
        if self.on_average:
            # A score is below exp(margin), whose mean and variance are those of a log-normal.
            error = (variances.expm1() / self.trials).sqrt()
            highest = margin + variances / 2 + (_SAFE_DEVIATIONS * error).log1p()
            is_near &= highest >= math.log(self.floor)
        return is_near.any(dim=1).nonzero()[:, 0]


def sample_variances(
    outputs: Outputs, log_variances: Outputs, reach: Reach
) -> tuple[Outputs, Tensor]:
    """Equation 4, and likewise for boxes, for one frame. Also says which anchors were sampled."""
    chosen = reach.anchors(outputs, margin_variances(log_variances))
    mean = outputs[chosen].expand(reach.trials, -1, -1)
    return mean + (log_variances[chosen] / 2).exp() * torch.randn_like(mean), chosen


class HeadSampler:
    """Dropout on the backbone's outputs, paid for only at anchors that could become detections.

    The heads are linear in the mask. So the variance of a class's margin over the background is
    one more convolution, and all trials of an anchor are one matrix product with the masks.
    """

    def __init__(self, network: SSD) -> None:
        self._dropout = network.dropout
        self._per_cell = network.shapes.shape[1]
        self._levels = [_Level(head, network.width) for head in network.heads]

    def __call__(
        self, maps: Sequence[FeatureMap], outputs: Outputs, reach: Reach
    ) -> tuple[Outputs, Tensor]:
        """For one frame and its plain `outputs`. Also says which anchors were sampled."""
        rate, is_by_channel = self._dropout.rate, self._dropout.whole_channels
        pairs = list(zip(self._levels, maps, strict=True))
        spread = torch.cat([level.margin_spread(each, is_by_channel) for level, each in pairs])
        chosen = reach.anchors(outputs, spread * rate / (1 - rate))

        trials = reach.trials
        noise, first = [outputs.new_empty(0, outputs.shape[1], trials)], 0
        for level, features in pairs:
            stop = first + features[0, 0].numel() * self._per_cell
            anchors = chosen[(first <= chosen) & (chosen < stop)] - first
            if len(anchors):
                masks = self._dropout.mask((trials, features.shape[1], _KERNEL, _KERNEL), features)
                noise.append(level.response(features, anchors, masks - 1))
            first = stop
        return outputs[chosen] + torch.cat(noise).permute(2, 0, 1), chosen


class _Level:
    def __init__(self, head: nn.Module, width: int) -> None:
        assert isinstance(head, nn.Conv2d)
        weights = head.weight.detach().unflatten(0, (-1, width))
        self._per_cell = len(weights)
        margin_weights = (weights[:, OFFSETS + 1 :] - weights[:, OFFSETS, None]).flatten(0, 1)
        self._squared = margin_weights.square().contiguous(memory_format=torch.channels_last)
        # The mask repeats every three cells: the nine places under a kernel stay independent, and
        # neighbouring cells agree on those that they share. Weights are turned to suit each phase.
        turned = [
            weights.roll((row, column), dims=(3, 4)).permute(0, 1, 3, 4, 2).flatten(2)
            for row in range(_KERNEL)
            for column in range(_KERNEL)
        ]
        self._turned = torch.cat(turned)
        # Reused, since fresh memory of this size costs more than the arithmetic done in it.
        self._scratch = self._turned.new_empty(_MOST_AT_ONCE, *self._turned.shape[1:])

    def margin_spread(self, features: FeatureMap, is_by_channel: bool) -> Tensor:
        """(anchor, class): the sum of squared terms, or for whole channels a bound on it."""
        spread = functional.conv2d(features.square(), self._squared, padding=1)
        spread = spread.permute(0, 2, 3, 1).reshape(-1, len(self._squared) // self._per_cell)
        return spread.float() * (_KERNEL**2 if is_by_channel else 1)

    def response(self, features: FeatureMap, anchors: Tensor, masks: Tensor) -> Tensor:
        """(anchor, output, trial): the head on the features times each mask, less its bias."""
        cell, shape = anchors // self._per_cell, anchors % self._per_cell
        row, column = cell // features.shape[3], cell % features.shape[3]
        slots = torch.arange(_KERNEL, device=anchors.device)
        rows, columns = (at[:, None] + (slots - at[:, None]) % _KERNEL for at in (row, column))
        padded = functional.pad(features[0].permute(1, 2, 0), (0, 0, 1, 1, 1, 1))
        patches = padded[rows[:, :, None], columns[:, None]].flatten(1)[:, None]
        kernels = ((row % _KERNEL) * _KERNEL + column % _KERNEL) * self._per_cell + shape
        masks = masks.expand(-1, -1, _KERNEL, _KERNEL).permute(0, 2, 3, 1).flatten(1)
        responses = []
        for which, patch in zip(
            kernels.split(_MOST_AT_ONCE), patches.split(_MOST_AT_ONCE), strict=True
        ):
            terms = torch.index_select(self._turned, 0, which, out=self._scratch[: len(which)])
            responses.append(terms.mul_(patch) @ masks.T)
        return torch.cat(responses).float()
