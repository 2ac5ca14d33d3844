import numpy as np
import pytest
from samples import (
    built,
    save_png,
    softmax_video,
    write_label_folder,
    write_metaseg,
    write_metaseg_frame,
)

from vidoubt.data.folder import read_ids
from vidoubt.studies.segment_quality.fit import fit_meta
from vidoubt.studies.segment_quality.network import train_forecaster

FOLDER = "data=folder data.root=labels data.classes=4"
SOFTMAX = "data=metaseg data.root=softmax"


@pytest.fixture
def refusal(vidoubt, tmp_path):
    """The one line that a sweep is refused with, before it trains or fits anything."""
    write_label_folder(tmp_path / "labels")
    write_metaseg(tmp_path / "softmax", frames=8)

    def run(command):
        error = vidoubt(f"-m cache_dir=own {command} meta=linear,boosting").error
        assert not built(tmp_path / "own", train_forecaster)
        assert not built(tmp_path / "own", fit_meta)
        assert error.startswith("Error: ")
        assert "\n" not in error
        return error

    return run


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("data=camvid", "data.root needs a value"),
        ("data=camvid data.root=nowhere", "data.root: nowhere is not a folder"),
        ("data=camvid data.root=labels", "valannot is not a folder"),
        ("data=metaseg data.root=labels", "labels holds no .hdf5"),
        (
            "data=folder data.root=labels data.classes=3 max_history=0",
            "frame_0.png: label 3 at row",
        ),
        ("data=folder data.root=labels data.classes=300", "data.classes"),
        (
            f"{FOLDER} max_history=4 split=paper history=0,4",
            "Video clip2 is too short for history=4",
        ),
        (f"{FOLDER} model.context=14", "is too short for model.context=14"),
        (f"{FOLDER} data.shares.train=0", "no train video"),
        (f"{SOFTMAX} history=8", "Video softmax is too short for history=8"),
        (f"{SOFTMAX} max_history=0 cell_states=0,1", "cell_states=1 is above the 0"),
        ("cell_states=9,10", "cell_states=10 is above the 9"),
        ("history=11", "across split.gap=10"),
        ("history=-1", "history should be greater than or equal to 0, not -1"),
        ("strength=medium", "strength should be 'weak' or 'strong'"),
        ("tracker.c_over=0.5,2", "tracker: c_over must be"),
        ("data.smoothing=4", "data.smoothing must be an odd"),
        ("dropout=all", "dropout=all cannot be sampled"),
        (f"{FOLDER} max_history=10", "4 frames are too few"),
        (f"{FOLDER} split=paper history=0,1 horizon=1,4", "too short"),
        (f"{FOLDER} data.mapping=[0,1]", "data.mapping should be a table"),
        (f"{SOFTMAX} max_history=0 strength=weak,strong", "strength is swept, but"),
        ("split.gap=2 history=3 baselines=[]", "across split.gap=2"),
        ("experiment=tracker tracker.c_near=3", "sweeps tracker.c_near itself"),
        ("+tracker.c_nera=3", "c_nera"),
        ("+baseline_meta.dept=3", "dept"),
        ("data.size=null", "data.size should be a list"),
        ("model.features=[]", "model.features should have at least 1 item"),
        ("cache_dir=labels/clip0/frame_0.png", "Not a directory"),
        ("trainer.epochs=2 strength=weak", "trainer.weak_epoch=4 lies after"),
        ("checkpoint=lost.ckpt", "checkpoint: lost.ckpt is not a file"),
        ("checkpoint=labels/clip0/frame_0.png", "frame_0.png is not a whole"),
    ],
)
def test_bad_settings(refusal, command, message):
    assert message in refusal(command)


def test_label_sizes_that_differ(refusal, tmp_path):
    save_png(tmp_path / "labels/clip2/frame_13.png", np.zeros((5, 5)))
    assert "frame_13.png is 5x5" in refusal(f"{FOLDER} max_history=0")


def test_masks_of_0_and_255(refusal, tmp_path):
    for path in tmp_path.glob("labels/*/*.png"):
        save_png(path, (read_ids(path) == 1) * 255)
    command = "data=folder data.root=labels data.classes=2 max_history=0"
    assert "data.mapping={0:0,1:1,255:1}" in refusal(command)


def test_shifted_labels(refusal, tmp_path):
    for number, (probs, truth) in enumerate(zip(*softmax_video(8), strict=True)):
        path = tmp_path / f"softmax/probs_{number}.hdf5"
        write_metaseg_frame(path, probs.transpose(1, 2, 0), truth - 1)
    assert "shifted by -1" in refusal(f"{SOFTMAX} max_history=0")


def test_videos_of_different_sizes(refusal, tmp_path):
    for number in range(14):
        save_png(tmp_path / f"labels/clip1/frame_{number}.png", np.zeros((5, 5)))
    assert "video clip1 is 5x5" in refusal(f"{FOLDER} max_history=0")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda probs, truth: (np.where(probs > 0.9, np.nan, probs), truth), "holds nan at"),
        (lambda probs, truth: (np.log(probs), truth), "logits"),
        (lambda probs, truth: (probs.transpose(2, 0, 1), truth), "data.class_axis=0"),
        (lambda probs, truth: (probs, truth[:9]), "Sizes differ"),
        (lambda probs, truth: (probs[:9], truth[:9]), "Sizes differ"),
        (lambda probs, truth: (probs, truth + 1), "label 4 at row"),
    ],
)
def test_bad_softmax(refusal, tmp_path, spoil, message):
    (probs,), (truth,) = softmax_video(1)
    write_metaseg_frame(tmp_path / "softmax/probs_6.hdf5", *spoil(probs.transpose(1, 2, 0), truth))
    error = refusal(f"{SOFTMAX} max_history=0")
    assert "probs_6.hdf5" in error
    assert message in error


def test_one_class_of_outcome_is_said_once(vidoubt, tmp_path):
    for number, probs in enumerate(softmax_video(40)[0]):
        path = tmp_path / f"perfect/probs_{number}.hdf5"
        write_metaseg_frame(path, probs.transpose(1, 2, 0), probs.argmax(axis=0))
    error = vidoubt("-m data=metaseg data.root=perfect meta=linear,boosting").error
    assert error.startswith("Error in 2 of 2 jobs: split 1 has one class of outcome")
    assert "\n" not in error
