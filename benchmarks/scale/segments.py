"""From softmax to predicted segment quality."""

from functools import partial
from pathlib import Path

import numpy as np
from files import write_meta_model
from harness import case
from inputs import CLASSES, drain, made_up_rows, settings, softmax_clip, to_and_fro

from vidoubt.data.records import Prediction
from vidoubt.meta.evaluation import evaluate
from vidoubt.monitor import Monitor
from vidoubt.segments import SegmentTracker, measure
from vidoubt.studies.building import build
from vidoubt.studies.segment_quality.measure import Run, measure_runs
from vidoubt.studies.segment_quality.track import track_segments


def measuring(clip, frames):
    video = to_and_fro(clip, frames)
    return lambda: drain(measure(probs, target=target, extended=True) for probs, target in video)


def tracking(clip, frames):
    video = to_and_fro([measure(probs) for probs, _ in clip], frames)
    return lambda: drain(map(SegmentTracker().update, video))


def fitting(meta, rows):
    windows, iou = made_up_rows(rows, features=50, lags=3)
    splits = build(settings("split", f"split=paper split.count=2 split.rows={rows}"))
    places = np.zeros(rows, int), np.arange(rows)
    model = build(settings("meta", meta))
    return partial(evaluate, model, windows, iou, splits(*places), groups={}, seed=0, workers=1)


@case("`measure`", 1000, "false segments a frame, in 40 frames of 256x512")
def measure_specks(specks):
    return measuring(softmax_clip(specks), 40)


@case("`measure`", 320, "columns of 256 rows, in 20 frames")
def measure_pixels(columns):
    return measuring(softmax_clip(size=(256, columns)), 20)


@case("`SegmentTracker`", 100, "frames of 256x512")
def track_frames(frames):
    return tracking(softmax_clip(), frames)


@case("`SegmentTracker`", 500, "false segments a frame, in 100 frames")
def track_specks(specks):
    return tracking(softmax_clip(specks), 100)


@case("Measure and track into the cache", 30, "frames of 256x512, 1,000 false segments each")
def stages(frames):
    video = (Prediction(*each, "frame") for each in to_and_fro(softmax_clip(1000), frames))
    runs, classes = [Run("long", range(frames), video)], list(map(str, range(CLASSES)))

    def work():
        measure_runs(Path(), runs, classes=classes, keep_all=False)
        track_segments(Path(), measured=Path(), tracker={})

    return work


@case("Meta model: linear", 3800, "rows of 3x50 features, 2 splits")
def linear(rows):
    return fitting("meta=linear", rows)


@case("Meta model: boosting", 3800, "rows of 3x50 features, 2 splits, 100 trees")
def boosting(rows):
    return fitting("meta=boosting meta.iterations=100", rows)


@case("Meta model: MLP", 3800, "rows of 3x50 features, 2 splits, 3 epochs")
def mlp(rows):
    return fitting("meta=mlp meta.epochs=3", rows)


@case("Meta model: LSTM", 3800, "rows of 3x50 features, 2 splits, 3 epochs")
def lstm(rows):
    return fitting("meta=lstm meta.epochs=3", rows)


@case("`Monitor`", 30, "frames of 256x512, `history=2`")
def monitor(frames):
    update = Monitor(write_meta_model(history=2)).update
    return lambda: drain(update(probs) for probs, _ in to_and_fro(softmax_clip(), frames))
