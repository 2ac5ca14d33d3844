"""Trials of a network: dropout, or noise of the variances that it learned."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import accumulate
from typing import Annotated, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vidoubt.models.backbones import FeatureMap
from vidoubt.models.decoding import logit, reaching
from vidoubt.models.dropout import dropout_at
from vidoubt.models.packing import convolve
from vidoubt.models.ssd import SSD, Logits, Maps, Outputs, margin_variances, margins
from vidoubt.models.stream import Pass, Stream, Window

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


IsNear = Annotated[Tensor, "anchor"]

_SAFE_DEVIATIONS = 3
_PIXELS_AT_ONCE = defaultdict(lambda: 2**19, cpu=2**17, cuda=2**22)


class Reach(NamedTuple):
    """The anchors worth sampling: those that might score `floor`, in one trial or on average."""

    floor: float
    trials: int
    on_average: bool

    def anchors(self, logits: Logits, variances: Tensor) -> IsNear:
        """`variances` are those of the margins."""
        margin = margins(logits)
        is_near = margin + _SAFE_DEVIATIONS * variances.sqrt() >= logit(self.floor)
        if self.on_average:
            # A score is below exp(margin), whose mean and variance are those of a log-normal.
            error = (variances.expm1() / self.trials).sqrt()
            highest = margin + variances / 2 + (_SAFE_DEVIATIONS * error).log1p()
            is_near &= highest >= math.log(self.floor)
        return is_near.any(dim=1)


class Draws(NamedTuple):
    """A pass's trials. Fused networks must agree on the anchors before either draws any."""

    is_near: IsNear
    at: Callable[[Tensor], Outputs]
    """The trials of the anchors with these indices, which ascend."""


Sampler = Callable[[Pass, Reach], Draws]


def open_sampler(stream: Stream, uncertainty: str, sites: Collection[str]) -> Sampler:
    """The cheapest that serves. Without `sites`, model uncertainty has one trial: the pass."""
    network = stream.network
    if uncertainty == "data":
        return partial(sample_variances, network)
    if not sites:
        return partial(_unsampled, network)
    if sites == {network.HEAD_SITE}:
        return partial(sample_heads, HeadTrials(network))
    return NetworkSampler(stream, sites)


def _unsampled(network: SSD, plain: Pass, reach: Reach) -> Draws:
    return _drawn(plain.outputs[None], network, reach)


def _drawn(trials: Outputs, network: SSD, reach: Reach) -> Draws:
    return Draws(reaching(trials[..., network.offsets :], reach.floor), lambda at: trials[:, at])


def sample_variances(network: SSD, plain: Pass, reach: Reach) -> Draws:
    """Equation 4, and likewise for boxes."""
    learned = network.log_variances(plain.maps)
    assert learned is not None
    outputs, log_variances, logits = plain.outputs, learned[0], np.s_[:, network.offsets :]

    def at(chosen: Tensor) -> Outputs:
        mean = outputs[chosen].expand(reach.trials, -1, -1)
        return mean + (log_variances[chosen] / 2).exp() * torch.randn_like(mean)

    return Draws(reach.anchors(outputs[logits], margin_variances(log_variances[logits])), at)


def sample_heads(heads: HeadTrials, plain: Pass, reach: Reach) -> Draws:
    is_near = reach.anchors(plain.outputs[:, heads.offsets :], heads.margin_variances(plain.maps))
    return Draws(is_near, lambda at: plain.outputs[at] + heads.noise(plain.maps, at, reach.trials))


class NetworkSampler:
    """Dropout within the CNN. A trial of a frame serves that trial of every window that has it."""

    def __init__(self, stream: Stream, sites: Collection[str]) -> None:
        self._stream, self._sites = stream, sites
        self._windows: list[Window] = []

    def __call__(self, plain: Pass, reach: Reach) -> Draws:
        stream, frames = self._stream, plain.frames
        at_once = max(_PIXELS_AT_ONCE[frames.device.type] // frames[..., 0].numel(), 1)
        batches = frames.expand(reach.trials, -1, -1, -1).split(at_once)
        with dropout_at(stream.network, self._sites):
            if plain.is_first:
                self._windows = [stream.new_window() for _ in batches]
                # Masks of their own for the stand-ins, or their noise would not average out.
                for _ in range(stream.network.frames - 1):
                    list(map(stream.run, batches, self._windows, strict=True))
            trials = [
                outputs for _, outputs in map(stream.run, batches, self._windows, strict=True)
            ]
        return _drawn(torch.cat(trials), stream.network, reach)
