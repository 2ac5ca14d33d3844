import numpy as np
import pandas as pd
import pytest
from samples import SIZE, softmax_video

from vidoubt.data.records import Prediction
from vidoubt.segments import SegmentTracker, measure
from vidoubt.store.formats import TableWriter
from vidoubt.studies.segment_quality.measure import Run, measure_runs
from vidoubt.studies.segment_quality.track import track_segments


@pytest.mark.parametrize("blank", [[], [0, 2, 3, 4, 5, 6, 10, 11]])
def test_tracks_run_on_across_parts_of_the_table_and_frames_with_no_row(
    tmp_path, monkeypatch, blank
):
    monkeypatch.setattr(TableWriter, "_MOST_WAITING", 3)
    video, truth = softmax_video(12)
    # No segment of a chequerboard has an interior.
    video[blank] = np.eye(4)[:, np.indices(SIZE).sum(axis=0) % 2]
    predictions = map(Prediction, video, truth, ["frame"] * 12, strict=False)
    measure_runs(tmp_path, [Run("v", range(12), predictions)], classes="abcd", keep_all=False)
    track_segments(tmp_path, measured=tmp_path, tracker={})

    tracker = SegmentTracker()
    expected = np.concatenate([tracker.update(measure(probs)) for probs in video])
    found = pd.read_parquet(tmp_path / "track_ids.parquet")["track"]
    assert found.tolist() == expected[expected >= 0].tolist()
    assert {*pd.read_parquet(tmp_path / "tracks.parquet")["time"]} == {*range(12)} - {*blank}
