"""Trials of a network: dropout, or noise of the variances that it learned."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vidoubt.models.decoding import logit, reaching
from vidoubt.models.dropout import dropout_at
from vidoubt.models.head_trials import HeadTrials
from vidoubt.models.ssd import SSD, Logits, Outputs, margin_variances, margins
from vidoubt.models.stream import Pass, Stream, Window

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
