"""A detector's uncertainty: from MC dropout, from learned variances, or from moments.

A sampler takes a plain forward pass and gives samples of its outputs. `choose_sampler` picks the
cheapest that serves, and `draw` turns its samples into scores and boxes. `Moments` gives the
epistemic uncertainty of the heads with no samples at all.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate
from typing import Annotated, NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn import functional

from vidoubt.boxes.merging import TO_CENTRE_AND_SIZE, DetectionSamples, Spread, entropy
from vidoubt.models.anchors import (
    Logits,
    Offsets,
    Outputs,
    decode,
    decode_boxes,
    decode_gradient,
    decode_probs,
    logit,
    margin_variances,
    margins,
    may_score,
)
from vidoubt.models.backbones import FeatureMap
from vidoubt.models.dropout import dropout_at
from vidoubt.models.numerics import conv2d, laid_out, widened
from vidoubt.models.ssd import SSD, Maps
from vidoubt.models.stream import Pass, Stream, Window

IsCandidate = Annotated[Tensor, "anchor"]

_KERNEL = 3
_SAFE_DEVIATIONS = 3
_OUTPUTS_AT_ONCE = defaultdict(lambda: 2**11, cuda=2**14)
_PIXELS_AT_ONCE = defaultdict(lambda: 2**19, cpu=2**17, cuda=2**22)
_TO_CORNERS = np.linalg.inv(TO_CENTRE_AND_SIZE)


class Request(NamedTuple):
    """Asks for `samples` of the anchors that might score `threshold`, once or `on_average`."""

    threshold: float
    samples: int
    on_average: bool

    def candidates(self, logits: Logits, variances: Tensor) -> IsCandidate:
        """Those anchors, given the plain logits and the variances of their margins."""
        margin = margins(logits)
        could = margin + _SAFE_DEVIATIONS * variances.sqrt() >= logit(self.threshold)
        if self.on_average and self.threshold:
            # A score is below exp(margin), whose mean and variance are those of a log-normal.
            error = (variances.expm1() / self.samples).sqrt()
            highest = margin + variances / 2 + (_SAFE_DEVIATIONS * error).log1p()
            could &= highest >= math.log(self.threshold)
        return could.any(dim=1)


class Samples(NamedTuple):
    """A pass's samples, which are computed only for the anchors that are asked for.

    `logits` and `offsets` take ascending indices of anchors, and give (sample, anchor, output).
    """

    is_candidate: IsCandidate
    logits: Callable[[Tensor], Logits]
    offsets: Callable[[Tensor], Offsets]


Sampler = Callable[[Pass, Request], Samples]


def draw(
    samplers: Sequence[Sampler],
    passes: Sequence[Pass],
    request: Request,
    threshold: float,
    always: IsCandidate | None = None,
) -> tuple[DetectionSamples, Tensor]:
    """Samples of the anchors that score `threshold` or are in `always`, and their indices.

    Each network has a sampler and a pass. Their scores are averaged, and the first gives the boxes.
    Scores are sampled first, since most candidates then turn out to need no box.
    """
    drawn = [sample(each, request) for sample, each in zip(samplers, passes, strict=True)]
    always = torch.zeros_like(drawn[0].is_candidate) if always is None else always
    chosen = (
        torch.stack([always, *(each.is_candidate for each in drawn)]).any(dim=0).nonzero()[:, 0]
    )
    probs = np.mean([decode_probs(each.logits(chosen)) for each in drawn], axis=0)
    scores = probs.mean(axis=0, dtype=np.float64) if request.on_average else probs.max(axis=0)
    is_kept = (scores[:, 1:] >= threshold).any(axis=1) | always[chosen].cpu().numpy()
    chosen = chosen[torch.from_numpy(is_kept).to(chosen.device)]
    anchors, size = passes[0].anchors[chosen], passes[0].frames.shape[1:3]
    boxes = decode_boxes(drawn[0].offsets(chosen), anchors, size)
    return DetectionSamples(probs.compress(is_kept, axis=1), boxes), chosen


def choose_sampler(stream: Stream, uncertainty: str, sites: Collection[str]) -> Sampler:
    """The sampler of learned variances for `data`, and else of the dropout at `sites`.

    With no sites there is one sample, which is the plain pass.
    """
    network = stream.network
    if uncertainty == "data":
        return partial(sample_variances, network)
    if not sites:
        return partial(_plain_pass, network)
    if sites == {network.HEAD_SITE}:
        return HeadDropout(network)
    return NetworkDropout(stream, sites)


def _plain_pass(network: SSD, plain: Pass, request: Request) -> Samples:
    return _already_drawn(plain.outputs[None], network, request)


def _already_drawn(outputs: Outputs, network: SSD, request: Request) -> Samples:
    offsets, logits = outputs.tensor_split([network.offsets], dim=2)
    is_candidate = may_score(logits, request.threshold)
    return Samples(is_candidate, partial(logits.index_select, 1), partial(offsets.index_select, 1))


def sample_variances(network: SSD, plain: Pass, request: Request) -> Samples:
    """Aleatoric uncertainty: add Gaussian noise of the learned variances, as in equation 4."""
    learned = network.log_variances(plain.maps)
    assert learned is not None
    outputs, log_variances = plain.outputs, learned[0]
    box, label = np.s_[: network.offsets], np.s_[network.offsets :]

    def noisy(part: slice, chosen: Tensor) -> Tensor:
        mean = outputs[chosen, part].expand(request.samples, -1, -1)
        return mean + (log_variances[chosen, part] / 2).exp() * torch.randn_like(mean)

    is_candidate = request.candidates(outputs[:, label], margin_variances(log_variances[:, label]))
    return Samples(is_candidate, partial(noisy, label), partial(noisy, box))


class NetworkDropout:
    """MC dropout within the CNN, at a forward pass for each sample.

    Each sample has a sliding window of its own, so it too passes a frame only once.
    """

    def __init__(self, stream: Stream, sites: Collection[str]) -> None:
        self._stream, self._sites = stream, sites
        self._windows: list[Window] = []

    def __call__(self, plain: Pass, request: Request) -> Samples:
        stream, frames = self._stream, plain.frames
        at_once = max(_PIXELS_AT_ONCE[frames.device.type] // frames[..., 0].numel(), 1)
        batches = frames.expand(request.samples, -1, -1, -1).split(at_once)
        with dropout_at(stream.network, self._sites):
            if plain.is_first:
                self._windows = [stream.new_window() for _ in batches]
                # The stand-ins for earlier frames get masks of their own, so that noise averages.
                for _ in range(stream.network.frames - 1):
                    list(map(stream.run, batches, self._windows, strict=True))
            outputs = [each for _, each in map(stream.run, batches, self._windows, strict=True)]
        return _already_drawn(torch.cat(outputs), stream.network, request)


class HeadDropout:
    """MC dropout right before the heads, computed only for the anchors that could be detections.

    A head is linear in the dropout mask. So an anchor's sample is a masked sum of its terms, which
    are weights times features, and one more convolution gives the variance of every margin. Logits
    are taken relative to the background's, which changes no score and leaves one less to sample.
    """

    def __init__(self, network: SSD) -> None:
        self._offsets, self._width, self._dropout = network.offsets, network.width, network.dropout
        self._mask_variance = self._dropout.rate / (1 - self._dropout.rate)
        self._per_cell = network.shapes.shape[1]
        self._heads = [_Head(head, network.width, network.offsets) for head in network.heads]

    def __call__(self, plain: Pass, request: Request) -> Samples:
        maps, outputs, count = plain.maps, plain.outputs, request.samples
        box, classes = np.s_[: self._offsets], np.s_[self._offsets + 1 :]

        @cache  # An anchor's scores and box have the same mask. So do levels of the same width.
        def masks(channels: int) -> Tensor:
            ones = maps[0].new_ones(count, channels, _KERNEL, _KERNEL)
            return (self._dropout.drop(ones) - 1).permute(0, 2, 3, 1).flatten(1)

        def noise(part: slice, chosen: Tensor) -> Tensor:
            sums = [outputs.new_empty(0, len(range(self._width)[part]), count)]
            for head, features, anchors in self._by_level(maps, chosen):
                for terms in head.terms(features, anchors, part):
                    sums.append(_masked_sums(terms, masks(features.shape[1])))
            return torch.cat(sums).permute(2, 0, 1)

        return Samples(
            request.candidates(outputs[:, self._offsets :], self._margin_variances(maps)),
            lambda at: outputs[at, self._offsets :] + functional.pad(noise(classes, at), (1, 0)),
            lambda at: outputs[at, box] + noise(box, at),
        )

    def covariance(self, maps: Maps, chosen: Tensor) -> Annotated[Tensor, "anchor output output"]:
        """The exact covariance of the outputs of the `chosen` anchors, which ascend."""
        parts = [torch.empty(0, self._width, self._width, device=chosen.device)]
        for head, features, anchors in self._by_level(maps, chosen):
            for terms in head.terms(features, anchors, np.s_[:]):
                if self._dropout.whole_channels:
                    terms = terms.unflatten(2, (_KERNEL**2, -1)).sum(dim=2)
                parts.append(widened(terms @ terms.mT))
        return torch.cat(parts) * self._mask_variance

    def _margin_variances(self, maps: Maps) -> Annotated[Tensor, "anchor class"]:
        pairs = zip(self._heads, maps, strict=True)
        squares = torch.cat([head.margin_squares(each) for head, each in pairs])
        # Whole channels drop a kernel's terms together, for which this is an upper bound.
        return squares * (self._mask_variance * (_KERNEL**2 if self._dropout.whole_channels else 1))

    def _by_level(self, maps: Maps, chosen: Tensor) -> Iterator[tuple[_Head, FeatureMap, Tensor]]:
        """The levels that have `chosen` anchors, with their indices there."""
        firsts = [0, *accumulate(each.shape[2:].numel() * self._per_cell for each in maps[:-1])]
        cuts = torch.searchsorted(chosen, chosen.new_tensor(firsts[1:])).tolist()
        parts = chosen.tensor_split(cuts)
        for head, features, anchors, first in zip(self._heads, maps, parts, firsts, strict=True):
            if len(anchors):
                yield head, features, anchors - first


def _masked_sums(terms: Tensor, masks: Tensor) -> Annotated[Tensor, "anchor output sample"]:
    if terms.dtype != torch.float32 or not terms.is_cpu:
        return widened(terms @ masks.T)
    # As a convolution, it is faster on a CPU, and rounds alike on any number of threads.
    return conv2d(terms[None].permute(0, 3, 1, 2), masks[..., None, None])[0].permute(1, 2, 0)


class _Head:
    """One level's head, with its weights arranged for `HeadDropout`."""

    def __init__(self, head: nn.Module, width: int, offsets: int) -> None:
        weights = head.get_parameter("weight").detach().unflatten(0, (-1, width))
        self._per_cell = len(weights)
        of_boxes, of_logits = weights.tensor_split([offsets], dim=1)
        weights = torch.cat([of_boxes, of_logits - of_logits[:, :1]], dim=1)
        self._squared = laid_out(weights[:, offsets + 1 :].flatten(0, 1).square())
        # The mask repeats every three cells: the nine places under a kernel stay independent, and
        # neighbouring cells agree on those that they share. Weights are rolled to suit each phase.
        rolled = [
            weights.roll((row, column), dims=(3, 4)).permute(0, 1, 3, 4, 2).flatten(2)
            for row in range(_KERNEL)
            for column in range(_KERNEL)
        ]
        self._rolled = torch.cat(rolled)
        # Reused, since fresh memory of this size costs more than the arithmetic done in it.
        rows = max(_OUTPUTS_AT_ONCE[weights.device.type], width)
        self._scratch = self._rolled.new_zeros(rows, self._rolled.shape[2])

    def margin_squares(self, features: FeatureMap) -> Annotated[Tensor, "anchor class"]:
        """The sum of each margin's squared terms."""
        sums = conv2d(features.square(), self._squared, padding=_KERNEL // 2)
        return widened(sums.permute(0, 2, 3, 1).reshape(-1, len(self._squared) // self._per_cell))

    def terms(self, features: FeatureMap, anchors: Tensor, part: slice) -> Iterator[Tensor]:
        """Weights times features for `part` of the outputs, as batches of (anchor, output, input).

        Each batch overwrites the last.
        """
        cell, shape = anchors // self._per_cell, anchors % self._per_cell
        row, column = cell // features.shape[3], cell % features.shape[3]
        slots = torch.arange(_KERNEL, device=anchors.device)
        rows, columns = (at[:, None] + (slots - at[:, None]) % _KERNEL for at in (row, column))
        padded = functional.pad(features[0].permute(1, 2, 0), (0, 0, 1, 1, 1, 1))
        patches = padded[rows[:, :, None], columns[:, None]].flatten(1)[:, None]
        kernels = ((row % _KERNEL) * _KERNEL + column % _KERNEL) * self._per_cell + shape
        weights = self._rolled[:, part]
        at_once = len(self._scratch) // weights.shape[1]
        scratch = self._scratch[: at_once * weights.shape[1]].unflatten(0, (at_once, -1))
        for which, patch in zip(kernels.split(at_once), patches.split(at_once), strict=True):
            yield torch.index_select(weights, 0, which, out=scratch[: len(which)]).mul_(patch)


class Moments:
    """The uncertainty of `HeadDropout` without samples.

    The heads' covariance is exact, and is carried through the softmax and the box decoding to first
    order. With several networks, their scores are averaged and the first gives the boxes.
    """

    def __init__(self, networks: Sequence[SSD]) -> None:
        self._heads = list(map(HeadDropout, networks))
        self._offsets = networks[0].offsets

    def __call__(self, passes: Sequence[Pass], anchors: Tensor, size: Sequence[int]) -> Spread:
        """Mutual information and box variance of the `anchors` with these indices."""
        chosen, rows = anchors.unique(return_inverse=True)
        covariances = [
            heads.covariance(each.maps, chosen)[rows].cpu().numpy()
            for heads, each in zip(self._heads, passes, strict=True)
        ]
        box, label = np.s_[: self._offsets], np.s_[self._offsets :]
        logits = [each.outputs[anchors, label].cpu().numpy() for each in passes]
        information = _mutual_information(
            np.array(logits, float), np.array(covariances)[..., label, label]
        )
        boxes = decode(passes[0].outputs[anchors, box], places := passes[0].anchors[anchors])
        gradient = decode_gradient(boxes, places).cpu().numpy()
        corners = boxes.cpu().numpy().reshape(gradient.shape)
        variance = _box_variance(corners, gradient, covariances[0][:, box, box], size)
        return Spread(information, variance)


def _mutual_information(logits: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Half of each probability's variance over its mean, summed. Axes: stream, anchor, class."""
    probs = softmax(logits, axis=2)
    with_mean = (covariance @ probs[..., None])[..., 0]
    of_mean = (with_mean * probs).sum(axis=2, keepdims=True)
    variance = probs**2 * (covariance.diagonal(axis1=2, axis2=3) - 2 * with_mean + of_mean)
    mean = probs.mean(axis=0)
    information = (variance.mean(axis=0) / len(probs) / mean.clip(1e-300)).sum(axis=1) / 2
    return information.clip(0, entropy(mean))


def _box_variance(
    corners: np.ndarray, gradient: np.ndarray, covariance: np.ndarray, size: Sequence[int]
) -> np.ndarray:
    """The variance of centre and size. An edge beyond the image is clipped, so it does not move."""
    frames = corners.shape[1]
    by_frame = np.einsum("afifj->afij", covariance.reshape(-1, frames, 4, frames, 4))
    is_free = (corners > 0) & (corners < [size[1], size[0]] * 2)
    jacobian = (gradient[..., None] * _TO_CORNERS * is_free[..., None, :]) @ TO_CENTRE_AND_SIZE
    return (jacobian * (by_frame @ jacobian)).sum(axis=2).clip(0)
