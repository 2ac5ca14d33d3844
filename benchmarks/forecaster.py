"""mIoU of forecasters on the last 40 frames of CamVid's 15 Hz video, beside copy-last.

python benchmarks/forecaster.py CAMVID_ROOT CHECKPOINT...
"""

import sys
from pathlib import Path

import numpy as np
import torch

from vidoubt.data.camvid import read_camvid
from vidoubt.data.labels import fill_unlabelled
from vidoubt.models.forecaster import Forecaster
from vidoubt.scores.miou import MeanIoU

SCORED_FRAMES = 40


def main(root: str, *checkpoints: str) -> None:
    camvid = read_camvid(
        root=root, classes=11, ignore=[11], things=[], size=(180, 240), smoothing=1, margin=0
    )
    (video,) = camvid.videos["held_out"]
    truth = np.stack([video.read(number) for number in video.numbers])
    filled = torch.from_numpy(np.stack([fill_unlabelled(frame) for frame in truth]))
    for checkpoint in checkpoints:
        model, score = Forecaster.load(Path(checkpoint)), MeanIoU(len(camvid.classes))
        for frame in range(len(truth) - SCORED_FRAMES, len(truth)):
            forecast = model.forecast(filled[None, frame - model.context : frame]).probs[0]
            target = torch.from_numpy(truth[frame])
            score.update(target, miou=forecast.argmax(0), miou_copy_last=filled[frame - 1])
        print(checkpoint, *(f"{name} {100 * value:.2f}" for name, value in score.finish().items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
