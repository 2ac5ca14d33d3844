"""The cost of uncertainty=moments, and its rank correlation with many MC dropout samples.

python benchmarks/moments.py CHECKPOINT THERMAL_VIDEO [THERMAL_VIDEO ...]
"""

import sys
from pathlib import Path

import numpy as np
from passes import race
from scipy.stats import spearmanr

from vidoubt.boxes import box_iou
from vidoubt.boxes.detections import Detections
from vidoubt.data.footage.frames import ImageReader
from vidoubt.models.detector import Detector
from vidoubt.models.observer import Observer

FRAMES = 25
MANY = 1000
SAME_BOX = 0.9


def twins(ours: list[Detections], theirs: list[Detections]) -> tuple[Detections, Detections]:
    pairs = []
    for one, other in zip(ours, theirs, strict=True):
        if len(other):
            overlap = box_iou(one.boxes, other.boxes) * (one.labels[:, None] == other.labels)
            is_found = overlap.max(axis=1) >= SAME_BOX
            pairs.append((one[is_found], other[overlap.argmax(axis=1)[is_found]]))
    return tuple(map(Detections.joined, zip(*pairs, strict=True)))


def main(checkpoint: str, *paths: str) -> None:
    detector, images = Detector.load(Path(checkpoint)), []
    for video in (ImageReader(Path(path), "thermal") for path in paths):
        numbers = video.frames.numbers
        images += [video.read(n, video.size) for n in numbers[:: len(numbers) // FRAMES]]
    observers = {
        "plain pass": Observer(detector, uncertainty="none"),
        "moments": Observer(detector, uncertainty="moments"),
        "40 samples": Observer(detector, uncertainty="model"),
    }
    found = race(observers, images)

    reference = Observer(detector, uncertainty="model", trials=MANY)
    many = [reference(image).sampled for image in images]
    for least in (0.01, float(detector.threshold)):
        print(f"Rank correlation with {MANY} samples, for scores from {least:.2f}:")
        for name, frames in found.items():
            ours, theirs = twins([each[each.scores >= least] for each in frames], many)
            pairs = {"entropy": (ours.entropy, theirs.entropy)}
            if name == "plain pass":
                pairs["entropy, against information"] = ours.entropy, theirs.information
            else:
                pairs["information"] = ours.information, theirs.information
                pairs["box variance"] = ours.variance.sum(axis=1), theirs.variance.sum(axis=1)
            for key, pair in pairs.items():
                rank, ratio = spearmanr(*pair).statistic, np.median(np.divide(*pair))
                print(f"  {name}, {len(ours)} boxes: {key} {rank:.3f}, median ratio {ratio:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
