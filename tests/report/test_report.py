import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from made_up_jobs import provenance
from scipy import stats

from vidoubt.report.job import Job
from vidoubt.report.page import write_report as write_any_report
from vidoubt.report.sweep import Sweep
from vidoubt.scores.meta import meta_scores
from vidoubt.scores.resampling import flatten
from vidoubt.store.maps import MapWriter
from vidoubt.studies.segment_quality.outcome import Case, SegmentOutcome, pick_cases
from vidoubt.studies.segment_quality.report import compose

write_report = partial(write_any_report, compose=compose)

TASKS = ("p_false_positive", "predicted_iou")
IOU = np.tile([0, 0.4, 0.8, 0.6], 20)
SPLIT = np.arange(80) // 40


def job(overrides, errors=(0.1, 0.1), validation=(1, 1), text="plain"):
    """A job whose predicted IoU is off by `errors` in its two splits."""
    predictions = pd.DataFrame(
        {
            "video": np.arange(80) // 8,
            "split": SPLIT,
            "unit": np.arange(80) // 8,
            "iou": IOU,
            "p_false_positive": 1 - IOU,
            "predicted_iou": IOU + np.array(errors)[SPLIT],
        }
    )
    labels, iou = np.zeros((4, 4), np.uint8), np.zeros((4, 4), np.float16)
    outcome = SegmentOutcome(
        metrics=flatten(meta_scores(predictions)),
        baselines={},
        split="split=video",
        checkpoint=None,
        classes=[text, "other"],
        validation_losses={task: list(validation) for task in TASKS},
        importance={task: {"E": 1.0} for task in TASKS},
        predictions=predictions,
        cases=[Case(text, labels, labels, iou, iou)],
    )
    meta = overrides.get("meta", "linear")
    return Job(launch="now", overrides=overrides, data="folder", meta=meta, outcome=outcome)


def test_each_split_chooses_on_validation_rows_and_never_on_test_rows(tmp_path):
    jobs = [
        job({"history": "0"}, errors=(0.2, 0.2), validation=(1, 3)),
        job({"history": "1"}, errors=(0.0, 0.0), validation=(5, 5)),
        job({"history": "2"}, errors=(0.3, 0.1), validation=(2, 2)),
    ]
    write_report("x", jobs, tmp_path)
    table, gains = (pd.read_csv(tmp_path / f"{n}.csv", index_col=0) for n in ("table", "gains"))
    sigma = np.sqrt((0.2**2 + 0.1**2) / 2)
    assert table.loc["σ", "linear"] == pytest.approx(sigma, abs=1e-5)
    assert gains.loc["σ", "linear"] == pytest.approx(sigma - 0.2, abs=1e-5)


def test_the_two_sets_of_features_are_compared_in_pairs(tmp_path):
    def with_misses(features, seed, misses, error):
        made = job({"features": features, "seed": seed}, errors=(error, error))
        made.outcome.predictions.loc[: 4 * misses - 1 : 4, "p_false_positive"] = 0
        return made

    jobs = [with_misses("paper", "0", 8, 0.2), with_misses("extended", "0", 2, 0.1)]
    write_report("x", [*jobs, with_misses("paper", "1", 1, 0)], tmp_path)
    cut, auroc, r2 = pd.read_csv(tmp_path / "features.csv").to_dict("records")
    assert (cut["linear"], auroc["linear"]) == pytest.approx((75, 30))
    assert r2["linear"] == pytest.approx(100 * (0.2**2 - 0.1**2) / IOU.var(), abs=0.01)
    assert auroc["linear low"] < 30 < auroc["linear high"]


def seeded(history, seed, error):
    """Its videos differ a little, and alike for every seed."""
    made = job({"history": history, "seed": str(seed)}, validation=(-int(history),) * 2)
    made.outcome.predictions["predicted_iou"] = IOU + error + np.arange(80) // 8 / 1e4
    return made


def read(folder, name):
    return pd.read_csv(folder / f"{name}.csv", index_col=0)


