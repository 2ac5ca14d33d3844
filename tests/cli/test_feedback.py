import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from footage_samples import write_frames, write_rows, write_video
from samples import built, experiments

from vidoubt.studies.feedback.network import train_detector

SMOKE = "debug=smoke data.size=[64,96]"
SCENES = (
    "experiment=feedback data.size=[192,288] data.frames=6 data.conditions=[clear] "
    "data.videos={train:24,validation:2,held_out:4} data.modalities=[rgb] trials=5"
)
LEARNS = (
    f"{SCENES} trainer.epochs=1 trainer.steps_per_epoch=500 trainer.batch_size=16 "
    "trainer.crop=[64,64] trainer.zoom=[0.8,1.25] model.top_down=32 val_scores=false"
)


def checkpoint_of(run):
    assert not run.error
    return json.loads(next(run.folder.rglob("details.json")).read_text())["checkpoint"]


@pytest.mark.parametrize("experiment", experiments("feedback"))
def test_every_experiment_runs_to_its_report(vidoubt, experiment):
    is_plain = experiment == "feedback"  # The others would only run each loop twice.
    run = vidoubt(f"-m experiment={experiment} {SMOKE} val_scores={is_plain}")
    scores = ["map", "mota", "idf1", "hota", "mbps", "fn"]
    assert run.results[scores + [f"val_{x}" for x in scores if is_plain]].notna().all(axis=None)
    page = (run.folder / "report.html").read_text()
    assert "generated scenes" in page
    assert "data:video/mp4;base64," in page


def test_the_quickstart_ends_with_a_feedback_sweep(vidoubt, tmp_path):
    run = vidoubt(f"-m experiment=quickstart {SMOKE} meta=linear", "hydra.sweep.dir='a b,c'")
    assert not run.error
    assert "auroc" in pd.read_csv(tmp_path / "a b,c/results.csv")
    sequel = pd.read_csv(tmp_path / "a b,c/quickstart_feedback/results.csv")
    assert sequel["policy"].tolist() == ["rgb_only", "confidence"]


def test_a_detector_learns_from_scratch_and_feedback_lies_between_floor_and_full(vidoubt):
    policies = "policy=none,floor,confidence,false_negative policy.th_high=1 policy.th_conf=0.15"
    results = vidoubt(f"-m {LEARNS} {policies}").results.set_index("policy")
    assert results.loc["none", "map"] > 0.1
    full = 192 * 288 * 24 * 15 / 1e6
    assert results["mbps"][["none", "floor"]].tolist() == pytest.approx([full, full / 4])
    assert full / 4 < results.loc["confidence", "mbps"] < full
    pd.testing.assert_series_equal(
        results.loc["confidence"], results.loc["false_negative"], check_names=False
    )
    assert (results["tp"] + results["fn"]).nunique() == 1


def test_jobs_alike_share_a_loop_and_the_host_needs_no_new_one(vidoubt, tmp_path):
    sweep = "policy=none,floor sensor.n_spatial=2,4 host.threshold=0.1,0.5"
    assert (
        len(
            vidoubt(
                f"-m experiment=feedback {SMOKE} {sweep} cache_dir=own val_scores=false"
            ).results
        )
        == 8
    )
    stages = ("train_detector", "close_loop", "score_loop")
    assert [len(list(tmp_path.glob(f"own/{each}/*/manifest.json"))) for each in stages] == [1, 3, 6]


def test_editing_an_own_policy_reruns_only_the_loop_and_a_cached_job_needs_no_torch(
    cache, tmp_path
):
    def stages(keeps):
        """Those that the job ran anew, and whether it imported torch."""
        policy = f"class Policy:\n    def __call__(self, found): return found.scores {keeps} 2\n"
        (tmp_path / "mine.py").write_text(policy)
        before = set(cache.glob("*/*/manifest.json"))
        job = (
            f"experiment=feedback {SMOKE} policy._target_=mine.Policy logger=none cache_dir={cache}"
        )
        command = [sys.executable, "-B", "-X", "importtime", "-m", "vidoubt", *job.split()]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        new = {path.parts[-3] for path in set(cache.glob("*/*/manifest.json")) - before}
        return new, bool(re.search(r"\| +torch$", ran.stderr, re.MULTILINE))

    stages(">")
    assert stages(">") == (set(), False)
    new, has_torch = stages("<")
    assert has_torch
    assert {"close_loop"} <= new <= {"close_loop", "score_loop", "try_camera", "list_arguments"}


def test_uncertainty_takes_one_pass_unless_a_setting_asks_for_trials(vidoubt):
    def spread(settings):
        faint = "suppression.score_floor=0.001 host.threshold=0.001 model.train_dropout=all"
        run = vidoubt(
            f"experiment=feedback {SMOKE} policy=none {faint} {settings} val_scores=false"
        )
        return run.results["box_sigma"][0]

    assert spread("trials=null") == spread("uncertainty=moments") != spread("trials=3")
    assert spread("trials=3") == spread("trials=3 uncertainty=model")
    assert spread("trials=null dropout=all limit.frames=2") > 0
    mixed = vidoubt(
        f"-m experiment=feedback {SMOKE} trials=null limit.frames=2 merge=anchor,cluster"
    )
    assert mixed.results["uncertainty"].tolist() == ["model", "model"]


