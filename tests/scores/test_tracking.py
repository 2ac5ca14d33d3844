import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import frame_weights
from trackeval.datasets import MotChallenge2DBox
from trackeval.metrics import CLEAR, HOTA, Identity

from vidoubt.arrays import XYXY
from vidoubt.boxes import Sort, box_iou
from vidoubt.data.footage.tracks import read_mot_boxes, read_mot_truth
from vidoubt.scores.tracking import tracking_scores

TRACKEVAL = {
    "mota": "MOTA",
    "idf1": "IDF1",
    "track_fp": "CLR_FP",
    "track_fn": "CLR_FN",
    "switches": "IDSW",
    "hota": "HOTA",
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


def values(tracks, truth, frames):
    return {name: each.value for name, each in tracking_scores(tracks, truth, frames).items()}


def of_files(tracker, gt, length):
    tracks, truth = read_mot_boxes(tracker).assign(label=0), read_mot_truth(gt)
    return values(*(t.assign(time=t.frame - 1) for t in (tracks, truth)), frames_of(length))


def pooled(sequences):
    """TrackEval's scores."""
    found = {}
    for metric in (CLEAR({"PRINT_CONFIG": False}), Identity({"PRINT_CONFIG": False}), HOTA()):
        found |= metric.combine_sequences(dict(enumerate(map(metric.eval_sequence, sequences))))
    return {ours: np.mean(found[theirs]) for ours, theirs in TRACKEVAL.items()}


def by_trackeval(tracker, gt, length, benchmark):
    dataset = MotChallenge2DBox(
        {
            "BENCHMARK": benchmark,
            "GT_LOC_FORMAT": str(gt),
            "SEQ_INFO": {tracker.stem: length},
            "TRACKERS_FOLDER": str(tracker.parent),
            "TRACKERS_TO_EVAL": ["."],
            "TRACKER_SUB_FOLDER": "",
            "SKIP_SPLIT_FOL": True,
            "PRINT_CONFIG": False,
        }
    )
    raw = dataset.get_raw_seq_data(".", tracker.stem)
    return pooled([dataset.get_preprocessed_seq_data(raw, "pedestrian")])


def sequences_of(tracks, truth, frames):
    """Each run and class, as TrackEval's metrics take it."""
    for times in frames.groupby("run").indices.values():
        for label in truth.label.unique():
            data, boxes = {"num_timesteps": len(times)}, []
            for name, rows in {"gt": truth, "tracker": tracks}.items():
                rows = rows[rows.time.isin(times) & (rows.label == label)]
                names, ids = np.unique(rows.track, return_inverse=True)
                data |= {f"num_{name}_ids": len(names), f"num_{name}_dets": len(rows)}
                data[f"{name}_ids"] = [ids[rows.time == time] for time in times]
                boxes.append([rows[XYXY].to_numpy()[rows.time == time] for time in times])
            yield data | {"similarity_scores": list(map(box_iou, *boxes, strict=False))}


def saved(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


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
    gt = shared / "data/mot" / sequence / "gt/gt.txt"
    files = shared / "expected" / file.format(sequence), gt, read_mot_truth(gt).frame.max()
    ours = of_files(*files)
    assert [ours[name] for name in TRACKEVAL][:-1] == pytest.approx(expected, abs=5e-5)
    assert ours == pytest.approx(by_trackeval(*files, "MOT15"))


def test_sort_among_real_distractors_gets_trackevals_scores(shared, tmp_path):
    folder, sort, rows = shared / "data/mot/MOT16-09", Sort(), []
    detections = read_mot_boxes(folder / "det/det.txt")
    for frame in range(1, 526):
        ids, boxes = sort.update(detections.loc[detections.frame == frame, XYXY].to_numpy())
        boxes = np.c_[boxes[:, :2], boxes[:, 2:] - boxes[:, :2]].round(2)
        rows += [(frame, id_, *box, 1) for id_, box in zip(ids, boxes, strict=True)]
    files = saved(tmp_path / "sort.txt", rows), folder / "gt/gt.txt", 525
    ours = of_files(*files)
    assert (ours["track_fp"], ours["switches"]) == (923, 92)
    assert ours == pytest.approx(by_trackeval(*files, "MOT16"))


@pytest.mark.parametrize("benchmark", ["MOT15", "MOT17", "MOT20"])
@given(seed=st.integers(0, 10**6), pixel=st.sampled_from([1, 0.1]))
@settings(max_examples=25)
def test_files_get_trackevals_scores(tmp_path_factory, benchmark, seed, pixel):
    """On a coarse grid, overlaps tie and fall on the thresholds, and tenths of a pixel round."""
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("files")

    def boxes(count):
        for frame in np.flatnonzero(rng.random(14) < 0.85) + 1:
            for track in rng.permutation(count)[: rng.integers(1, count + 1)]:
                yield frame, track + 1, *(pixel * rng.integers([-2, 0, 4, 3], [4, 1, 7, 4]))

    def kind(track):
        mot16 = (1 if track < 4 else rng.choice([1, 2, 3, 6, 7, 8, 9, 12]), 1)
        return int(rng.random() < 0.8), *((-1, -1, -1) if benchmark == "MOT15" else mot16)

    gt = saved(folder / f"{benchmark}-01/gt/gt.txt", [(*row, *kind(row[1])) for row in boxes(7)])
    tracker = saved(folder / "tracker.txt", [(*row, 1, -1, -1, -1) for row in boxes(6)])
    assert of_files(tracker, gt, 14) == pytest.approx(by_trackeval(tracker, gt, 14, benchmark))


@given(st.integers(0, 1000))
@settings(max_examples=15)
def test_runs_and_classes_are_pooled_as_trackeval_pools_them(seed):
    rng, frames = np.random.default_rng(seed), frames_of(12, run=7)
    tracks, truth = (crowd(rng).sample(frac=1, random_state=seed) for _ in range(2))
    expected = pooled(list(sequences_of(tracks, truth, frames)))
    assert values(tracks, truth, frames) == pytest.approx(expected)


def test_after_a_frame_without_its_track_an_object_takes_the_closest():
    truth = table((time, 1, 0, 0) for time in range(3))
    tracks = table([(0, 1, 0, 0), (1, 1, 0, 50), (2, 1, 0, 2), (2, 2, 0, 0)])
    assert values(tracks, truth, frames_of(3))["switches"] == 1
    assert values(tracks.drop(1), truth, frames_of(3))["switches"] == 0


@pytest.mark.parametrize(
    "ids", [[-1] * 6, [0] * 6, range(6), [1, -1] * 3], ids=["none", "same", "own", "some"]
)
def test_videos_without_identities_are_not_scored(ids, caplog):
    tracks = table((time, track, 0, 50 * track) for time in range(6) for track in range(2))
    truth = tracks.assign(track=[*ids, *tracks.track[6:]])
    frames = frames_of(6, run=3).assign(video=list("aaabbb"))
    assert np.isnan(list(values(tracks[:6], truth[:6], frames).values())).all()
    assert "No tracks are scored in a: in its labels" in caplog.text
    assert values(tracks[:-1], truth, frames) == values(tracks[6:-1], truth[6:], frames)
    assert values(tracks[:-1], truth, frames)["mota"] == pytest.approx(5 / 6)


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
        """Every object lives for two frames."""
        truth = table((t, t // 2 * 20 + at, 0, 20 * at) for t, at in np.ndindex(count, 20))
        tracemalloc.start()
        assert values(truth, truth, frames_of(count, unit=count))["idf1"] == 1
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(100) < 6 * peak(20)


def test_an_ignored_box_excuses_one_track_of_its_class():
    truth = table([(0, 1, 0, 0), (0, 2, 0, 2), (0, 3, 0, 50), (1, 3, 0, 50)])
    truth["ignored"] = truth.track > 1
    tracks = table([(0, 1, 0, 0), (0, 2, 0, 2), (0, 3, 0, 50), (0, 4, 0, 51), (0, 5, 1, 50)])
    assert values(tracks, truth, frames_of(2)) == values(
        tracks.iloc[[0, 3, 4]], truth[:1], frames_of(2)
    )


@pytest.mark.parametrize(
    ("found", "wanted", "mota", "others"), [(0, 0, np.nan, np.nan), (1, 0, np.nan, 0), (0, 1, 0, 0)]
)
def test_empty_and_half_empty_tables(found, wanted, mota, others):
    scores = values(table([(0, 1, 0, 0)] * found), table([(0, 1, 0, 0)] * wanted), frames_of(4))
    counts = {"switches": 0, "track_fp": found, "track_fn": wanted}
    np.testing.assert_equal(scores, {"mota": mota, "idf1": others, "hota": others} | counts)


def test_unlabelled_videos_change_no_deviation():
    rng = np.random.default_rng(0)
    tracks, truth = crowd(rng), crowd(rng)
    frames = frames_of(18).assign(is_labelled=np.arange(18) < 12)
    alone, among = (tracking_scores(tracks, truth, each) for each in (frames[:12], frames))
    for name, estimate in alone.items():
        assert among[name].deviation == pytest.approx(estimate.deviation), name
