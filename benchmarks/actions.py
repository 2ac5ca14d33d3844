"""What ACT gains from sliding windows, and from sampling temporal dropout in the heads alone.

python benchmarks/actions.py CHECKPOINT VIDEO [VIDEO ...]

Every contender runs the same fused network in the same precision, and decodes the same way.
"""

import sys
from collections import deque
from pathlib import Path

import numpy as np
import torch
from timing import Stopwatch

from vidoubt.data.footage.frames import ImageReader
from vidoubt.models.action_detector import ActionDetector
from vidoubt.models.action_observer import ActionObserver
from vidoubt.models.uncertainty import NetworkDropout

FRAMES = 10


def whole_windows(detector):
    """All of a window's frames pass the CNN, in one batch."""
    observer = ActionObserver(detector, uncertainty="none")
    stream = observer._streams["rgb"]
    network, dtype = stream.network, stream.dtype

    def run(frames, window: deque):
        window.extend([frames] * (1 if window else network.frames))
        with torch.autocast(frames.device.type, dtype, enabled=dtype != torch.float32):
            levels = [each.to(dtype).split(1) for each in network.features(torch.cat(list(window)))]
            maps = network.aggregate(list(zip(*levels, strict=True)))
            return maps, network.outputs(maps)

    stream.run = run
    return observer


def full_passes(detector):
    """Each sample passes the whole network, though only with the window's newest frame."""
    observer = ActionObserver(detector)
    observer._samplers = [[NetworkDropout(observer._streams["rgb"], {"temporal"})]]
    return observer


def best(sights, column):
    return np.array([getattr(each.sampled, column)[0] for each in sights if len(each.sampled)])


def main(checkpoint: str, *paths: str) -> None:
    detector = ActionDetector.load(Path(checkpoint))
    observers = {
        "sliding windows": ActionObserver(detector, uncertainty="none"),
        "whole windows": whole_windows(detector),
        "40 temporal samples": ActionObserver(detector),
        "40 full passes": full_passes(detector),
    }
    torch.manual_seed(0)
    watch, seen = Stopwatch(), {name: [] for name in observers}
    for path in paths:
        video = ImageReader(Path(path), "rgb")
        first, *images = (video.read(n, video.size) for n in video.frames.numbers[: FRAMES + 1])
        for name, observer in observers.items():
            observer.restart()
            observer(first)
            seen[name] += map(watch.timed(name, observer), images)
    for name, seconds in watch.seconds.items():
        print(f"{name}: {1000 * seconds / len(seen[name]):.1f} ms a frame")
    names = list(observers)
    for ours, theirs in (names[:2], names[2:]):
        print(f"{ours}: {watch.seconds[theirs] / watch.seconds[ours]:.1f}x faster than {theirs}")
        for column in ("scores", "entropy", "information", "variance"):
            one, other = best(seen[ours], column), best(seen[theirs], column)
            print(
                f"  best box's {column}: means {one.mean():.4f} and {other.mean():.4f}, "
                f"at most {np.abs(one - other).max():.4f} apart"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
