import pandas as pd
import pytest
import torch
from detectors import action_detector, detections, detector

from vidoubt.arrays import XYXY
from vidoubt.boxes.detections import VARIANCES
from vidoubt.store.formats import read_record, read_table, write_table
from vidoubt.studies.action_feedback.evaluation import score_actions
from vidoubt.studies.feedback.evaluation import Scoring

LEFT, RIGHT = ([x, 0.0, x + 9, 9.0] for x in (0.0, 20.0))


def test_two_actors_and_a_gap_make_four_tubes(tmp_path):
    """The detector numbers its classes the other way round, and misses one of the four."""
    numbers = [1, 2, 3, 7, 8, 9]
    frames = pd.DataFrame({"frame": numbers, "run": [0] * 3 + [1] * 3, "video": "v"})
    write_table(tmp_path / "frames.parquet", frames.assign(unit="v", fps=30, is_labelled=True))
    write_table(tmp_path / "sent.parquet", pd.DataFrame({"bits": [8] * 6, "regions": 0}))
    rows = [(time, track, *box) for time in range(6) for track, box in enumerate([LEFT, RIGHT])]
    truth = pd.DataFrame(rows, columns=["time", "track", *XYXY])
    write_table(tmp_path / "targets.parquet", truth.assign(label=0, ignored=False))
    found = truth.query("time < 3 or track == 0").assign(
        label=1, score=0.9, **dict.fromkeys(["entropy", "information", *VARIANCES], 0.1)
    )
    for name in ("host", "sensed"):
        write_table(tmp_path / f"{name}.parquet", found)
    tubes = found.join(frames[["video", "frame"]], on="time").rename(columns={"track": "tube"})
    write_table(tmp_path / "tubes.parquet", tubes.drop(columns="time"))

    (out := tmp_path / "scored").mkdir()
    scoring = Scoring(["sit", "run"], ["run", "sit"], threshold=0.5, ap_rule="voc", min_iou=0.5)
    score_actions(out, targets=tmp_path, loop=tmp_path, scoring=scoring)
    metrics = read_record(out / "metrics.json")
    assert [metrics[key] for key in ("map", "video_map_50", "fn")] == pytest.approx([0.75, 0.75, 3])
    kept = read_table(out / "tubes.parquet").groupby(["tube", "class"])["frame"].agg(list)
    assert kept.to_dict() == {(0, "sit"): [1, 2, 3], (1, "sit"): [1, 2, 3], (2, "sit"): [7, 8, 9]}


def scores_of(folder, truth, found):
    """From rows of time, track and x, and those found also with a score. Boxes are 10 × 10."""

    def table(rows, *more):
        rows = pd.DataFrame(rows, columns=["time", "track", "x1", *more])
        return rows.assign(y1=0.0, x2=rows["x1"] + 10.0, y2=10.0, label=0)

    frames = pd.DataFrame({"frame": [0, 1], "run": 0, "video": "v", "unit": "v"})
    write_table(folder / "frames.parquet", frames.assign(fps=30, is_labelled=True))
    write_table(folder / "sent.parquet", pd.DataFrame({"bits": [8, 8], "regions": 0}))
    write_table(folder / "targets.parquet", table(truth).assign(ignored=False))
    found = table(found, "score").assign(**dict.fromkeys(["entropy", "information", *VARIANCES], 1))
    for name in ("host", "sensed"):
        write_table(folder / f"{name}.parquet", found)
    tubes = found.rename(columns={"track": "tube", "time": "frame"}).assign(video="v")
    write_table(folder / "tubes.parquet", tubes)
    scoring = Scoring(["a"], ["a"], threshold=0.5, ap_rule="trapezoid", min_iou=0.5)
    score_actions(folder, targets=folder, loop=folder, scoring=scoring)
    return read_record(folder / "metrics.json")


ACTORS = [(time, track, x) for time in (0, 1) for track, x in enumerate([0.0, 3.0])]
FOUND = [(time, *box) for time in (0, 1) for box in [(0, 0.0, 0.9), (1, 1.0, 0.8)]]


def test_a_detection_takes_the_best_actor_that_is_still_free(tmp_path):
    metrics = scores_of(tmp_path, ACTORS, FOUND)
    assert [metrics[key] for key in ("map", "sampled_map", "video_map_50")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("make", "shape", "expected"),
    [(detector, (1, 64, 96, 3), [0.5, 0.9]), (action_detector, (1, 3, 64, 96, 3), [1, 0.8])],
)
def test_validation_matches_boxes_as_its_study_does(monkeypatch, make, shape, expected):
    found = detections([[0, 0, 10, 10], [1, 0, 11, 10]], [0.9, 0.8])
    monkeypatch.setattr("vidoubt.models.detector.merge_by_anchor", lambda *_: found)
    model, logged = make().eval(), {}
    model.log = lambda name, value, **_: logged.update({name: value})
    actors, labels = torch.tensor([[[0, 0, 10, 10], [3, 0, 13, 10]]]), torch.tensor([[0, 0]])
    with torch.no_grad():
        model.validation_step((torch.zeros(shape, dtype=torch.uint8), actors, labels))
    model.on_validation_epoch_end()
    assert [logged["map"], model.threshold.item()] == pytest.approx(expected)


def test_actors_without_identities_give_no_video_map(tmp_path):
    metrics = scores_of(tmp_path, [(time, -1, x) for time, _, x in ACTORS], FOUND)
    assert [metrics[key] for key in ("map", "video_map_20", "video_map_50")] == [1, None, None]