def test_seeds_are_pooled_and_one_lucky_seed_is_no_finding(tmp_path):
    errors = [0.1, 0.19, 0.3]
    jobs = [seeded("0", s, 0.2) for s in range(3)] + [seeded("1", *e) for e in enumerate(errors)]
    write_report("x", jobs[::3], tmp_path)
    assert read(tmp_path, "gains").loc["σ", "linear p"] < 0.001
    assert r"\mathbf" in (tmp_path / "gains.tex").read_text()

    write_report("x", jobs, tmp_path)
    table, gains = (read(tmp_path, name).loc["σ"] for name in ("table", "gains"))
    assert len(read(tmp_path, "results")) == 6
    assert table[["linear", "linear std"]].tolist() == pytest.approx(
        [np.mean(errors), stats.sem(errors)], abs=1e-3
    )
    interval = stats.ttest_1samp(np.subtract(errors, 0.2), 0).confidence_interval()
    assert gains[["linear low", "linear high"]].tolist() == pytest.approx(interval, abs=1e-3)
    assert r"\mathbf" not in (tmp_path / "gains.tex").read_text()
    assert "means over 3 seeds" in (tmp_path / "table.tex").read_text()


def test_a_gain_is_not_measured_from_a_job_that_failed(tmp_path):
    jobs = [job({"history": t, "meta": "linear"}) for t in "012"]
    jobs += [job({"history": t, "meta": "mlp"}) for t in "12"]
    write_report("x", jobs, tmp_path)
    assert read(tmp_path, "gains")[["linear", "mlp"]].notna().sum().tolist() == [4, 0]


def test_rows_and_models_are_compared_with_the_first(tmp_path):
    errors = {("none", "linear"): 0.3, ("none", "mlp"): 0.2, ("all", "linear"): 0.25}
    jobs = [job({"dropout": d, "meta": m}, (e, e)) for (d, m), e in errors.items()]
    write_report("x", jobs, tmp_path)
    assert read(tmp_path, "changes").loc["σ", ["dropout", "linear"]].tolist() == ["all", -0.05]
    assert read(tmp_path, "models").loc["σ", "mlp"].dropna().tolist() == [-0.1]


def test_one_unit_gets_no_deviation_and_no_bold(tmp_path):
    jobs = [seeded("0", 0, 0.3), seeded("1", 0, 0.1), seeded("0", 1, 0.3), seeded("1", 1, 0.11)]
    spread = r"\\pm|\\mathbf|\["
    write_report("x", jobs[:2], tmp_path)
    bodies = (
        (tmp_path / f"{n}.tex").read_text().partition("toprule")[2] for n in ("table", "gains")
    )
    assert set(re.findall(spread, "".join(bodies))) == {r"\pm", r"\mathbf", "["}

    for each in jobs:
        each.outcome.predictions[["unit", "video"]] = 0
    write_report("x", jobs, tmp_path)
    for name in ("table", "gains"):
        caption, _, body = (tmp_path / f"{name}.tex").read_text().partition("toprule")
        assert "One held-out video has no spread" in caption
        assert not re.search(spread, body)


def test_two_keys_make_a_grid(tmp_path):
    errors = {(near, over): near * over / 10 for near in (1, 2, 3) for over in (0.2, 0.5)}
    jobs = [job({"near": str(n), "over": str(o)}, (e, e)) for (n, o), e in errors.items()]
    report = write_report("x", jobs[:-1], tmp_path)
    grid = read(tmp_path, "grid").loc["R² %"].set_index("near")[["over=0.2", "over=0.5"]]
    expected = [100 * (1 - error**2 / IOU.var()) for error in errors.values()]
    np.testing.assert_allclose(grid.to_numpy().ravel(), [*expected[:-1], np.nan], atol=1e-3)
    assert "Heat map: near against over" in report.content.charts


@pytest.mark.parametrize(
    ("name", "reader", "caption"),
    [
        ("nuscenes", "mine.read", "Data: nuscenes (mine.read)."),
        ("mine.read", "mine.read", "Data: mine.read."),
        ("my_streets", "vidoubt.data.generated.generate_scenes", "Data: generated scenes."),
    ],
)
def test_only_generated_data_is_captioned_so(name, reader, caption):
    record = {"config": {"data": {"_target_": reader}}, "data": {"of": "generator"}}
    assert Sweep("x", [replace(job({}), data=name, provenance=record)]).data_note == caption


def test_meta_models_that_are_swept_by_target_are_the_columns(tmp_path):
    errors = {"mine.Forest": 0.1, "mine.Tree": 0.2}
    jobs = [job({"meta._target_": name}, (error, error)) for name, error in errors.items()]
    write_report("x", jobs, tmp_path)
    assert read(tmp_path, "table").loc["σ", list(errors)].to_dict() == pytest.approx(errors)


