"""Trained action detectors at work: a video's pictures in, tubelets with their uncertainty out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean
from time import perf_counter, thread_time
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from vidoubt.arrays import RGBImage
from vidoubt.boxes.detections import Detections
from vidoubt.boxes.merging import (
    NMS,
    DetectionSamples,
    Spread,
    entropy,
    merge_by_anchor,
    nms,
    sample_spread,
)
from vidoubt.boxes.tubelets import ActionObservation, Proposals
from vidoubt.data.footage.flow import FlowStack
from vidoubt.errors import InputError
from vidoubt.models.action_detector import ActionDetector
from vidoubt.models.decoding import decoded, reaching
from vidoubt.models.moments import Moments
from vidoubt.models.packing import packed_flops
from vidoubt.models.placement import check_fusion, check_uncertainty, sampled_placements
from vidoubt.models.sampling import Reach, Sampler, open_sampler
from vidoubt.models.ssd import Outputs
from vidoubt.models.stream import Pass, Stream


class Look(NamedTuple):
    """What is paid once for a picture."""

    passes: list[Pass]
    """One for each stream."""
    is_near: Tensor
    """The anchors that reach the score floor."""
    plain: DetectionSamples
    """Of those."""


class ActionObserver:
    """Takes one detector, or an RGB and a flow one to fuse. Call `restart` between videos.

    `dropout` is `spatial`, `temporal`, `all`, or `apart` for the first two side by side. The other
    settings are as for `Observer`.
    """

    def __init__(
        self,
        *detectors: ActionDetector,
        uncertainty: str = "model",
        dropout: str = "temporal",
        trials: int = 40,
        suppression: NMS = ActionDetector.SUPPRESSION,
        accelerator: str = "auto",
        precision: str = "auto",
    ) -> None:
        if not all(isinstance(each, ActionDetector) for each in detectors):
            raise InputError("ActionObserver takes action detectors. Use Observer for an SSD.")
        check_fusion([each.hparams for each in detectors])
        placements = sampled_placements(dropout if uncertainty in ("model", "moments") else "none")
        sites = ActionDetector.PLACEMENTS
        for detector in detectors:
            for placement in placements:
                check_uncertainty(sites, uncertainty, placement, detector.hparams)
        self._streams = {
            each.stream: Stream(each.network, accelerator=accelerator, precision=precision)
            for each in sorted(detectors, key=lambda each: each.stream != "rgb")
        }
        streams = list(self._streams.values())
        self._moments = None
        if uncertainty == "moments" and dropout != "none":
            self._moments = Moments([each.network for each in streams])
        else:
            self._samplers = [
                [open_sampler(each, uncertainty, sites[placement]) for each in streams]
                for placement in placements
            ]
        self.device = streams[0].device
        self.frames = detectors[0].network.frames
        self._reach = Reach(suppression.score_floor, trials, on_average=True)
        self._suppression = suppression
        self.restart()

    @property
    def has_begun(self) -> bool:
        return bool(self._size)

    def restart(self) -> None:
        self._flow = FlowStack()
        self._size: tuple[int, ...] = ()
        for stream in self._streams.values():
            stream.restart()

    def __call__(self, picture: RGBImage, flow: RGBImage | None = None) -> ActionObservation:
        """`flow` is a stored picture of the motion that led to `picture`; else it is computed."""
        return self.sample(self.look(picture, flow))

    @torch.inference_mode()
    def look(self, picture: RGBImage, flow: RGBImage | None = None) -> Look:
        if self.has_begun and self._size != picture.shape[:2]:
            raise InputError(
                "A video's pictures must have one size. Call restart() between videos."
            )
        self._size = picture.shape[:2]
        passes = [
            stream.advance(picture if name == "rgb" else self._flow.update(picture, flow))
            for name, stream in self._streams.items()
        ]
        logits = torch.stack([each.outputs[:, 4 * self.frames :] for each in passes])
        is_near = reaching(logits, self._reach.floor)
        outputs = [each.outputs[None, is_near] for each in passes]
        return Look(passes, is_near, self._fused(outputs, passes[0].anchors[is_near]))

    @torch.inference_mode()
    def sample(self, look: Look) -> ActionObservation:
        if self._moments:
            (probs,), (boxes,) = look.plain
            spread = self._moments(look.passes, look.is_near.nonzero()[:, 0], self._size)
            latest = nms(
                probs,
                boxes[:, -4:],
                self._suppression,
                lambda rows: Spread(*(each[rows] for each in spread)),
            )
            return ActionObservation(self._window(look, probs, spread), latest)
        (trials, is_plain), *others = (self._draw(each, look) for each in self._samplers)
        own = DetectionSamples(*(each[:, is_plain] for each in trials))
        window = self._window(look, own.probs.mean(axis=0), sample_spread(own))
        return ActionObservation(
            window, self._latest(trials), *(self._latest(t) for t, _ in others)
        )

    def _window(self, look: Look, mean_probs: np.ndarray, spread: Spread) -> Proposals:
        (probs,), (boxes,) = look.plain
        tubelets = boxes.reshape(-1, self.frames, 4)
        return Proposals(
            tubelets, probs[:, 1:], entropy=entropy(mean_probs), variance=spread.variance
        )

    def _draw(self, samplers: Sequence[Sampler], look: Look) -> tuple[DetectionSamples, np.ndarray]:
        """Also says which of the anchors that it sampled are those of the plain pass."""
        draws = [draw(each, self._reach) for draw, each in zip(samplers, look.passes, strict=True)]
        is_near = torch.stack([look.is_near, *(each.is_near for each in draws)]).any(dim=0)
        chosen = is_near.nonzero()[:, 0]
        trials = self._fused([each.at(chosen) for each in draws], look.passes[0].anchors[chosen])
        return trials, look.is_near[chosen].cpu().numpy()

    def _fused(self, outputs: Sequence[Outputs], anchors: Tensor) -> DetectionSamples:
        """The streams' mean scores, and the first one's boxes."""
        streams = [decoded(each, anchors, self._size, self.frames) for each in outputs]
        return DetectionSamples(np.mean([each.probs for each in streams], axis=0), streams[0].boxes)

    def _latest(self, trials: DetectionSamples) -> Detections:
        return merge_by_anchor(trials.latest(), self._suppression)


COSTS = ("gflops_once", "gflops_trial", "ms_once", "ms_trial")

_COUNT_EVERY = 47  # A prime, so that it keeps step with neither the sensor nor the clips.


class Meter:
    """Counting FLOPs slows a frame, so a few frames are counted and all the others timed.

    A video's first frame is left out: it also stands in for those before it.
    """

    def __init__(self, observer: ActionObserver, trials: int) -> None:
        self._observer, self._trials, self._frame = observer, trials, 0
        self._spent: dict[str, list[float]] = defaultdict(list)
        # On a CPU, the time during which other jobs had the core is not this network's.
        self._clock = thread_time if observer.device.type == "cpu" else perf_counter

    def __call__(self, picture: RGBImage, flow: RGBImage | None = None) -> ActionObservation:
        if not self._observer.has_begun:
            return self._observer(picture, flow)
        measured = self._timed if self._frame % _COUNT_EVERY else self._counted
        self._frame += 1
        with measured("once", 1):
            look = self._observer.look(picture, flow)
        with measured("trial", self._trials):
            return self._observer.sample(look)

    def costs(self) -> dict[str, float | None]:
        """Means over the frames. A trial's is all that sampling adds, over the number of trials."""
        return {name: fmean(self._spent[name]) if self._spent[name] else None for name in COSTS}

    @contextmanager
    def _counted(self, part: str, shares: int) -> Iterator[None]:
        with FlopCounterMode(display=False, custom_mapping=packed_flops()) as counter:
            yield
        self._spent[f"gflops_{part}"].append(counter.get_total_flops() / 1e9 / shares)

    @contextmanager
    def _timed(self, part: str, shares: int) -> Iterator[None]:
        start = self._clock()
        yield
        self._spent[f"ms_{part}"].append(1000 * (self._clock() - start) / shares)
