import json
import pickle
import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest
from samples import built, experiments, save_png

from vidoubt.studies.feedback.network import train_detector

SMOKE = "debug=smoke data.size=[64,96]"
ACTION = f"experiment=action_feedback {SMOKE}"


def details(run, job="."):
    assert not run.error
    return json.loads((run.folder / job / "details.json").read_text())


def write_clips(root, count=4, folders=("Frames",)):
    """In ACT's layout. A square rises or falls, and no single frame shows which."""
    rng, tubes = np.random.default_rng(0), {}
    for index in range(count):
        name, (x, y) = f"clip{index}", rng.integers([4, 2], [40, 16])
        tops = (y + 4 * np.arange(8))[:: 1 if index % 2 else -1]
        boxes = [(frame, x, top, x + 19, top + 19) for frame, top in enumerate(tops, start=1)]
        tubes[name] = {index % 2: [np.array(boxes, np.float32)]}
        for folder, (frame, _, top, *_) in product(folders, boxes):
            picture = rng.integers(60, size=(64, 64), dtype=np.uint8)
            picture[top : top + 20, x : x + 20] = 230
            save_png(root / folder / name / f"{frame:05}.png", picture)
    names = list(tubes)
    content = {
        "labels": ["<b>rise</b>", "fall"],
        "train_videos": [names[count // 4 :]],
        "test_videos": [names[: count // 4]],
        "nframes": dict.fromkeys(names, 8),
        "resolution": dict.fromkeys(names, (64, 64)),
        "gttubes": tubes,
    }
    (root / "gt.pkl").write_bytes(pickle.dumps(content))
    return (
        f"experiment=action_feedback data=act data.root={root} data.pickle=gt.pkl "
        "data.validation=0.3 tubes.min_frames=6 compare_frames=false"
    )


@pytest.mark.parametrize("experiment", experiments("action_feedback"))
def test_every_experiment_runs_to_its_report(vidoubt, experiment):
    is_plain = experiment == "action_feedback"  # The others would only run each loop twice.
    run = vidoubt(f"-m experiment={experiment} {SMOKE} val_scores={is_plain}")
    scores = ["map", "video_map_20", "video_map_50", "mbps", "gflops_once", "ms_trial"]
    assert run.results[scores + [f"val_{x}" for x in scores if is_plain]].notna().all(axis=None)
    page = (run.folder / "report.html").read_text()
    assert "generated scenes" in page
    assert "Tubes in clip 000" in page


def test_act_does_not_train_on_a_copy_of_a_test_clip(vidoubt, tmp_path):
    command, frames = write_clips(tmp_path / "set"), tmp_path / "set" / "Frames"
    shutil.copytree(frames / "clip0", frames / "clip2", dirs_exist_ok=True)
    command = command.removesuffix("compare_frames=false")
    message = "clip0 (held_out) is a copy of clip2 ("
    assert message in vidoubt(command).error
    assert message in vidoubt.plain(f"check {command}").error
    assert not vidoubt.plain(f"check {command} compare_frames=false").error


def test_act_learns_what_only_motion_shows_and_feedback_saves_bandwidth(vidoubt, tmp_path):
    training = (
        "backbone=tiny model.frames=4 model.top_down=32 model.train_dropout=temporal "
        "trainer.epochs=1 trainer.steps_per_epoch=300 trainer.batch_size=8 val_scores=false"
    )
    command = f"-m {write_clips(tmp_path / 'set', 32)} {training} policy=none,floor,confidence"
    run = vidoubt(command)
    results = run.results.set_index("policy")
    assert results.loc["none", ["map", "video_map_50"]].min() > 0.8
    full = 64 * 64 * 24 * 30 / 1e6
    assert results["mbps"][["none", "floor"]].tolist() == pytest.approx([full, full / 4 * 3 / 8])
    assert results.loc["floor", "mbps"] < results.loc["confidence", "mbps"] < full
    assert (results["tp"] + results["fn"]).tolist() == [8 * 8] * 3
    tubes = pd.read_parquet(run.folder / "0/tubes.parquet")
    assert not tubes.duplicated(["video", "tube", "frame"]).any()
    assert (
        tubes.query("tube == 0").groupby("video")["class"].first().tolist()
        == [
            "<b>rise</b>",
            "fall",
        ]
        * 4
    )
    assert (tubes[["entropy", "var_x"]].median() > 0).all()


def test_fusion_and_every_placement_reuse_the_streams_networks(vidoubt, tmp_path):
    sweep = "stream=rgb,flow,fused dropout=temporal,apart cache_dir=own"
    run = vidoubt(f"-m {ACTION} {sweep}")
    assert len(built(tmp_path / "own", train_detector)) == 2
    assert "Flow from DIS" in run.printed
    rgb, flow = map(details(run, "4").get, ("checkpoint", "flow_checkpoint"))

    given = vidoubt(f"{ACTION} stream=fused checkpoint={rgb} flow_checkpoint={flow}")
    scores = ["map", "mbps", "gflops_once", "gflops_trial", "host_threshold"]
    assert given.results[scores].iloc[0].tolist() == run.results[scores].iloc[4].tolist()
    assert "needs flow_checkpoint=FILE" in vidoubt(f"{ACTION} stream=fused checkpoint={rgb}").error
    assert "Give it as flow_checkpoint" in vidoubt(f"{ACTION} checkpoint={flow}").error
    assert "changes nothing" in vidoubt(f"-m {ACTION} checkpoint={rgb} aggregator=mean,lstm").error
    assert "not a detector's" in vidoubt(f"experiment=feedback {SMOKE} checkpoint={rgb}").error


def test_an_own_policy_and_sensor_steer_act(vidoubt, tmp_path, monkeypatch):
    (tmp_path / "act_parts.py").write_text(
        "from vidoubt.camera.sensor import Capture\n"
        "class Policy:\n"
        "    def __call__(self, found): return found.scores > 0\n"
        "class Sensor:\n"
        "    def capture(self, frame, regions): return Capture(frame['rgb'], 10**5, regions)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    parts = "policy._target_=act_parts.Policy sensor._target_=act_parts.Sensor"
    run = vidoubt(f"{ACTION} {parts} suppression.score_floor=0.001 dropout=apart")
    assert run.results["mbps"][0] == pytest.approx(1.5)
    assert run.results["regions"][0] > 0


def test_a_plain_detectors_checkpoint_is_refused(vidoubt):
    ssd = details(vidoubt(f"experiment=feedback {SMOKE}"))["checkpoint"]
    assert "not an action detector's" in vidoubt(f"{ACTION} checkpoint={ssd}").error


def test_stored_flow_serves_the_open_loop_alone(vidoubt, tmp_path):
    command = write_clips(tmp_path / "set", 8, ["Frames", "FlowBrox04"]) + " debug=smoke"
    run = vidoubt(f"-m {command} stream=flow policy=none,hybrid")
    assert [details(run, job)["flow"] for job in "01"] == ["stored images", "DIS"]

    on_dis = details(vidoubt(f"{command} stream=flow flow_folder=null"))["flow_checkpoint"]
    given = vidoubt(f"{command} stream=flow policy=none flow_checkpoint={on_dis}")
    assert details(given)["flow"] == "DIS"

    (tmp_path / "set/FlowBrox04/clip1/00004.png").unlink()
    assert "clip1 has no flow image 4" in vidoubt(f"{command} stream=flow cache_dir=own").error
    assert not built(tmp_path / "own", train_detector)
    (tmp_path / "set/FlowBrox04/clip1").rename(tmp_path / "set/FlowBrox04/other")
    assert "has no flow for clip1 (1 of 2 are missing)" in vidoubt(f"{command} stream=flow").error
    assert "Brox is not a folder" in vidoubt(f"{command} stream=flow flow_folder=Brox").error
    assert details(vidoubt(command))["flow"] is None


@pytest.mark.parametrize(
    "extreme", ["limit.frames=3 tubes.min_frames=1", "model.frames=1", "film.videos=0"]
)
def test_short_clips_single_frames_and_no_films_run(vidoubt, extreme):
    assert vidoubt(f"{ACTION} {extreme} uncertainty=data").results["map"].notna().all()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("model=ssd", "Choose a model= that suits the action_feedback study"),
        ("aggregator=conv,gru", "aggregator should be 'conv', 'mean' or 'lstm'"),
        ("dropout=backbone", "dropout should be 'none', 'spatial', 'temporal', 'all' or 'apart'"),
        ("dropout=temporal,apart model.train_dropout=temporal", "spatial cannot be sampled"),
        ("model.spatial_share=0", "model.spatial_share should be greater than 0"),
        ("data=paired_scenes sensor=modality", "rgb frames alone"),
        ("stream=flow flow_checkpoint=gone.ckpt", "flow_checkpoint: gone.ckpt is not a file"),
    ],
)
def test_bad_input_is_refused_before_training(vidoubt, tmp_path, command, message):
    error = vidoubt(f"-m experiment=action_feedback debug=smoke cache_dir=own {command}").error
    assert message in error
    assert not built(tmp_path / "own", train_detector)
