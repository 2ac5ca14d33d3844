"""Dropout right before the heads, paid for only at anchors that could become detections.

The heads are linear in the mask. So the variance of a class's margin over the background is one
more convolution, and all trials of an anchor are one matrix product with the masks.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional

from vidoubt.models.backbones import FeatureMap
from vidoubt.models.packing import convolve
from vidoubt.models.ssd import SSD, Maps, Outputs

_KERNEL = 3
_ANCHORS_AT_ONCE = defaultdict(lambda: 64, cuda=512)


class HeadTrials:
    """Takes the maps of one frame, or of one window, and `chosen` anchors that ascend."""

    def __init__(self, network: SSD) -> None:
        self.offsets, self._width, self._dropout = network.offsets, network.width, network.dropout
        self._per_cell = network.shapes.shape[1]
        self._levels = [_Level(head, network.width, network.offsets) for head in network.heads]

    def margin_variances(self, maps: Maps) -> Annotated[Tensor, "anchor class"]:
        rate, is_by_channel = self._dropout.rate, self._dropout.whole_channels
        pairs = zip(self._levels, maps, strict=True)
        spread = torch.cat([level.margin_spread(each, is_by_channel) for level, each in pairs])
        return spread * rate / (1 - rate)

    def noise(self, maps: Maps, chosen: Tensor, trials: int) -> Outputs:
        """What each trial adds to the plain outputs of the `chosen` anchors."""
        noise = [torch.empty(0, self._width, trials, device=chosen.device)]
        for level, features, anchors in self._by_level(maps, chosen):
            masks = self._dropout.mask((trials, features.shape[1], _KERNEL, _KERNEL), features) - 1
            masks = masks.expand(-1, -1, _KERNEL, _KERNEL).permute(0, 2, 3, 1).flatten(1)
            noise += [_masked_sums(terms, masks) for terms in level.terms(features, anchors)]
        return torch.cat(noise).permute(2, 0, 1)

    def covariance(self, maps: Maps, chosen: Tensor) -> Annotated[Tensor, "anchor output output"]:
        """That of endless trials, exactly."""
        parts = [torch.empty(0, self._width, self._width, device=chosen.device)]
        for level, features, anchors in self._by_level(maps, chosen):
            for terms in level.terms(features, anchors):
                if self._dropout.whole_channels:
                    terms = terms.unflatten(2, (_KERNEL**2, -1)).sum(dim=2)
                parts.append((terms @ terms.mT).float())
        return torch.cat(parts) * self._dropout.rate / (1 - self._dropout.rate)

    def _by_level(self, maps: Maps, chosen: Tensor) -> Iterator[tuple[_Level, FeatureMap, Tensor]]:
        """The levels that have `chosen` anchors, with their indices there."""
        firsts = [0, *accumulate(each.shape[2:].numel() * self._per_cell for each in maps[:-1])]
        cuts = torch.searchsorted(chosen, chosen.new_tensor(firsts[1:])).tolist()
        parts = chosen.tensor_split(cuts)
        for level, features, anchors, first in zip(self._levels, maps, parts, firsts, strict=True):
            if len(anchors):
                yield level, features, anchors - first


def _masked_sums(terms: Tensor, masks: Tensor) -> Annotated[Tensor, "anchor output trial"]:
    if terms.dtype != torch.float32 or not terms.is_cpu:
        return (terms @ masks.T).float()
    # As a convolution, it is twice as fast on a CPU, and rounds alike on any number of threads.
    return convolve(terms[None].permute(0, 3, 1, 2), masks[..., None, None])[0].permute(1, 2, 0)


class _Level:
    def __init__(self, head: nn.Module, width: int, offsets: int) -> None:
        weights = head.get_parameter("weight").detach().unflatten(0, (-1, width))
        self._per_cell = len(weights)
        margin_weights = (weights[:, offsets + 1 :] - weights[:, offsets, None]).flatten(0, 1)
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
        at_once = _ANCHORS_AT_ONCE[weights.device.type]
        self._scratch = self._turned.new_empty(at_once, *self._turned.shape[1:])

    def margin_spread(self, features: FeatureMap, is_by_channel: bool) -> Tensor:
        """(anchor, class): the sum of squared terms, or for whole channels a bound on it."""
        spread = convolve(features.square(), self._squared)
        spread = spread.permute(0, 2, 3, 1).reshape(-1, len(self._squared) // self._per_cell)
        return spread.float() * (_KERNEL**2 if is_by_channel else 1)

    def terms(self, features: FeatureMap, anchors: Tensor) -> Iterator[Tensor]:
        """(anchor, output, input): each weight times its feature. A batch overwrites the last."""
        cell, shape = anchors // self._per_cell, anchors % self._per_cell
        row, column = cell // features.shape[3], cell % features.shape[3]
        slots = torch.arange(_KERNEL, device=anchors.device)
        rows, columns = (at[:, None] + (slots - at[:, None]) % _KERNEL for at in (row, column))
        padded = functional.pad(features[0].permute(1, 2, 0), (0, 0, 1, 1, 1, 1))
        patches = padded[rows[:, :, None], columns[:, None]].flatten(1)[:, None]
        kernels = ((row % _KERNEL) * _KERNEL + column % _KERNEL) * self._per_cell + shape
        at_once = len(self._scratch)
        for which, patch in zip(kernels.split(at_once), patches.split(at_once), strict=True):
            terms = torch.index_select(self._turned, 0, which, out=self._scratch[: len(which)])
            yield terms.mul_(patch)
