import importlib
import json
import pickle
import re
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from samples import SIZE, built, softmax_video, write_metaseg, write_npy

from vidoubt.cli import main as cli
from vidoubt.data.archive import open_archive
from vidoubt.errors import InputError
from vidoubt.meta.fitted import FittedModel, Quality
from vidoubt.models.forecaster import Forecaster
from vidoubt.monitor import Monitor
from vidoubt.studies.segment_quality.fit import read_examples
from vidoubt.studies.segment_quality.network import train_forecaster

pytestmark = pytest.mark.usefixtures("blank_figures")

PAGE = (Path(__file__).parents[2] / "docs/monitor.md").read_text("utf-8")
QUICK = "meta=linear baselines=[] split.count=3 max_history=2"
PROBS = softmax_video(45)[0]


def examples(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)


def stage(name):
    return next((path.parent for path in Path("own", name).glob("*/manifest.json")), None)


def batch_answers(model_path, measuring):
    """The saved model's answers for the rows that the study's own stages made."""
    model = FittedModel.load(model_path)
    stages = stage(measuring), stage("track_segments")
    rows, windows = read_examples(*stages, model.features, model.about["history"])
    return rows.assign(**model.predict(windows)._asdict())


def assert_same_answers(batch, verdicts):
    for name in Quality._fields:
        streamed = np.concatenate([getattr(verdict, name) for verdict in verdicts])
        np.testing.assert_allclose(streamed, batch[name], atol=1e-6, err_msg=name)
    np.testing.assert_array_equal(np.concatenate([v.track_ids for v in verdicts]), batch["track"])


