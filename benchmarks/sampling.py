"""The cost of 40 MC dropout samples with dropout=backbone, and their agreement with the plain loop.

python benchmarks/sampling.py THERMAL_VIDEO CHECKPOINT [PRECISION]
"""

import sys
from pathlib import Path

import numpy as np
import torch
from passes import race

from vidoubt.boxes import box_iou
from vidoubt.boxes.detections import Detections
from vidoubt.data.footage.frames import ImageReader
from vidoubt.models.anchors import may_score
from vidoubt.models.detector import Detector
from vidoubt.models.dropout import dropout_at
from vidoubt.models.observer import Observer
from vidoubt.models.uncertainty import Samples

FRAMES = 30
SIZE = (256, 336)
LEAST_SCORE = 0.1
TINY = 1e-12  # A single pass has no variance.


class BackboneOnce(Observer):
    """The plain loop over the whole heads."""

    def __init__(self, detector, precision):
        super().__init__(detector, precision=precision)
        self._sampler = self._whole_heads

    def _whole_heads(self, plain, request):
        network = self._stream.network
        with dropout_at(network, {"backbone"}):
            trials = torch.cat([network.outputs(plain.maps) for _ in range(request.samples)])
        offsets, logits = trials.tensor_split([4], dim=2)
        return Samples(may_score(logits, 0.01), lambda at: logits[:, at], lambda at: offsets[:, at])


def agreement(ours: list[Detections], theirs: list[Detections]) -> str:
    rows = []
    for one, other in zip(ours, theirs, strict=True):
        one = one[one.scores >= LEAST_SCORE]
        overlap = box_iou(one.boxes, other.boxes) * (one.labels[:, None] == other.labels)
        twin = other[overlap.argmax(axis=1)]
        ratio = (one.variance.sum(axis=1) + TINY) / (twin.variance.sum(axis=1) + TINY)
        columns = [overlap.max(axis=1), one.scores - twin.scores, one.entropy - twin.entropy]
        rows.append(np.column_stack([*columns, np.log(ratio) / 2]))
    table = np.vstack(rows)
    _, score, entropy, sigma = table[table[:, 0] >= 0.9].T
    return (
        f"{len(score) / len(table):.1%} of {len(table)} found at IoU 0.9; differences in score "
        f"{score.mean():+.4f} ± {score.std():.4f}, entropy {entropy.mean():+.4f} ± "
        f"{entropy.std():.4f}, log box σ {sigma.mean():+.3f} ± {sigma.std():.3f}"
    )


def main(path: str, checkpoint: str, precision: str = "auto") -> None:
    video = ImageReader(Path(path), "thermal")
    numbers = video.frames.numbers
    images = [video.read(number, SIZE) for number in numbers[:: len(numbers) // FRAMES]]
    detector = Detector.load(Path(checkpoint))
    observers = {
        "plain pass": Observer(detector, uncertainty="none", precision=precision),
        "ours": Observer(detector, precision=precision),
        "plain loop": BackboneOnce(detector, precision=precision),
        "plain loop again": BackboneOnce(detector, precision=precision),
    }
    found = race(observers, images)
    for name in ("ours", "plain loop again"):
        print(f"{name} against the plain loop: {agreement(found[name], found['plain loop'])}")


if __name__ == "__main__":
    main(*sys.argv[1:])
