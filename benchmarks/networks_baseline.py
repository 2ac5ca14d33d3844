"""The networks as one would first write them: float32, eager, NCHW, with torch's own layers.

They share our weights, and our code for all that is not the network: loss, decoding and merging.
"""

from collections import deque
from copy import deepcopy

import torch
from torch.nn import functional

from vidoubt.arrays import UNLABELLED
from vidoubt.boxes.detections import Observation
from vidoubt.boxes.merging import entropy, merge_by_anchor, sample_spread, with_support
from vidoubt.boxes.tubelets import ActionObservation, Proposals
from vidoubt.models.action_detector import ActionDetector
from vidoubt.models.anchors import candidates, decode_samples, may_score
from vidoubt.models.convlstm import motion_cues, moved_logits, neighbours
from vidoubt.models.dropout import dropout_at


@torch.inference_mode()
def plain_forecast(model, frames):
    """The softmax and the stability maps."""
    network, frames, means = model.network, frames.to(model.device), []
    for state in _blocks(network, frames):
        means.append(state[1].mean(dim=1))
    probs, means = _logits(network, state[0], frames[:, -1]).softmax(dim=1), torch.stack(means, 1)
    return probs, (means[:, 1:] - means[:, :1]).abs()


def plain_forecaster(model):
    """A copy whose training step is plain."""
    plain = deepcopy(model)

    def training_step(batch):
        inputs, targets = batch
        blocks = list(enumerate(_blocks(plain.network, inputs)))[2:]
        return sum(
            functional.cross_entropy(
                _logits(plain.network, hidden, inputs[:, block]),
                targets[:, block].long(),
                ignore_index=UNLABELLED,
            )
            for block, (hidden, _) in blocks
        ) / len(blocks)

    plain.training_step = training_step
    return plain


def _blocks(network, frames):
    """The hidden and the cell state at full resolution, after each frame."""
    states, latest = [None] * len(network.encoder), frames[:, 0]
    classes = torch.arange(network.classes, device=frames.device)
    for labels in frames.unbind(1):
        inputs = labels[:, None] == classes[:, None, None]
        if network.reach:
            inputs = torch.cat([inputs, motion_cues(labels, neighbours(latest, network.reach))], 1)
        flowing, latest = network.embed(inputs.float()), labels
        for level, cell in enumerate(network.encoder):
            flowing = functional.avg_pool2d(flowing, 2, ceil_mode=True) if level else flowing
            flowing, _ = states[level] = _lstm(cell.gates, flowing, states[level])
        for level, cell in reversed(list(enumerate(network.forecaster))):
            flowing = functional.interpolate(flowing, size=states[level][0].shape[2:])
            flowing, _ = states[level] = _lstm(cell.gates, flowing, states[level])
        yield states[0]


def _logits(network, hidden, latest):
    logits, offsets = network.head(hidden).tensor_split([network.classes], dim=1)
    if not network.reach:
        return logits
    return logits + moved_logits(offsets, neighbours(latest, network.reach), network.classes)


def _lstm(gates, inputs, state):
    empty = (len(inputs), gates.out_channels // 4, *inputs.shape[2:])
    hidden, cell = state or (inputs.new_zeros(empty), inputs.new_zeros(empty))
    input_gate, forget_gate, output_gate, candidate = gates(
        torch.cat([inputs, hidden], dim=1)
    ).chunk(4, dim=1)
    cell = (forget_gate + 1).sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
    return output_gate.sigmoid() * cell.tanh(), cell


def plain_detector(detector):
    """A copy whose weights and feature maps are in NCHW order."""
    plain = deepcopy(detector).to(memory_format=torch.contiguous_format)
    cnn = plain.network.backbone.cnn
    cnn.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    return plain


class PlainObserver:
    """The CNN runs once for each frame, and the heads once more for each of `trials`.

    `at_once` makes the trials one batch, which suits a GPU.
    """

    def __init__(self, detector, trials, at_once=False):
        self._batch = trials if at_once else 1
        self._network, self._trials = plain_detector(detector).eval().network, trials
        self._suppression, self._is_act = detector.SUPPRESSION, isinstance(detector, ActionDetector)
        self._window, self._anchors = deque(maxlen=self._network.frames), None

    @torch.inference_mode()
    def __call__(self, image):
        network, limits, size = self._network, self._suppression, image.shape[:2]
        features = network.features(torch.tensor(image, device=network.shapes.device)[None])
        self._window.extend([features] * (1 if self._window else network.frames))
        maps = network.aggregate(self._window)
        if self._anchors is None:
            self._anchors = network.anchors(maps, size)
        outputs = trials = network.outputs(maps)
        if self._trials:
            copies = [each.expand(self._batch, -1, -1, -1) for each in maps]
            with dropout_at(network, {network.HEAD_SITE}):
                batches = range(self._trials // self._batch)
                trials = torch.cat([network.outputs(copies) for _ in batches])

        near = may_score(outputs[..., network.offsets :], limits.score_floor)
        once = decode_samples(outputs[:, near], self._anchors[near], size, network.frames)
        drawn = once
        if self._trials:
            drawn = candidates(trials, self._anchors, size, limits.score_floor, network.frames)
        sampled = merge_by_anchor(drawn.latest(), limits)
        if not self._is_act:
            plain = merge_by_anchor(once, limits) if self._trials else sampled
            return Observation(plain, with_support(sampled, once))
        own = once
        if self._trials:
            own = decode_samples(trials[:, near], self._anchors[near], size, network.frames)
        window = Proposals(
            once.boxes.reshape(-1, network.frames, 4),
            once.probs[0, :, 1:],
            entropy=entropy(own.probs.mean(axis=0)),
            variance=sample_spread(own).variance,
        )
        return ActionObservation(window, sampled)