@pytest.fixture
def command(monkeypatch):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["vidoubt", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code

    return run


@pytest.fixture
def model(vidoubt, tmp_path_factory):
    root = tmp_path_factory.getbasetemp() / "monitored"
    if not root.exists():
        write_npy(root)
    return vidoubt(f"data=npy data.root={root} {QUICK} history=1").folder / "meta_model.npz"


@pytest.mark.parametrize(
    "settings", ["features=paper", "meta=boosting tracker.track_all=true tracker.c_near=40"]
)
def test_a_stream_equals_the_batch_pipeline(vidoubt, tmp_path, settings):
    (write_npy(tmp_path / "d") / "20.npy").unlink()
    run = vidoubt(f"data=npy data.root=d {QUICK} history=2 cache_dir=own {settings}")
    monitor = Monitor(run.folder / "meta_model.npz")
    verdicts = [monitor.update(probs) for probs in PROBS[:20]]
    monitor.reset()
    verdicts += [monitor.update(torch.tensor(p[None], requires_grad=True)) for p in PROBS[21:30]]
    monitor = pickle.loads(pickle.dumps(monitor))
    verdicts += [monitor.update(np.flip(np.flip(probs).copy())) for probs in PROBS[30:]]
    assert_same_answers(batch_answers(run.folder / "meta_model.npz", "measure_softmax"), verdicts)


def test_a_stream_of_forecasts_equals_the_batch_pipeline_without_their_targets(vidoubt):
    settings = "meta=linear history=1 cell_states=2 horizon=2 cache_dir=own"
    run = vidoubt(f"debug=smoke data.size=[48,96] {settings}")
    network = Forecaster.load(stage("train_forecaster") / "strong.ckpt").for_inference()
    monitor, verdicts = Monitor(run.folder / "meta_model.npz"), []
    with open_archive(stage("prepare_labels") / "labels.h5") as (data, _):
        for video in data.videos["held_out"]:
            monitor.reset()
            frames = torch.tensor(np.stack([video.read(number) for number in video.numbers]))
            for start in range(len(frames) - 11):
                seen = frames[start : start + 10]
                probs, stability = network.forecast(seen[None], horizon=2)
                maps = {"C1": stability[0, 0], "C2": stability[0, 1]}
                verdicts.append(monitor.update(probs, heatmaps=maps, seen=seen))
    assert_same_answers(batch_answers(run.folder / "meta_model.npz", "measure_forecasts"), verdicts)
    with pytest.raises(InputError, match="needs the heatmaps C1, C2"):
        monitor.update(probs, seen=seen)
    with pytest.raises(InputError, match="needs `seen`"):
        monitor.update(probs, heatmaps=maps)


@pytest.fixture
def own_features(tmp_path, monkeypatch):
    """The example in the docs, as the module `change`."""
    page = (Path(__file__).parents[2] / "docs/segments.md").read_text("utf-8")
    (code,) = (each for each in re.findall("```python\n(.*?)```", page, re.S) if "class " in each)
    (tmp_path / "change.py").write_text(code, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("change")
    del sys.modules["change"]


def test_own_features_reach_the_history_the_monitor_and_a_review(
    vidoubt, command, own_features, tmp_path
):
    (write_npy(tmp_path / "d") / "20.npy").unlink()
    features = "{_target_:change.Change,base:paper,power:2}"
    run = vidoubt(f"data=npy data.root=d {QUICK} history=2 cache_dir=own features={features}")
    assert not run.error
    path = run.folder / "meta_model.npz"
    assert FittedModel.load(path).features[-2:] == ["P3", "change"]

    monitor = Monitor(path, features=own_features.Change(power=2))
    verdicts = [monitor.update(probs) for probs in PROBS[:20]]
    monitor = pickle.loads(pickle.dumps(monitor))
    monitor.reset()
    verdicts += [monitor.update(probs) for probs in PROBS[21:]]
    batch = batch_answers(path, "measure_softmax")
    assert_same_answers(batch, verdicts)
    assert batch["frame"][batch["change"] == 0].unique().tolist() == [0, 21]
    change = ((PROBS[1] - PROBS[0]) ** 2).sum(axis=0)[verdicts[1].segments.ids == 0].mean()
    assert batch.query("frame == 1")["change"].iloc[0] == pytest.approx(change, rel=1e-4)

    assert '"_target_": "change.Change", "power": 2' in command("review", path, "d")
    given = "{_target_: change.Change, power: 2}"
    assert not command("review", path, "d", "--out", "r", "--pictures", 0, "--features", given)
    reviewed = pd.read_parquet("r/segments.parquet")["predicted_iou"]
    np.testing.assert_allclose(reviewed, batch["predicted_iou"], atol=1e-6)
    with pytest.raises(InputError, match=r"\['x'\], where \['change'\] are expected"):
        Monitor(path, features=lambda frame: {"x": frame.segments.columns["E"]}).update(PROBS[0])


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("{_target_:change.Change,base:all}", "features.base should be paper or extended"),
        ("{_target_:change.Change,powr:2}", "Did you mean features.power?"),
        ("{_target_:fractions.Fraction}", "features must be an object with a method __call__"),
        ("{base:paper}", "features needs a _target_"),
    ],
)
def test_own_features_are_checked_before_training(vidoubt, own_features, features, message):
    assert message in vidoubt(f"debug=smoke cache_dir=own features={features}").error
    assert not built(Path("own"), train_forecaster)


def test_a_model_without_own_features_refuses_them(model, own_features, command):
    error = command("review", model, ".", "--features", "change.Change")
    assert "was fitted without features of your own" in error


def test_the_examples_in_the_docs_run(vidoubt, command, tmp_path):
    write_npy(tmp_path / "labelled")
    shutil.copytree("labelled", "unlabelled", ignore=shutil.ignore_patterns("*.png"))
    fit, review = (example.split()[1:] for example in examples("sh"))
    assert not vidoubt(" ".join(fit), "baselines=[]", "split.count=4").error
    assert not command(*review)

    logits = iter(torch.tensor(PROBS).log().split(1))
    names = {"video": np.zeros((45, *SIZE, 3), np.uint8), "network": lambda _: next(logits)}
    (example,) = examples("python")
    exec(example, names)
    assert names["shown"].shape == (*SIZE, 3)

    frames, segments = pd.read_csv("review/frames.csv"), pd.read_parquet("review/segments.parquet")
    last = segments[segments["frame"] == 44]
    assert last["track"][last["p_false_positive"] > 0.5].tolist() == names["doubtful"].tolist()
    expected = segments.groupby("frame")["p_false_positive"].sum().sort_values(ascending=False)
    assert frames["frame"].tolist() == expected.index.tolist()
    worst = Monitor("fitted/meta_model.npz").update(PROBS[frames["frame"][0]]).overlay()
    np.testing.assert_array_equal(np.array(Image.open("review/rank_01.png"))[:, SIZE[1] :], worst)
    assert len(list(Path("review").glob("*.png"))) == 20


