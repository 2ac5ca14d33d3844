"""Learn the quality of detections, from a closed loop over the validation videos.

The training videos would not do: there a detector is surer and more often right than elsewhere.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from vidoubt.boxes.detections import detection_table
from vidoubt.boxes.features import FEATURES, BoxFeatures
from vidoubt.data.footage.records import CameraSet, CameraVideo
from vidoubt.data.leaks import GAP
from vidoubt.errors import InputError
from vidoubt.meta.model import Rows
from vidoubt.meta.splits import inner_gap
from vidoubt.progress import progress
from vidoubt.scores.detection import matched_iou
from vidoubt.store.formats import read_table, write_table
from vidoubt.studies.building import build
from vidoubt.studies.config import Node
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.feedback.detectors import SSD, OwnDetector
from vidoubt.studies.feedback.rollout import Camera
from vidoubt.studies.feedback.targets import dataset_labels, run_targets

_CALIBRATING_SHARE = 0.25


def try_quality(folder: Path, *, quality: Path) -> None:
    """Stage: refuse a file that is not a quality model."""
    from vidoubt.camera.quality import load_quality

    load_quality(quality)


def collect_detections(
    folder: Path,
    *,
    data: DataSource,
    detector: SSD | OwnDetector,
    camera: Camera,
    frames: int,
    min_iou: float,
) -> None:
    """Stage: store the features and the IoU of the detections in the validation videos.

    Each video gives an equal share of `frames`, the last quarter of which is for calibration.
    """
    from vidoubt.camera.quality import MIN_SCORE

    dataset: CameraSet = data.open()
    classes, start_video = detector.load()
    labels = dataset_labels(classes, dataset.classes)

    def rows_of(video: CameraVideo, numbers: Sequence[int]) -> pd.DataFrame:
        steps = camera.steer(
            camera.frames(video, numbers), start_video(), classes=len(classes), fps=video.fps
        )
        found = [each[each.scores >= MIN_SCORE] for each in (s.sight.sampled for s in steps)]
        table = detection_table(found)
        table["label"] = labels[table["label"]]
        rows = pd.DataFrame(np.vstack(list(map(BoxFeatures().update, found))), columns=FEATURES)
        rows["iou"] = matched_iou(table, run_targets(video.targets, numbers), min_iou)
        fitted = int((1 - _CALIBRATING_SHARE) * len(numbers))
        rows["calibrates"] = table["time"] >= fitted
        is_apart = rows["calibrates"] | (table["time"] < fitted - inner_gap(GAP, fitted))
        return rows[is_apart & (table["label"] >= 0) & rows["iou"].notna()].assign(video=video.name)

    videos = dataset.videos["validation"]
    share = math.ceil(frames / len(videos))
    runs = [(video, numbers) for video in videos for numbers in video.part(0, share).runs()]
    table = pd.concat(rows_of(*run) for run in progress(runs, "Rating detections", len(runs)))
    if table.empty:
        raise InputError(
            f"policy=learned has nothing to learn from: no detection in the validation videos "
            f"scores {MIN_SCORE}. Train longer, or use policy=thrifty."
        )
    write_table(folder / "detections.parquet", table)


def fit_quality(
    folder: Path,
    *,
    collected: Path,
    without: Sequence[str],
    meta: Node,
    seed: int,
    about: dict[str, str],
) -> None:
    """Stage: fit a meta model to the collected detections, `without` those of some videos."""
    from vidoubt.meta.fitted import FittedModel

    table = read_table(collected / "detections.parquet")
    table = table[~table["video"].isin(without)]
    train, calibration = (
        Rows(part[FEATURES].to_numpy()[:, None], part["iou"].to_numpy(np.float32))
        for part in (table[~table["calibrates"]], table[table["calibrates"]])
    )
    model = build(meta, "quality.meta")
    try:
        fitted = FittedModel.fit(
            model, train, calibration, features=FEATURES, seed=seed, about=about
        )
    except InputError as error:
        raise InputError(f"policy=learned cannot learn from these detections. {error}") from error
    fitted.save(folder / "quality.npz")
