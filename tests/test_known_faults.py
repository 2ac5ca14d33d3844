"""Faults that users of similar tools report, where no test of a part already covers them."""

import numpy as np
import pandas as pd
import pytest
import torch
from detectors import lively, lively_act, picture
from samples import softmax_video

from vidoubt.arrays import XYXY
from vidoubt.boxes import Sort
from vidoubt.boxes.detections import VARIANCES
from vidoubt.models.action_observer import ActionObserver
from vidoubt.models.observer import Observer
from vidoubt.segments import SegmentTracker, measure
from vidoubt.store.formats import read_table, write_table
from vidoubt.studies.feedback.evaluation import Scoring, score_loop

BOX = [0.0, 0.0, 9.0, 9.0]


@pytest.mark.parametrize(("make", "observer"), [(lively, Observer), (lively_act, ActionObserver)])
def test_batch_norm_stays_off_while_dropout_is_sampled(make, observer):
    def seen(model):
        torch.manual_seed(0)
        return observer(model, dropout="all", trials=4, precision="32-true")(picture()).sampled

    model = make(train_dropout="all")
    before = {name: value.clone() for name, value in model.state_dict().items()}
    expected, found = seen(model), seen(model.train())
    assert np.median(found.variance) > 0
    np.testing.assert_array_equal(found.scores, expected.scores)
    assert any("running_mean" in name for name in before)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("uncertainty", ["model", "moments", "data"])
def test_a_certain_detector_has_no_entropy_in_half_precision(uncertainty):
    model = lively()
    with torch.no_grad():
        for head in model.network.heads:
            head.bias.view(-1, model.network.width)[:, 5] = 3000  # The others' softmax is 0.
    observer = Observer(model, uncertainty=uncertainty, trials=4, precision="bf16-mixed")
    sampled = observer(picture()).sampled
    assert len(sampled)
    np.testing.assert_allclose([sampled.entropy, sampled.information], 0, atol=1e-5)


def test_a_softmax_of_half_precision_logits_has_a_finite_entropy():
    logits = torch.tensor(np.log(softmax_video(1)[0][0]) * 20).half()
    probs = logits.softmax(dim=0).numpy()
    assert (probs == 0).any()
    segments, exact = measure(probs), torch.special.entr(logits.double().softmax(dim=0)).sum(dim=0)
    total = segments.columns["E"] @ segments.columns["S"] * np.log(len(probs))
    assert total == pytest.approx(exact.sum().item(), rel=0.02)


def test_a_new_tracker_counts_anew():
    segments = measure(softmax_video(1)[0][0])
    first, second = (SegmentTracker().update(segments).tolist() for _ in range(2))
    assert max(first) > 0
    assert first == second
    assert [Sort().update([BOX])[0].tolist() for _ in range(2)] == [[1], [1]]


def test_no_box_track_passes_to_the_next_video(tmp_path):
    """The second video's only object stands where track 2 of the first video stood."""
    frames = pd.DataFrame({"video": list("aabb"), "frame": [1, 2, 1, 2], "run": [0, 0, 1, 1]})
    write_table(tmp_path / "frames.parquet", frames.assign(fps=30, is_labelled=True))
    write_table(tmp_path / "sent.parquet", pd.DataFrame({"bits": [8] * 4, "regions": 0}))
    rows = [(time, 0, *BOX) for time in range(4)] + [(t, 1, 50, 0, 59, 9) for t in range(2)]
    truth = pd.DataFrame(rows, columns=["time", "track", *XYXY]).assign(label=0, ignored=False)
    truth = truth.sort_values(["time", "track"], ascending=[True, False], ignore_index=True)
    for name in ("targets", "track_targets"):
        write_table(tmp_path / f"{name}.parquet", truth)
    found = truth.assign(score=0.9, **dict.fromkeys(["entropy", "information", *VARIANCES], 0.1))
    for name in ("host", "sensed"):
        write_table(tmp_path / f"{name}.parquet", found.drop(columns=["track", "ignored"]))
    scoring = Scoring(["car"], ["car"], threshold=0.5, ap_rule="voc", min_iou=0.5)
    score_loop(tmp_path, targets=tmp_path, loop=tmp_path, scoring=scoring, sort={})
    tracks = read_table(tmp_path / "tracks.parquet").query("x1 < 25")
    assert tracks.groupby("video")["track"].agg(list).to_dict() == {"a": [2, 2], "b": [1, 1]}
