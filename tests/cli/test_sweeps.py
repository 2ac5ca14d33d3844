import json
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pandas as pd
import pytest
from samples import built, experiments, write_label_folder, write_metaseg, write_npy

from vidoubt.meta.linear import FittedLinear
from vidoubt.studies.segment_quality.network import train_forecaster

SMOKE = "debug=smoke data.size=[48,96]"
QUICK = "meta=linear baselines=[naive] split.count=4"
SCORES = ["acc", "auroc", "sigma", "r2"]


def builds(cache):
    stages = (
        stage
        for stage in cache.iterdir()
        if not stage.name.startswith(("try_", "check_", "fingerprint_", "."))
    )
    return {stage.name: len(list(stage.glob("*/manifest.json"))) for stage in stages}


@pytest.mark.parametrize("experiment", experiments("segment_quality"))
def test_every_experiment_runs_to_its_report(vidoubt, experiment):
    run = vidoubt(f"-m experiment={experiment} {SMOKE} meta=linear strength=strong then=null")
    assert run.results[SCORES].notna().all(axis=None)
    assert "AUROC" in run.printed
    assert f"Report: {run.folder / 'report.html'}" in run.printed
    assert "generated scenes" in (run.folder / "report.html").read_text()


def test_a_sweep_trains_once_and_measures_once(vidoubt, tmp_path):
    sweep = "cell_states=0,9 history=0,2 meta=linear,boosting max_history=2 baselines=[]"
    run = vidoubt(f"-m experiment=segment_quality {SMOKE} {sweep} cache_dir=own")
    assert builds(tmp_path / "own") == {
        "probe_device": 1,
        "prepare_labels": 1,
        "compare_labels": 1,
        "train_forecaster": 1,
        "measure_forecasts": 1,
        "validate_forecasts": 1,
        "track_segments": 1,
        "fit_meta": 8,
        "fit_final_model": 8,
    }
    assert len(built(tmp_path / "own", train_forecaster)) == 1
    assert run.results["r2"].nunique() == 8
    assert run.results["segments"].nunique() == 1
    metrics = json.loads((run.folder / "7/metrics.json").read_text())
    for name in [*SCORES, *(f"{score}_std" for score in SCORES), "miou", "miou_copy_last"]:
        assert metrics[name] == pytest.approx(run.results[name][7])


def test_a_given_checkpoint_skips_training(vidoubt, tmp_path):
    trained = vidoubt(f"{SMOKE} meta=linear")
    shutil.copy(json.loads((trained.folder / "details.json").read_text())["checkpoint"], "my.ckpt")
    given = vidoubt(f"{SMOKE} meta=linear checkpoint=my.ckpt cache_dir=own")
    assert not built(tmp_path / "own", train_forecaster)
    pd.testing.assert_frame_equal(given.results[SCORES], trained.results[SCORES])


def test_a_checkpoint_is_refused_on_its_training_videos_or_other_classes(vidoubt, tmp_path):
    write_label_folder(tmp_path / "d", frames=40)
    command = "debug=smoke meta=linear data=folder data.root=d horizon=5"
    trained = vidoubt(f"{command} data.classes=[a,b,c,d]")
    shutil.copy(json.loads((trained.folder / "details.json").read_text())["checkpoint"], "my.ckpt")
    leaky = vidoubt(
        f"{command} checkpoint=my.ckpt data.classes=4 data.shares.train=0 data.shares.validation=0"
    )
    assert "of the held-out video clip0" in leaky.error
    assert (
        "data.classes are" in vidoubt(f"{command} checkpoint=my.ckpt data.classes=[d,c,b,a]").error
    )


def test_dropout_placements_are_compared_on_the_same_weights(vidoubt):
    run = vidoubt(f"-m experiment=dropout {SMOKE} meta=linear strength=weak")
    assert run.printed.count("Checkpoint:") == 1
    assert run.results["r2"].nunique() == 2


def test_a_folder_used_again_reports_only_the_new_launch(vidoubt, tmp_path):
    write_metaseg(tmp_path / "data/d")
    command = f"-m data=metaseg data.root=data/d {QUICK} hydra.sweep.dir=mine hydra.job.chdir=true"
    for seeds in ("0,1,2", "5"):
        assert not vidoubt(f"{command} seed={seeds} cache_dir=own").error
    assert pd.read_csv(tmp_path / "mine/results.csv")["seed"].tolist() == [5]
    assert builds(tmp_path / "own")["measure_softmax"] == 1
    assert (
        "1 of 2 jobs: It left no result"
        in vidoubt(f"{command} seed=0,1 hydra.sweep.subdir=same").error
    )


