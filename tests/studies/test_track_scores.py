"""Tracking scores, from a data set's label file through the stages of a job."""

import shutil

import pandas as pd
import pytest
from footage_samples import settings_of, write_frames, write_rows

from vidoubt.arrays import XYXY
from vidoubt.boxes.detections import VARIANCES
from vidoubt.data.footage.tracks import read_mot_boxes
from vidoubt.store.formats import read_record, write_table
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.feedback.evaluation import Scoring, score_loop
from vidoubt.studies.feedback.targets import read_targets
from vidoubt.studies.leaks import compare_videos


def metrics(folder, frames, found):
    """Of a loop whose detector found these boxes, in the sequence under `folder/data`."""
    write_frames(folder / "data/img1", range(1, frames + 1))
    data = {"root": str(folder / "data"), "shares": {"held_out": 1}, "height": None}
    source = DataSource(settings_of("mot") | data)
    compare_videos(folder, data=source, splits=["held_out"], least_run=1, by_content=True)
    read_targets(folder, data=source, split="held_out", places=folder / "places.parquet")
    write_table(folder / "sent.parquet", pd.DataFrame({"bits": [8] * frames, "regions": 0}))
    measures = dict.fromkeys(["score", "entropy", "information", *VARIANCES], 0.9)
    for name in ("host", "sensed"):
        write_table(folder / f"{name}.parquet", found.assign(label=0, **measures))
    scoring = Scoring(["person"], ["person"], threshold=0.5, ap_rule="voc", min_iou=0.5)
    score_loop(folder, targets=folder, loop=folder, scoring=scoring, sort={})
    return read_record(folder / "metrics.json")


def standing(*places):
    rows = [(time, x, 0.0, x + 9, 9.0) for time in (0, 1) for x in places]
    return pd.DataFrame(rows, columns=["time", *XYXY])


def test_sort_on_mot16_gets_trackevals_counts(shared, tmp_path):
    sequence = shared / "data/mot/MOT16-09"
    (tmp_path / "data/gt").mkdir(parents=True)
    shutil.copyfile(sequence / "gt/gt.txt", tmp_path / "data/gt/gt.txt")
    found = read_mot_boxes(sequence / "det/det.txt").sort_values("frame", kind="stable")
    scores = metrics(tmp_path, 525, found[XYXY].assign(time=found["frame"] - 1))
    assert (scores["track_fp"], scores["switches"]) == (923, 92)


def test_tracks_are_scored_against_all_of_mots_boxes_uncut(tmp_path):
    """A pedestrian is mostly out of view, and a car takes a track from a static person."""
    boxes = [(1, -20, 0, 29, 9, 1, 1), (2, 30, 0, 9, 9, 0, 3), (3, 31, 0, 9, 9, 0, 7)]
    write_rows(tmp_path / "data/gt/gt.txt", *[(t, *box, 1) for t in (1, 2) for box in boxes])
    scores = metrics(tmp_path, 2, standing(0.0, 30.0))
    assert [scores[key] for key in ("map", "track_fp", "track_fn")] == [1, 4, 2]


@pytest.mark.parametrize(("id_", "is_scored"), [(1, True), (-1, False)])
def test_only_truth_with_identities_scores_tracks(tmp_path, id_, is_scored):
    write_rows(tmp_path / "data/gt/gt.txt", *[(t, id_, 0, 0, 9, 9, 1, 1, 1) for t in (1, 2)])
    scores = metrics(tmp_path, 2, standing(0.0))
    assert scores["map"] == 1
    for key in ("mota", "idf1", "hota", "switches", "track_fp", "track_fn"):
        assert pd.notna(scores[key]) == is_scored
