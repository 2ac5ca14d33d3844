import tracemalloc

import motmetrics
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import frame_weights
from trackeval.metrics import HOTA

from vidoubt.arrays import XYXY
from vidoubt.boxes import box_iou
from vidoubt.scores.tracking import tracking_scores

MOTMETRICS = {
    "mota": "mota",
    "idf1": "idf1",
    "track_fp": "num_false_positives",
    "track_fn": "num_misses",
    "switches": "num_switches",
}


def frames_of(count, run=1000, unit=2):
    time = np.arange(count)
    return pd.DataFrame({"video": "a", "run": time // run, "unit": time // unit})


def table(rows):
    """From rows of time, track, label and x, with boxes of 10 × 10."""
    rows = [(time, track, label, x, 0, x + 10, 10, False) for time, track, label, x in rows]
    return pd.DataFrame(rows, columns=["time", "track", "label", *XYXY, "ignored"])


def crowd(rng):
    """Boxes that come, go and cross, so that every assignment is contested."""
    return table(
        (time, 7 * track, label, 3 * track + rng.normal(0, 2))
        for time, track, label in np.ndindex(12, 4, 2)
        if rng.random() < 0.7
    )


def read_mot(path):
    frame, track, x, y, width, height = np.loadtxt(path, delimiter=",", usecols=range(6)).T
    boxes = pd.DataFrame(np.transpose([x, y, x + width, y + height]), columns=XYXY)
    return boxes.assign(time=frame.astype(int) - 1, track=track.astype(int), label=0, ignored=False)


def values(tracks, truth, frames):
    return {name: each.value for name, each in tracking_scores(tracks, truth, frames).items()}


def by_oracles(tracks, truth, frames):
    accumulators, hotas = [], {}
    for run, times in frames.groupby("run").indices.items():
        for label in truth.label.unique():
            data, boxes = {}, []
            for name, rows in {"gt": truth, "tracker": tracks}.items():
                rows = rows[rows.time.isin(times) & (rows.label == label)].sort_values("track")
                names, ids = np.unique(rows.track, return_inverse=True)
                data |= {f"num_{name}_ids": len(names), f"num_{name}_dets": len(rows)}
                data[f"{name}_ids"] = [ids[rows.time == time] for time in times]
                boxes.append([rows[XYXY].to_numpy()[rows.time == time] for time in times])
            data["similarity_scores"] = overlaps = list(map(box_iou, *boxes, strict=False))
            hotas[run, label] = HOTA().eval_sequence(data)
            accumulators.append(motmetrics.MOTAccumulator(auto_id=True))
            for *ids, iou in zip(data["gt_ids"], data["tracker_ids"], overlaps, strict=True):
                accumulators[-1].update(*ids, np.where(iou >= 0.5, 1 - iou, np.nan))
    summary = motmetrics.metrics.create().compute_many(
        accumulators, metrics=list(MOTMETRICS.values()), generate_overall=True
    )
    return {ours: summary.loc["OVERALL", theirs] for ours, theirs in MOTMETRICS.items()} | {
        "hota": HOTA().combine_classes_det_averaged(hotas)["HOTA"].mean()
    }


@pytest.mark.parametrize(
    ("sequence", "file", "expected"),
    [
        ("TUD-Campus", "mota/{}.txt", [0.5265, 0.5577, 13, 150, 7]),
        ("TUD-Stadtmitte", "mota/{}.txt", [0.5640, 0.6446, 45, 452, 7]),
        ("TUD-Campus", "sort/{}/tracks.txt", [0.6267, 0.6065, 15, 113, 6]),
        ("TUD-Stadtmitte", "sort/{}/tracks.txt", [0.7171, 0.7347, 22, 295, 10]),
    ],
)
def test_real_sequences_get_the_reference_scores(shared, sequence, file, expected):
    truth = read_mot(shared / "data/mot" / sequence / "gt/gt.txt")
    tables = read_mot(shared / "expected" / file.format(sequence)), truth
    frames = frames_of(truth.time.max() + 1)
    ours = values(*tables, frames)
    assert [ours[name] for name in MOTMETRICS] == pytest.approx(expected, abs=5e-5)
    assert ours == pytest.approx(by_oracles(*tables, frames))


@given(st.integers(0, 1000))
@settings(max_examples=15)
def test_runs_and_classes_are_pooled_as_the_oracles_pool_them(seed):
    rng, frames = np.random.default_rng(seed), frames_of(12, run=7)
    tracks, truth = (crowd(rng).sample(frac=1, random_state=seed) for _ in range(2))
    assert values(tracks, truth, frames) == pytest.approx(by_oracles(tracks, truth, frames))


def test_a_new_id_is_a_switch_unless_a_new_run_begins():
    truth = table((time, 1, 0, 0) for time in range(4))
    tracks = truth.assign(track=[5, 5, 6, 6])
    perfect = {"mota": 1, "idf1": 1, "hota": 1, "switches": 0, "track_fp": 0, "track_fn": 0}
    assert values(tracks, truth, frames_of(4, run=2)) == perfect
    assert values(tracks, truth, frames_of(4)) == pytest.approx(
        perfect | {"mota": 0.75, "idf1": 0.5, "hota": 0.5**0.5, "switches": 1}
    )


def test_replicates_reweight_frames_and_keep_the_assignments():
    # Track 5 has the object in frames 0 to 2, track 6 in frame 3, and none in frames 4 and 5.
    truth, frames = table((time, 1, 0, 0) for time in range(6)), frames_of(6)
    scores = tracking_scores(truth[:4].assign(track=[5, 5, 5, 6]), truth, frames)
    weights = frame_weights(frames)
    expected = {
        "switches": weights[:, 3],
        "mota": weights[:, :3].sum(axis=1) / 6,
        "idf1": 2 * weights[:, :3].sum(axis=1) / (6 + weights[:, :4].sum(axis=1)),
        "hota": np.sqrt(weights[:, :4] @ [3 / 6, 3 / 6, 3 / 6, 1 / 6] / 6),
    }
    for name, replicates in expected.items():
        np.testing.assert_allclose(scores[name].replicates, replicates, atol=1e-12)


def test_memory_grows_with_the_boxes_and_not_with_objects_times_tracks():
    def peak(count):
        """Every box is another object."""
        truth = table((at // 20, at, 0, 20 * (at % 20)) for at in range(20 * count))
        tracemalloc.start()
        assert values(truth, truth, frames_of(count, unit=count))["idf1"] == 1
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(100) < 6 * peak(20)


def test_ignored_boxes_excuse_tracks_of_their_class_that_match_nothing_else():
    truth = table([(0, 1, 0, 0), (0, 2, 0, 2), (0, 3, 0, 50), (1, 3, 0, 50)])
    truth["ignored"] = truth.track > 1
    tracks = table([(0, 1, 0, 0), (0, 2, 0, 2), (0, 3, 0, 50), (0, 4, 0, 51), (0, 5, 1, 50)])
    assert values(tracks, truth, frames_of(2)) == values(tracks[::4], truth[:1], frames_of(2))


@pytest.mark.parametrize(
    ("found", "wanted", "mota", "others"), [(0, 0, np.nan, np.nan), (1, 0, np.nan, 0), (0, 1, 0, 0)]
)
def test_empty_and_half_empty_tables(found, wanted, mota, others):
    scores = values(table([(0, 1, 0, 0)] * found), table([(0, 1, 0, 0)] * wanted), frames_of(4))
    counts = {"switches": 0, "track_fp": found, "track_fn": wanted}
    np.testing.assert_equal(scores, {"mota": mota, "idf1": others, "hota": others} | counts)
