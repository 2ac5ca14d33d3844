import pandas as pd
import pytest

from vidoubt.arrays import XYXY
from vidoubt.boxes.detections import VARIANCES
from vidoubt.store.formats import read_record, read_table, write_table
from vidoubt.studies.action_feedback.score import score_actions

LEFT, RIGHT = ([x, 0.0, x + 9, 9.0] for x in (0.0, 20.0))


def test_two_actors_and_a_gap_make_four_tubes(tmp_path):
    """The detector numbers its classes the other way round, and misses one of the four."""
    numbers = [1, 2, 3, 7, 8, 9]
    frames = pd.DataFrame({"frame": numbers, "run": [0] * 3 + [1] * 3, "video": "v"})
    write_table(tmp_path / "frames.parquet", frames.assign(unit="v", fps=30, is_labelled=True))
    write_table(tmp_path / "sent.parquet", pd.DataFrame({"bits": [8] * 6, "regions": 0}))
    rows = [(time, track, *box) for time in range(6) for track, box in enumerate([LEFT, RIGHT])]
    truth = pd.DataFrame(rows, columns=["time", "track", *XYXY])
    write_table(tmp_path / "truth.parquet", truth.assign(label=0, ignored=False))
    found = truth.query("time < 3 or track == 0").assign(
        label=1, score=0.9, **dict.fromkeys(["entropy", "information", *VARIANCES], 0.1)
    )
    for name in ("host", "sensed"):
        write_table(tmp_path / f"{name}.parquet", found)
    tubes = found.join(frames[["video", "frame"]], on="time").rename(columns={"track": "tube"})
    write_table(tmp_path / "tubes.parquet", tubes.drop(columns="time"))

    (out := tmp_path / "scored").mkdir()
    classes = {"classes": ["sit", "run"], "detector_classes": ["run", "sit"]}
    rules = {"threshold": 0.5, "ap_rule": "voc", "min_iou": 0.5}
    score_actions(out, held_out=tmp_path, loop=tmp_path, **classes, **rules)
    metrics = read_record(out / "metrics.json")
    assert [metrics[key] for key in ("map", "video_map_50", "fn")] == pytest.approx([0.75, 0.75, 3])
    kept = read_table(out / "tubes.parquet").groupby(["tube", "class"])["frame"].agg(list)
    assert kept.to_dict() == {(0, "sit"): [1, 2, 3], (1, "sit"): [1, 2, 3], (2, "sit"): [7, 8, 9]}
