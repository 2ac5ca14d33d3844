"""Run trained ACT detectors through a video, for tubelets with their uncertainty; and meter it."""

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
from vidoubt.models.anchors import Outputs, decode_samples, may_score
from vidoubt.models.placement import check_fusion, check_uncertainty, sampled_placements
from vidoubt.models.stream import Pass, Stream, copy_image
from vidoubt.models.uncertainty import Moments, Request, choose_sampler, draw


class Look(NamedTuple):
    """An image's forward passes without dropout, which all its samples share."""

    passes: list[Pass]
    """One for each stream."""
    is_candidate: Tensor
    """The anchors that may reach the score threshold."""
    plain: DetectionSamples
    """Their probabilities and tubelets."""


class ActionObserver:
    """Detects actions frame by frame, and says how uncertain each detection is.

    Calling it with a video's next image gives an `ActionObservation`: the `window` of tubelets that
    end there, and the `sampled` detections in that image. Call `restart` between videos. The
    detectors are copied, and the observer can be pickled, also in the middle of a video.

    Args:
        detectors: One trained ACT, or an RGB and a flow one to fuse.
        dropout: Where to sample it: `temporal`, `spatial`, `all`, `none`, or `apart` for spatial
            and temporal dropout side by side.
        uncertainty, trials, suppression, accelerator, precision: As for `Observer`.

    >>> detector = ActionDetector(classes=["wave"], backbone="resnet10t", top_down=8, frames=3)
    >>> observe = ActionObserver(detector, trials=8, suppression=NMS(score_floor=1e-4, most=5))
    >>> for image in np.zeros((4, 64, 96, 3), np.uint8):
    ...     seen = observe(image)
    >>> seen.sampled.boxes.shape, seen.window.boxes.shape[1:]
    ((5, 4), (3, 4))
    """

    def __init__(
        self,
        *detectors: ActionDetector,
        uncertainty: str = "model",
        dropout: str = "temporal",
        trials: int = 40,
        suppression: NMS = ActionDetector.SUPPRESSION,
        accelerator: str = "auto",
        precision: str | int = "auto",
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
                [choose_sampler(each, uncertainty, sites[placement]) for each in streams]
                for placement in placements
            ]
        self.device = streams[0].device
        self.frames = detectors[0].network.frames
        self._request = Request(suppression.score_floor, trials, on_average=True)
        self._suppression = suppression
        self.restart()

    @property
    def has_begun(self) -> bool:
        """Whether an image has been seen since the last `restart`."""
        return bool(self._size)

    def restart(self) -> None:
        """Forget the frames so far, before another video."""
        self._flow = FlowStack()
        self._size: tuple[int, ...] = ()
        for stream in self._streams.values():
            stream.restart()

    def __call__(self, image: RGBImage, flow: RGBImage | None = None) -> ActionObservation:
        """Detect in the window that ends with `image`: any uint8 array or view (rows, columns, 3).

        `flow` is a stored image of the motion that led to `image`. By default it is computed.
        """
        return self.sample(self.look(image, flow))

    @torch.inference_mode()
    def look(self, image: RGBImage, flow: RGBImage | None = None) -> Look:
        """The first half of a call: the forward passes without dropout."""
        image, flow = copy_image(image), None if flow is None else copy_image(flow, "flow")
        if self.has_begun and self._size != image.shape[:2]:
            raise InputError("A video's images must have one size. Call restart() between videos.")
        self._size = image.shape[:2]
        passes = [
            stream.advance(image if name == "rgb" else self._flow.update(image, flow))
            for name, stream in self._streams.items()
        ]
        logits = torch.stack([each.outputs[:, 4 * self.frames :] for each in passes])
        is_candidate = may_score(logits, self._request.threshold)
        outputs = [each.outputs[None, is_candidate] for each in passes]
        return Look(passes, is_candidate, self._fused(outputs, passes[0].anchors[is_candidate]))

    @torch.inference_mode()
    def sample(self, look: Look) -> ActionObservation:
        """The second half of a call: the uncertainty."""
        if self._moments:
            (probs,), (boxes,) = look.plain
            spread = self._moments(look.passes, look.is_candidate.nonzero()[:, 0], self._size)
            latest = nms(
                probs,
                boxes[:, -4:],
                self._suppression,
                lambda rows: Spread(*(each[rows] for each in spread)),
            )
            return ActionObservation(self._window(look, probs, spread), latest)
        (samples, chosen), *others = (
            draw(each, look.passes, self._request, self._request.threshold, look.is_candidate)
            for each in self._samplers
        )
        is_plain = look.is_candidate[chosen].cpu().numpy()
        own = DetectionSamples(*(each[:, is_plain] for each in samples))
        window = self._window(look, own.probs.mean(axis=0), sample_spread(own))
        return ActionObservation(
            window, self._latest(samples), *(self._latest(each) for each, _ in others)
        )

    def _window(self, look: Look, mean_probs: np.ndarray, spread: Spread) -> Proposals:
        (probs,), (boxes,) = look.plain
        tubelets = boxes.reshape(-1, self.frames, 4)
        return Proposals(
            tubelets, probs[:, 1:], entropy=entropy(mean_probs), variance=spread.variance
        )

    def _fused(self, outputs: Sequence[Outputs], anchors: Tensor) -> DetectionSamples:
        """The streams' mean scores, and the first one's boxes."""
        streams = [decode_samples(each, anchors, self._size, self.frames) for each in outputs]
        return DetectionSamples(np.mean([each.probs for each in streams], axis=0), streams[0].boxes)

    def _latest(self, samples: DetectionSamples) -> Detections:
        return merge_by_anchor(samples.latest(), self._suppression)


COSTS = ("gflops_once", "gflops_trial", "ms_once", "ms_trial")

_COUNT_EVERY = 47  # A prime, so that it keeps step with neither the sensor nor the clips.


class Meter:
    """Wraps an `ActionObserver`, and measures the FLOPs and time of its plain pass and its samples.

    Counting FLOPs slows a frame, so a few frames are counted and all the others timed. A video's
    first frame is left out, since it also stands in for those before it.
    """

    def __init__(self, observer: ActionObserver, trials: int) -> None:
        self._observer, self._trials, self._frame = observer, trials, 0
        self._spent: dict[str, list[float]] = defaultdict(list)
        # On a CPU, the time during which other jobs had the core is not this network's.
        self._clock = thread_time if observer.device.type == "cpu" else perf_counter

    def __call__(self, image: RGBImage, flow: RGBImage | None = None) -> ActionObservation:
        if not self._observer.has_begun:
            return self._observer(image, flow)
        measured = self._timed if self._frame % _COUNT_EVERY else self._counted
        self._frame += 1
        with measured("once", 1):
            look = self._observer.look(image, flow)
        with measured("trial", self._trials):
            return self._observer.sample(look)

    def costs(self) -> dict[str, float | None]:
        """Means over the frames. A sample's cost is all that sampling adds, over their number."""
        return {name: fmean(self._spent[name]) if self._spent[name] else None for name in COSTS}

    @contextmanager
    def _counted(self, part: str, shares: int) -> Iterator[None]:
        with FlopCounterMode(display=False) as counter:
            yield
        self._spent[f"gflops_{part}"].append(counter.get_total_flops() / 1e9 / shares)

    @contextmanager
    def _timed(self, part: str, shares: int) -> Iterator[None]:
        start = self._clock()
        yield
        self._spent[f"ms_{part}"].append(1000 * (self._clock() - start) / shares)