def test_a_checkpoint_gives_the_same_scores_and_runs_on_video_without_labels(vidoubt, tmp_path):
    trained = vidoubt(LEARNS)
    shutil.copy(checkpoint_of(trained), "my.ckpt")
    given = vidoubt(f"{SCENES} checkpoint=my.ckpt cache_dir=own")
    assert not built(tmp_path / "own", train_detector)
    scores = ["map", "mota", "mbps", "entropy"]
    pd.testing.assert_frame_equal(given.results[scores], trained.results[scores])

    for name in ("visible", "thermal"):
        write_video(tmp_path / f"pair/{name}.mp4")
    run = vidoubt("experiment=feedback data=video data.root=pair checkpoint=my.ckpt sensor=all")
    assert run.results[["map", "mota", "tp", "fp"]].isna().all(axis=None)
    assert run.results["mbps"][0] > 0
    assert (run.folder / "sent_0.mp4").exists()


def test_a_checkpoint_is_refused_on_its_training_video_or_unknown_classes(vidoubt, tmp_path):
    write_frames(tmp_path / "d/walk", range(1, 21))
    write_rows(tmp_path / "d/walk.txt", *([frame, 1, 3, 4, 4, 20, 20] for frame in range(1, 21)))
    data = "experiment=feedback debug=smoke data=video data.root=d data.labels=*.txt"
    data += " data.label_format=camel data.classes=[car]"
    shares = "data.shares={train:2,validation:1,held_out:1}"
    own = checkpoint_of(vidoubt(f"{data} {shares} backbone=tiny"))
    assert "trained on 4 frames of the held-out video" in vidoubt(f"{data} checkpoint={own}").error
    swapped = f"{data} checkpoint={own} data.shares={{validation:3,held_out:1}}"
    assert "map" in (given := vidoubt(swapped).results)
    assert "val_map" not in given
    assert "trained on the validation video" in vidoubt(f"{swapped} objective=val_map").error
    tuned = f"{data} backbone=tiny init_from={own} objective=val_map"
    tuned += " data.shares={train:1,validation:8,held_out:1}"
    assert "trained on the validation video" in vidoubt(tuned).error
    assert "val_map" in vidoubt(f"{data} checkpoint={own} {shares}").results
    renamed = f"{data} checkpoint={own} data.classes=[van] data.ids={{van:3}}"
    assert "the labels also have ['van']" in vidoubt(renamed).error


def test_each_studys_checkpoint_is_refused_by_the_other(vidoubt):
    detector = checkpoint_of(vidoubt(f"experiment=feedback {SMOKE}"))
    forecaster = checkpoint_of(vidoubt(f"{SMOKE} meta=linear"))
    assert "not a forecaster's" in vidoubt(f"{SMOKE} checkpoint={detector}").error
    assert "not a detector's" in vidoubt(f"experiment=feedback checkpoint={forecaster}").error


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("data=camel", "data.root needs a value"),
        ("data=scenes backbone=tiny", "belongs to another study"),
        ("model=paper", "Choose a model= that suits the feedback study"),
        ("model=act", "This model= detects actions"),
        ("policy.th_high=0.5,70", "policy.th_high should be less than or equal to 1, not 70"),
        ("sensor.n_spatial=0", "sensor.n_spatial should be greater than or equal to 1"),
        ("dropout=temporal", "dropout should be 'none', 'backbone', 'spatial' or 'all'"),
        ("dropout=backbone,all", "dropout=all cannot be sampled"),
        ("uncertainty=data model.learn_variance=false", "needs a network with"),
        ("sensor=spatial,modality data.modalities=[thermal]", "Modality control needs rgb frames"),
        ("policy=thermal_only data.modalities=[rgb]", "Reading thermal needs thermal frames"),
        ("backbone.weights=gone.pth", "backbone.weights: gone.pth is not a file"),
        ("backbone.weights=null,no_such_tag", "weights=no_such_tag cannot be loaded"),
        ("backbone.architecture=resnet19", "timm cannot build resnet19"),
        ("data=video data.root=clip.mp4", "Give checkpoint=FILE"),
        (
            "data=video data.root=clip.mp4 data.labels=*.txt backbone=tiny "
            "data.shares={train:1,validation:1}",
            "No train frame has a box of person",
        ),
        ("data.videos.held_out=0", "no held_out video"),
    ],
)
def test_bad_input_is_refused_before_training(vidoubt, tmp_path, command, message):
    write_video(tmp_path / "clip.mp4")
    write_rows(tmp_path / "clip.txt")
    error = vidoubt(f"-m experiment=feedback debug=smoke cache_dir=own {command}").error
    assert message in error
    assert "\n" not in error
    assert not built(tmp_path / "own", train_detector)
