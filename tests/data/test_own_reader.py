"""What a user's reader may return, and the errors for its mistakes."""

import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from vidoubt.data import CameraSet, CameraVideo, LabelSet, Prediction, SoftmaxSet, Video
from vidoubt.data.archive import (
    open_archive,
    open_camera_archive,
    write_archive,
    write_camera_archive,
)
from vidoubt.errors import InputError

RNG = np.random.default_rng(0)
LABELS = RNG.integers(3, size=(4, 6, 8))
PROBS = np.full((3, 6, 8), 1 / 3)
IMAGE = RNG.integers(256, size=(6, 8, 3), dtype=np.uint8)
BOXES = pd.DataFrame(
    {"frame": [1, 0], "track": 7, "label": 0, "x1": 1, "y1": 2, "x2": 3, "y2": 4, "ignored": 0}
)


def held_out(*videos):
    return {"held_out": list(videos), "train": [], "validation": []}


def label_set(frames=LABELS, numbers=None, **fields):
    video = Video("drive", range(len(frames)) if numbers is None else numbers, frames.__getitem__)
    return LabelSet(**{"classes": list("abc"), "videos": held_out(video)} | fields)


def camera_video(*frames, boxes=BOXES, modalities=("rgb",)):
    video = CameraVideo(
        "yard", range(len(frames)), frames.__getitem__, fps=25, read_targets=lambda: boxes
    )
    dataset = CameraSet(classes=["person"], modalities=modalities, videos=held_out(video))
    return dataset.videos["held_out"][0]


def read_all(video):
    return [video.read(number) for number in video.numbers]


def test_int64_labels_in_a_view_reach_the_archive(tmp_path):
    frames = np.where(LABELS == 2, 255, LABELS)[:, ::-1, ::-2]
    write_archive(tmp_path / "labels.h5", label_set(frames, np.arange(4)))
    with open_archive(tmp_path / "labels.h5") as (stored, _):
        np.testing.assert_array_equal(read_all(stored.videos["held_out"][0]), frames)


def test_splits_come_in_the_usual_order():
    assert list(label_set().videos) == ["train", "validation", "held_out"]


def test_a_copy_is_checked_against_its_own_classes():
    wider = replace(label_set(LABELS + 1), classes=list("abcd"))
    assert np.max(read_all(wider.videos["held_out"][0])) == 3


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"videos": {"train": [], "held_out": []}}, "has no split 'validation'"),
        ({"videos": held_out() | {"test": []}}, "has the split 'test'"),
        ({"videos": []}, "videos is a list"),
        ({"videos": held_out(LABELS)}, r"\['held_out'\] must be a list of Video"),
        ({"videos": held_out(*[Video("a", [1], print)] * 2)}, "two videos named a"),
        ({"classes": 3}, "classes must be a list of 2 to 255 names"),
        ({"classes": "abc"}, "classes must be a list"),
        ({"things": [3]}, "things must be among the 3"),
        ({"numbers": [0, 2, 1]}, "drive: numbers must be"),
        ({"numbers": [0.0, 0.5]}, "drive: numbers must be"),
        ({"numbers": []}, "drive: numbers must be"),
        ({"numbers": 4}, "drive: numbers must be"),
    ],
)
def test_a_bad_layout_is_refused_at_once(fields, message):
    with pytest.raises(InputError, match=message):
        label_set(**fields)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (LABELS[1] / 1, "integers .* not float64"),
        (IMAGE, r"not uint8 of shape \(6, 8, 3\)"),
        (None, "not a NoneType"),
        (LABELS[1] + 1, "label 3 is out of range for 3"),
        (LABELS[1] - 1, "label -1 is out"),
        (np.full((6, 8), 256), "label 256 is out"),
        (LABELS[1].T, "is 8x6, but its frame 0 is 6x8"),
        (np.zeros((1, 4097), int), "limit of 4096"),
    ],
)
def test_bad_labels_are_named(frame, message):
    with pytest.raises(InputError, match=f"Video drive, frame 1.*{message}"):
        read_all(label_set([LABELS[0], frame]).videos["held_out"][0])


