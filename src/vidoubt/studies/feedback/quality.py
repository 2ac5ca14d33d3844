"""Stage: learn the detections' quality, from a closed loop over the validation videos.

On its training videos a detector is surer and more often right than it will be again.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vidoubt.boxes.detections import detection_table
from vidoubt.boxes.features import FEATURES, BoxFeatures
from vidoubt.camera.loop import run_loop
from vidoubt.camera.policies import Policy
from vidoubt.camera.quality import LEAST_SCORE, load_quality
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import Sensor
from vidoubt.data.footage.records import CameraSet, CameraVideo
from vidoubt.data.leaks import GAP
from vidoubt.errors import InputError
from vidoubt.meta.fitted import FittedModel
from vidoubt.meta.model import Rows
from vidoubt.meta.splits import inner_gap
from vidoubt.progress import progress
from vidoubt.scores.detection import matched_iou
from vidoubt.studies.building import build
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.feedback.held_out import run_truth
from vidoubt.studies.feedback.judging import data_labels
from vidoubt.studies.feedback.observing import open_observer, restarted, signature
from vidoubt.studies.feedback.playing import seeded_shots

_TH_CONF = 0.2
_CALIBRATING_SHARE = 0.25


def try_quality(folder: Path, *, quality: Path) -> None:
    load_quality(quality)


def fit_quality(
    folder: Path,
    *,
    data: DataSource,
    sensor: dict[str, Any],
    noise: float,
    regions: dict[str, Any],
    frames: int,
    min_iou: float,
    meta: dict[str, Any],
    seed: int,
    **observing: Any,
) -> None:
    """Each video gives an equal share of `frames`, the last quarter of which calibrates."""
    footage: CameraSet = data.open()
    observe, classes = open_observer(**observing)
    own_label = data_labels(classes, footage.classes)

    def rows_of(video: CameraVideo, numbers: Sequence[int]) -> pd.DataFrame:
        steps = run_loop(
            seeded_shots(video, numbers, noise, seed),
            sensor=Sensor(**sensor),
            observer=restarted(observe),
            policy=Policy(name="confidence", classes=len(classes) + 1, th_conf=_TH_CONF),
            predictor=RegionPredictor(**regions),
        )
        found = [each[each.scores >= LEAST_SCORE] for each in (s.sight.sampled for s in steps)]
        table = detection_table(found)
        table["label"] = own_label[table["label"]]
        rows = pd.DataFrame(np.vstack(list(map(BoxFeatures().update, found))), columns=FEATURES)
        rows["iou"] = matched_iou(table, run_truth(video.targets, numbers), min_iou)
        fitted = int((1 - _CALIBRATING_SHARE) * len(numbers))
        rows["calibrates"] = table["time"] >= fitted
        is_apart = rows["calibrates"] | (table["time"] < fitted - inner_gap(GAP, fitted))
        return rows[is_apart & (table["label"] >= 0) & rows["iou"].notna()]

    runs = list(_runs(footage.videos["validation"], frames))
    table = pd.concat(rows_of(*run) for run in progress(runs, "Rating detections", len(runs)))
    if table.empty:
        raise InputError(
            f"policy=learned has nothing to learn from: no detection in the validation videos "
            f"scores {LEAST_SCORE}. Train longer, or use policy=thrifty."
        )
    about = signature(observing["detector"], observing["observer"])
    train, validation = (
        Rows(part[FEATURES].to_numpy()[:, None], part["iou"].to_numpy(np.float32))
        for part in (table[~table["calibrates"]], table[table["calibrates"]])
    )
    try:
        model = FittedModel.fit(
            build(meta), train, validation, features=FEATURES, seed=seed, about=about
        )
    except InputError as error:
        raise InputError(f"policy=learned cannot learn from these detections. {error}") from error
    model.save(folder / "quality.npz")


def _runs(
    videos: Sequence[CameraVideo], frames: int
) -> Iterator[tuple[CameraVideo, Sequence[int]]]:
    for video in videos:
        for numbers in video.part(0, math.ceil(frames / len(videos))).runs():
            yield video, numbers
