import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from footage_samples import write_rows
from PIL import Image
from samples import label_video, read, save_png, softmax_video, write_label_folder, write_npy

from vidoubt.meta.fitted import FittedModel

pytestmark = pytest.mark.usefixtures("blank_figures")

QUICK = "meta=linear baselines=[] history=0"


def test_clips_under_other_names_are_scored_as_their_video(vidoubt, tmp_path):
    for number, (probs, truth) in enumerate(zip(*softmax_video(45), strict=True)):
        path = tmp_path / "clips" / "ieb"[number // 15] / f"{number % 15}.png"
        save_png(path, truth)
        np.save(path.with_suffix(".npy"), probs)
    clips = vidoubt(f"data=npy data.root=clips {QUICK}")
    tested = pd.read_parquet(clips.folder / "predictions.parquet")
    true_frame = 15 * tested["video"].map("ieb".index) + tested["frame"]
    # Content does not show which way time runs, so the ten stretches may come in either order.
    unit = tested["unit"].groupby(true_frame).first()
    assert unit.nunique() == 10
    assert unit.is_monotonic_increasing or unit.is_monotonic_decreasing
    assert "held-out stretches" in (clips.folder / "report.html").read_text()
    checked = vidoubt.plain("check data=npy data.root=clips")
    assert not checked.error
    assert "Note: 3 held-out videos overlap or continue each other" in checked.printed


def test_a_copied_video_of_softmax_files_is_refused(vidoubt, tmp_path):
    shutil.copytree(write_npy(tmp_path / "d" / "a"), tmp_path / "d" / "b")
    message = "b (held_out) is a copy of a (held_out)"
    assert message in vidoubt(f"data=npy data.root=d {QUICK}").error
    assert message in vidoubt.plain("check data=npy data.root=d").error
    assert not vidoubt(f"data=npy data.root=d {QUICK} compare_frames=false").error


@pytest.mark.parametrize("command", ["check", "debug=smoke limit.videos=null limit.frames=null"])
def test_the_forecaster_does_not_train_on_a_copy_of_a_test_video(vidoubt, tmp_path, command):
    root = write_label_folder(tmp_path / "d", videos=2, frames=40)
    shutil.copytree(root / "clip0", root / "clip2")
    run = vidoubt.plain if command == "check" else vidoubt
    error = run(f"{command} data=folder data.root=d data.classes=4").error
    assert "clip2 (held_out) is a copy of clip0 (train)" in error


def test_the_detector_does_not_train_on_a_copy_of_a_test_video(vidoubt, tmp_path):
    for name, seed in {"a": 0, "b": 1, "c": 0}.items():
        (folder := tmp_path / "d" / name).mkdir(parents=True)
        for at, labels in enumerate(label_video(12, seed, size=(64, 64)), start=1):
            Image.fromarray(60 * labels).convert("RGB").save(folder / f"{at}.png")
        write_rows(folder.with_suffix(".txt"), *([at, 1, 3, 4, 4, 20, 20] for at in range(1, 13)))
    data = "data=video data.root=d data.labels=*.txt data.label_format=camel data.classes=[car]"
    data += " data.shares={train:1,validation:1,held_out:1}"
    message = "c (held_out) is a copy of a (train)"
    assert message in vidoubt(f"experiment=feedback debug=smoke backbone=tiny {data}").error
    assert message in vidoubt.plain(f"check {data}").error


def with_errors(*, root, name="errors", lacking=None, scale=1, **settings):
    """A user's reader, whose heatmap gives the answer away."""
    data = read("npy", root)
    (video,) = data.videos

    def load(number):
        frame = video.read(number)
        heatmap = float(scale) * (frame.probs.argmax(axis=0) != frame.target)
        return replace(frame, heatmaps={} if number == lacking else {name: heatmap})

    return replace(data, videos=[replace(video, read=load)])


def test_a_readers_heatmaps_become_features(vidoubt, tmp_path):
    write_npy(tmp_path / "d")
    command = f"data=npy data.root=d {QUICK} history=1"
    plain = vidoubt(command).results["auroc"][0]
    run = vidoubt(f"{command} data._target_={__name__}.with_errors")
    assert run.results["auroc"][0] > plain
    model = FittedModel.load(next(run.folder.rglob("meta_model*")))
    assert model.about["heatmaps"] == ["errors"]
    assert sum("errors" in name for name in model.features) == 5


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("lacking=2", r"0\.npy and .*2\.npy has the heatmap 'errors'"),
        ("name=P", "cannot be named 'P'"),
        ("name=E", "heatmap 'E' clashes"),
        ("scale=nan", r"0\.npy: heatmap 'errors' holds"),
    ],
)
def test_heatmaps_that_cannot_be_used_are_refused(vidoubt, tmp_path, setting, message):
    write_npy(tmp_path / "d")
    data = f"data=npy data.root=d data._target_={__name__}.with_errors +data.{setting}"
    assert re.search(message, vidoubt(f"{data} {QUICK}").error)
    assert re.search(message, vidoubt.plain(f"check {data}").error)