def first_prediction(frame):
    return (
        SoftmaxSet(classes=list("abc"), videos=[Video("v", [5], lambda _: frame)]).videos[0].read(5)
    )


def test_a_prediction_takes_views_and_int64_targets():
    found = first_prediction(Prediction(PROBS[..., ::-1], LABELS[0, :, ::-1]))
    assert (found.target.dtype, found.source) == (np.uint8, "Video v, frame 5")
    np.testing.assert_array_equal(found.target, LABELS[0, :, ::-1])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (PROBS, "must be a Prediction"),
        (Prediction(PROBS.transpose(1, 2, 0), LABELS[0]), r"shape \(3, 6, 8\).* not \(6, 8, 3\)"),
        (Prediction(PROBS[:2], LABELS[0]), r"shape \(3, 6, 8\)"),
        (Prediction(PROBS, LABELS[0] + 1), "label 3 is out"),
    ],
)
def test_a_bad_prediction_is_named(frame, message):
    with pytest.raises(InputError, match=f"Video v, frame 5.*{message}"):
        first_prediction(frame)


def test_views_grey_images_and_loose_boxes_reach_the_archive(tmp_path):
    frame = {"thermal": IMAGE[..., 1], "rgb": IMAGE[..., ::-1], "depth": None}
    boxes = BOXES.assign(note="seen")
    video = camera_video(frame, frame, boxes=boxes, modalities=["thermal", "rgb"])
    write_camera_archive(tmp_path / "camera.h5", {"train": [video]})
    with open_camera_archive(tmp_path / "camera.h5") as stored:
        for each in (video, *stored["train"]):
            assert list(each.read(1)) == ["rgb", "thermal"]
            np.testing.assert_array_equal(each.read(1)["rgb"], IMAGE[..., ::-1])
            np.testing.assert_array_equal(each.read(1)["thermal"], IMAGE[..., [1, 1, 1]])
            assert each.targets.to_numpy().tolist() == [[n, 7, 0, 1, 2, 3, 4, 0] for n in (0, 1)]
            assert each.targets["ignored"].dtype == bool


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (IMAGE, "must be a dict"),
        ({"rgb": IMAGE}, r"not one of \['rgb'\]"),
        ({"rgb": IMAGE / 255, "thermal": IMAGE}, "rgb must be uint8.* not float64"),
        ({"rgb": IMAGE.T, "thermal": IMAGE}, r"not uint8 of shape \(3, 8, 6\)"),
        ({"rgb": IMAGE, "thermal": IMAGE[::2]}, "thermal is 3x8, but rgb is 6x8"),
    ],
)
def test_a_bad_image_is_named(frame, message):
    with pytest.raises(InputError, match=f"Video yard, frame 0.*{message}"):
        camera_video(frame, modalities=["rgb", "thermal"]).read(0)


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        (BOXES.drop(columns=["track", "y2"]), "no column track, y2"),
        (BOXES.to_numpy(), "must return a DataFrame"),
        (BOXES.assign(label="person"), "must all be numbers"),
        (BOXES.assign(label=1), "a label from 0 to 0"),
        (BOXES.assign(x1=np.nan), "finite"),
        (BOXES.assign(frame=0.5), "a whole frame"),
        (BOXES.assign(x1=[1, 5]), "x1 < x2.* frame=0, .* x1=5"),
    ],
)
def test_bad_targets_are_named(boxes, message):
    with pytest.raises(InputError, match=f"Video yard: .*{message}"):
        _ = camera_video({"rgb": IMAGE}, boxes=boxes).targets


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"read": LABELS}, "yard: read must be a function"),
        ({"read_targets": BOXES}, "yard: read_targets must be a function"),
        ({"fps": None}, "yard: fps"),
        ({"name": 7}, "video 7 must be text"),
    ],
)
def test_a_bad_field_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        CameraVideo(**{"name": "yard", "numbers": [0], "read": print, "fps": 25} | fields)


def test_the_protocol_imports_no_library_but_numpy():
    code = "import sys, vidoubt.data; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    libraries = {"numpy", "pandas", "cv2", "h5py", "av", "PIL"}
    assert all(map(find_spec, libraries))
    assert libraries & set(loaded) == {"numpy"}