def test_a_users_meta_model_never_goes_by_the_name_of_the_option_it_replaced(tmp_path):
    jobs = [job({"meta": option, "meta._target_": "mine.Net"}) for option in ("mlp", "lstm")]
    write_report("x", jobs[:1], tmp_path)
    assert read(tmp_path, "table").columns[0] == "mine.Net"
    write_report("x", jobs, tmp_path)
    assert {"mine.Net (mlp)", "mine.Net (lstm)"} <= set(read(tmp_path, "table"))


def test_after_a_search_the_tables_show_the_best_few_by_validation(tmp_path):
    """The test error falls from trial to trial, and the validation error is least in trial 3."""

    def trial(number):
        error = 0.3 - number / 100
        made = job({"history": str(number), "over": str((number + 1) / 13)}, (error, error))
        made.outcome.metrics["val_sigma"] = abs(number - 3.1)
        return replace(made, provenance=provenance(val_sigma="minimize"))

    report = write_report("x", [trial(number) for number in range(12)], tmp_path)
    best = pd.read_csv(tmp_path / "best.csv").iloc[0]
    assert best[["history", "over", "test σ"]].tolist() == pytest.approx(
        [3, 4 / 13, 0.27], abs=1e-9
    )
    assert read(tmp_path, "table").loc["σ", "history"].tolist() == [3, 4, 2, 5, 1]
    assert "Change from history=3, over=0.3077" in (tmp_path / "changes.tex").read_text()
    assert "val_sigma" in read(tmp_path, "results")
    assert "val" not in "".join(read(tmp_path, "table").columns)
    assert not (tmp_path / "grid.csv").exists()
    assert len(read(tmp_path, "results")) == 12
    assert "the best 5 of 12 settings" in report.path.read_text("utf-8")

    write_report("x", [job({"history": a, "over": b}) for a in "01" for b in "01"], tmp_path)
    assert (tmp_path / "grid.csv").exists()


def test_users_text_stays_text(tmp_path):
    nasty = r"=1+1 <script>$\x_&"
    jobs = [job({"data.root": root, "offset": "-1"}, text=nasty) for root in (nasty, "b")]
    page = write_report(nasty, jobs, tmp_path).path.read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    results = pd.read_csv(tmp_path / "results.csv")
    assert (results["data.root"][0], results["offset"][0]) == (f"'{nasty}", -1)
    escaped = r"=1+1 \textless{}script\textgreater{}\$\textbackslash{}x\_\&"
    assert escaped in (tmp_path / "table.tex").read_text()


def test_the_page_is_self_contained_and_marks_failures(tmp_path):
    failed = Job(
        launch="now", overrides={"history": "2"}, data="folder", meta="linear", error="disk on fire"
    )
    jobs = [job({"history": "0"}), job({"history": "1"}), failed]
    page = write_report("x", jobs, tmp_path).path.read_text()
    assert set(re.findall(r'(?:src|href)="(?!#)(.{14})', page)) == {"data:image/png"}
    for part in ("against history", "ROC", "against true IoU", "importance", "disk on fire"):
        assert part in page
    assert pd.read_csv(tmp_path / "results.csv")["error"].notna().tolist() == [False, False, True]


def test_cases_come_worst_first_with_unscored_pixels_blank(tmp_path):
    ids = np.array([[0, 1, -1]], np.int32)
    with MapWriter(tmp_path / "maps.h5") as maps:
        for time in range(3):
            maps.write(time, ids=ids, prediction=ids * 0, truth=ids * 0)
    predictions = pd.DataFrame({"time": [0, 1, 2], "predicted_iou": [0.25, 1, 0.5]})
    predictions = predictions.assign(video="v", frame=[10, 11, 12], segment=1, iou=0.25)
    cases = pick_cases(predictions, tmp_path / "maps.h5")
    assert [case.caption[:11] for case in cases] == ["v, frame 11", "v, frame 12", "v, frame 10"]
    np.testing.assert_array_equal(cases[0].true_iou, [[np.nan, 0.25, np.nan]])
    np.testing.assert_array_equal(cases[0].predicted_iou, [[np.nan, 1, np.nan]])
