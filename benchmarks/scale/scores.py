"""Scores, each with its jackknife."""

from functools import partial

import numpy as np
import pandas as pd
from harness import case
from inputs import detected, frame_table, true_boxes

from vidoubt.scores.detection import detection_scores
from vidoubt.scores.meta import calibration_scores, meta_scores
from vidoubt.scores.resampling import mean_estimate
from vidoubt.scores.tracking import tracking_scores
from vidoubt.scores.tubes import video_map_estimates
from vidoubt.scores.uncertainty import UNCERTAINTIES, uncertainty_scores


def predictions(rows, seed=0):
    """Of a meta model, with 200 segments in a block."""
    iou = np.random.default_rng(0).uniform(-0.3, 1, rows).clip(0)
    guess = 1 / (1 + np.exp(np.random.default_rng(seed).normal(2 - 4 * iou)))
    answers = {"predicted_iou": guess, "p_false_positive": 1 - guess, "p_calibrated": 1 - guess}
    table = pd.DataFrame({"iou": iou, **answers, "iou_low": guess / 2, "iou_high": guess**0.5})
    return table.astype(np.float32).assign(unit=table.index // 200, split=table.index % 10)


def tracking(frames, objects):
    truth = true_boxes(frames, objects, classes=1)
    tracks = detected(truth)
    tracks["track"] = tracks.groupby(["track", tracks["time"] // 20]).ngroup()  # Ids switch.
    return partial(tracking_scores, tracks, truth, frame_table(frames))


def tube_scores(videos, frames):
    truth = true_boxes(videos * frames, 5).rename(columns={"track": "tube"})
    truth["video"] = truth["time"] // frames
    tubes = detected(truth, tries=4)
    tubes["tube"] = 4 * tubes["tube"] + tubes.index % 4
    return partial(video_map_estimates, tubes, truth, range(videos), rule="trapezoid")


@case("Score AP", 1000, "frames of 10 objects and 50 detections")
def average_precision(frames):
    truth = true_boxes(frames, 10)
    tables = detected(truth, tries=5), truth, frame_table(frames)
    return partial(detection_scores, *tables, classes="ab", threshold=0.5, rule="trapezoid")


@case("Score MOTA, IDF1 and HOTA", 1500, "frames of 10 objects")
def tracking_frames(frames):
    return tracking(frames, 10)


@case("Score MOTA, IDF1 and HOTA", 20, "objects a frame, in 500 frames")
def tracking_objects(objects):
    return tracking(500, objects)


@case("Score video mAP", 100, "clips of 30 frames")
def video_map_clips(videos):
    return tube_scores(videos, 30)


@case("Score video mAP", 1500, "frames in one video")
def video_map_frames(frames):
    return tube_scores(1, frames)


@case("Score uncertainty", 1000, "frames of 10 detections")
def uncertainty(frames):
    rows, rng = detected(true_boxes(frames, 10)), np.random.default_rng(0)
    rows[list(UNCERTAINTIES)] = rng.random((len(rows), len(UNCERTAINTIES)))
    rows["hit"] = 1.0 * (rng.random(len(rows)) < rows["score"])
    return partial(uncertainty_scores, rows, frame_table(frames))


@case("Score a meta model", 38_000, "segments")
def meta(rows):
    table = predictions(rows)
    return lambda: (meta_scores(table), calibration_scores(table))


@case("Jackknife a mean", 10_000, "frames")
def jackknife(frames):
    return partial(mean_estimate, np.arange(frames), frame_table(frames))