def test_a_review_reads_either_layout_and_stops_tracks_between_videos(model, command, tmp_path):
    for video in ("=1+1", "b"):
        write_npy(tmp_path / "npy" / video, frames=5)
        for path in write_metaseg(tmp_path / "hdf5" / video, frames=5).iterdir():
            with h5py.File(path, "a") as file:
                del file["ground_truths"]
    for layout in ("npy", "hdf5"):
        assert not command("review", model, layout, "--out", f"of_{layout}", "--pictures", 0)
    first, second = (pd.read_parquet(f"of_{each}/segments.parquet") for each in ("npy", "hdf5"))
    pd.testing.assert_frame_equal(first, second)
    one, other = (rows for _, rows in first.groupby("video"))
    assert one["predicted_iou"].tolist() == other["predicted_iou"].tolist()
    assert not set(one["track"]) & set(other["track"])
    assert set(pd.read_csv("of_npy/frames.csv")["video"]) == {"'=1+1", "b"}


def test_a_review_names_the_file_at_fault(model, command, tmp_path):
    write_npy(tmp_path / "d", frames=3)
    assert "d is already in use" in command("review", model, "d", "--out", "d")
    assert "0.npy is not a meta model" in command("review", "d/0.npy", "d")
    assert "absent is not a folder" in command("review", model, "absent")
    for bad, message in [
        (PROBS[0, :, :9], r"has shape \(4, 9, 32\)"),
        (np.log(PROBS[0]), "logits"),
    ]:
        np.save("d/2.npy", bad)
        assert re.search(rf"2\.npy: .*{message}", command("review", model, "d", "--out", "out"))


def test_an_overlay_runs_from_red_to_blue_and_a_frame_may_have_no_segment(model):
    monitor = Monitor(model)
    verdict = monitor.update(torch.tensor(PROBS[0]).bfloat16())
    overlay, ids = verdict.overlay().astype(int), verdict.segments.ids
    worst, best = (ids == pick(verdict.predicted_iou) for pick in (np.argmin, np.argmax))
    redness = overlay[..., 0] - overlay[..., 2]
    assert redness[worst].mean() > max(redness[best].mean(), 0)
    with pytest.raises(InputError, match="picture must be uint8"):
        verdict.overlay(np.zeros((*SIZE, 3)))

    chequered = np.indices(SIZE).sum(axis=0) % 2
    empty = monitor.update(1.0 * (np.arange(4)[:, None, None] == chequered))
    assert len(empty.segments) == len(empty.predicted_iou) == len(empty.track_ids) == 0
    assert len(np.unique(empty.overlay())) == 1


def test_a_meta_model_of_ones_own_is_scored_but_not_saved(vidoubt, tmp_path):
    write_npy(tmp_path / "d")
    own = "meta._target_=vidoubt.meta.model.Naive ~meta.penalties"
    run = vidoubt(f"data=npy data.root=d {QUICK} {own}")
    assert run.results["auroc"][0] == 0.5
    assert not (run.folder / "meta_model.npz").exists()
    assert (vidoubt(f"data=npy data.root=d {QUICK}").folder / "meta_model.npz").exists()


def test_a_job_reports_its_calibration_and_saves_the_held_out_one(model):
    metrics = json.loads(model.with_name("metrics.json").read_text())
    assert metrics["interval_coverage"] == pytest.approx(0.9, abs=0.05)
    assert "Probabilities and intervals" in model.with_name("report.html").read_text()
    tested = pd.read_parquet(model.with_name("predictions.parquet"))
    low, high = FittedModel.load(model).calibration.interval(tested["predicted_iou"].to_numpy())
    assert tested["iou"].between(low, high).mean() == pytest.approx(0.9, abs=0.015)