def test_a_longer_horizon_starts_later_and_is_harder(vidoubt):
    run = vidoubt(f"-m {SMOKE} meta=linear horizon=1,3")
    firsts = [pd.read_parquet(run.folder / f"{n}/predictions.parquet").frame.min() for n in (0, 1)]
    assert firsts == [10, 12]
    assert run.results["miou_copy_last"][0] > run.results["miou_copy_last"][1]


def test_meta_rows_come_from_held_out_videos_alone(vidoubt, tmp_path):
    write_label_folder(tmp_path / "my clips é", videos=3, frames=40)
    run = vidoubt(
        "debug=smoke meta=linear data=folder data.classes=4 horizon=5", "data.root='my clips é'"
    )
    assert not run.error
    assert set(pd.read_parquet(run.folder / "predictions.parquet").video) == {"clip2"}


def test_both_softmax_layouts_give_the_same_scores(vidoubt, tmp_path):
    write_metaseg(tmp_path / "metaseg")
    write_npy(tmp_path / "npy")
    first, second = (
        vidoubt(f"-m data={name} data.root={name} {QUICK} history=2 split=video,paper").results
        for name in ("metaseg", "npy")
    )
    pd.testing.assert_frame_equal(first[SCORES], second[SCORES])
    assert (first["auroc"] > 0.6).all()


def test_scikit_learn_estimators_serve_as_a_meta_model(vidoubt, tmp_path):
    write_metaseg(tmp_path / "d")
    command = "data=metaseg data.root=d debug=smoke meta=sklearn +meta.regressor.max_depth=3"
    first, again = (vidoubt(f"{command} cache_dir={name}").results[SCORES] for name in "ab")
    assert first["auroc"][0] > 0.6
    assert first.equals(again)


def test_an_experiment_does_not_sweep_checkpoints_that_the_data_lacks(vidoubt, tmp_path):
    write_metaseg(tmp_path / "d")
    results = vidoubt(f"experiment=history data=metaseg data.root=d {QUICK}").results
    assert results["history"].tolist() == list(range(11))


def test_tracks_end_with_their_video_and_at_gaps(vidoubt, tmp_path):
    for seed, video in enumerate("ab"):
        write_metaseg(tmp_path / "d" / video, frames=20, seed=seed)
    (tmp_path / "d/b/probs_9.hdf5").unlink()
    command = f"data=metaseg data.root=d {QUICK} history=1 tracker.track_all=true cache_dir=own"
    assert not vidoubt(command).error
    tracks = pd.read_parquet(next(tmp_path.glob("own/track_segments/*/tracks.parquet")))
    by_track = pd.cut(tracks.time, [-1, 19, 28, 38]).groupby(tracks.track)
    assert by_track.nunique().max() == 1
    assert by_track.size().max() > 5


def test_a_failing_job_spares_the_others_and_fails_the_sweep(vidoubt, tmp_path, monkeypatch):
    monkeypatch.setattr(FittedLinear, "arrays", lambda *_: 1 / 0)
    write_metaseg(tmp_path / "d")
    run = vidoubt("-m data=metaseg data.root=d debug=smoke meta=linear,boosting cache_dir=own")
    assert run.error == "Error in 1 of 2 jobs: ZeroDivisionError: division by zero"
    assert pd.read_csv(run.folder / "results.csv")["auroc"].notna().tolist() == [False, True]


@pytest.mark.parametrize("command", ["--help", "histroy=3", f"{SMOKE} meta=linear logger=none"])
def test_help_errors_and_cached_jobs_import_no_torch(vidoubt, cache, command):
    assert not vidoubt(f"{SMOKE} meta=linear").error
    arguments = ["-X", "importtime", "-m", "vidoubt", f"cache_dir={cache}", *command.split()]
    process = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert process.returncode == ("histroy" in command)
    assert "hydra" in imported
    slow = {"torch", "numba", "catboost", "wandb"}
    assert all(map(find_spec, slow))
    assert not imported & slow


def test_real_softmax_is_judged_well_above_the_entropy_baseline(vidoubt, shared):
    root = shared / "data/camvid-softmax"
    run = vidoubt("data=metaseg meta=linear baselines=[entropy]", f"data.root='{root}'")
    baselines = pd.read_csv(run.folder / "baselines.csv", index_col="score")
    assert 100 * run.results["auroc"][0] > baselines.loc["AUROC %", "entropy"] + 10
