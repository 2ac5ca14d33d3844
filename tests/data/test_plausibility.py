"""Labels that are well formed but cannot be right, and their valid lookalikes."""

import re

import h5py
import numpy as np
import pytest
import yaml
from samples import (
    CLASSES,
    drifting_logits,
    label_video,
    read,
    save_png,
    softmax_video,
    write_metaseg_frame,
)

from vidoubt.data.archive import write_archive
from vidoubt.errors import InputError


def archive(root, videos, **settings):
    """The first frame of each of three `videos`, once the whole set has passed."""
    for name, ids in zip(["train", "val", "test"], videos, strict=True):
        save_png(root / name / "0.png", [ids])
    data = read("folder", root, **{"classes": 2} | settings)
    write_archive(root / "labels.h5", data)
    return [video.read(0)[0].tolist() for (video,) in data.videos.values()]


def write_softmax(root, probs, truth, layout="metaseg"):
    for number, (each, ids) in enumerate(zip(probs, truth, strict=True)):
        if layout == "npy":
            save_png(root / f"{number}.png", ids)
            np.save(root / f"{number}.npy", each)
        else:
            write_metaseg_frame(root / f"probs_{number}.hdf5", each.transpose(1, 2, 0), ids)
    return root


def targets(root, layout="metaseg", **settings):
    (video,) = read(layout, root, **settings).videos
    return np.stack([video.read(number).target for number in video.numbers])


def advised_mapping(error):
    return yaml.safe_load(re.search("data.mapping=(.*)'", str(error.value))[1].replace(":", ": "))


@pytest.mark.parametrize(
    ("videos", "settings", "message"),
    [
        ([[0, 255]] * 3, {}, r"train and 2 more hold only 'class 0' .* masks of 0 and 255"),
        ([[0, 1], [0, 255], [0, 1]], {}, "video val hold only"),
        ([[0, 1, 255], [0, 1, 1], [0, 0, 255]], {}, "video test hold only"),
        ([[0, 255]] * 3, {"classes": 5}, "masks of 0 and 255"),
        ([[0, 1]] * 3, {"ignore": [0]}, r"only 'class 1' once the ids in data\.ignore"),
        ([[0, 1], [0, 1], [255, 255]], {}, "video test hold no class"),
        ([[0, 0]] * 3, {}, "only 'class 0', so nothing can be wrong"),
        ([[0, 128, 255]] * 3, {"classes": 3}, r"data\.mapping=\{0:0,128:1,255:2\}"),
    ],
)
def test_labels_that_lose_classes_are_refused(tmp_path, videos, settings, message):
    with pytest.raises(InputError, match=message):
        archive(tmp_path, videos, **settings)


@pytest.mark.parametrize(
    "videos", [[[0, 1, 255]] * 3, [[0, 1, 255], [0, 0, 255], [0, 1, 1]], [[0, 1], [0, 0], [1, 0]]]
)
def test_real_voids_and_empty_videos_pass(tmp_path, videos):
    assert archive(tmp_path, videos) == videos


def test_a_mapping_of_255_beats_the_default_ignore(tmp_path):
    found = archive(tmp_path, [[0, 128, 255]] * 3, classes=3, mapping={0: 0, 128: 1, 255: 2})
    assert found == [[0, 1, 2]] * 3


@pytest.mark.parametrize("layout", ["metaseg", "npy"])
def test_softmax_with_masks_of_0_and_255(tmp_path, layout):
    probs, truth = softmax_video(4)
    masks = (truth == 1).astype(np.uint8)
    write_softmax(tmp_path, np.stack([1 - probs[:, 1], probs[:, 1]], 1), masks * 255, layout)
    with pytest.raises(InputError, match="masks of 0 and 255") as error:
        targets(tmp_path, layout)
    np.testing.assert_array_equal(targets(tmp_path, layout, mapping=advised_mapping(error)), masks)


def test_a_class_in_one_frame_only_is_found(tmp_path):
    truth = np.tile(np.uint8([[0, 0, 255]]), (60, 1, 1))
    truth[-1, 0, 0] = 1
    write_softmax(tmp_path, np.full((60, 2, 1, 3), 0.5), truth)
    np.testing.assert_array_equal(targets(tmp_path), truth)


@pytest.mark.parametrize("layout", ["metaseg", "npy"])
@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        ([1, 2, 3, 4], r"shifted by \+1"),
        ([255, 0, 1, 2], "shifted by -1"),
        ([0, 2, 1, 3], "in another order"),
        ([3, 2, 1, 0], "in another order"),
    ],
)
def test_renumbered_labels_are_refused_with_the_mapping(tmp_path, layout, ids, cause):
    logits = drifting_logits(10)
    truth = logits.argmax(1)
    probs = np.exp(logits + np.random.default_rng(0).normal(0, 1, logits.shape))
    write_softmax(tmp_path, probs / probs.sum(1, keepdims=True), np.uint8(ids)[truth], layout)
    with pytest.raises(InputError, match=cause) as error:
        targets(tmp_path, layout)
    np.testing.assert_array_equal(targets(tmp_path, layout, mapping=advised_mapping(error)), truth)


def test_a_wrong_mapping_is_refused_unless_the_check_is_off(tmp_path):
    probs, truth = softmax_video(10)
    write_softmax(tmp_path, probs, truth)
    mapping = {id_: (id_ + 1) % CLASSES for id_ in range(CLASSES)}
    with pytest.raises(InputError, match=r"data\.check_ids=false"):
        targets(tmp_path, mapping=mapping)
    found = targets(tmp_path, mapping=mapping, check_ids=False)
    np.testing.assert_array_equal(found, (truth + 1) % CLASSES)


@pytest.mark.parametrize(
    "predict",
    [
        lambda truth: np.full_like(truth, 2),
        lambda truth: np.stack([label_video(1, seed)[0] for seed in range(1, len(truth) + 1)]),
        lambda truth: np.uint8([0, 0, 2, 2])[truth],
        lambda truth: np.roll(truth, 5, axis=2),
    ],
    ids=["constant", "blind", "merging", "late"],
)
def test_a_weak_network_passes(tmp_path, predict):
    truth = label_video(12)
    write_softmax(tmp_path, np.eye(CLASSES)[predict(truth)].transpose(0, 3, 1, 2), truth)
    np.testing.assert_array_equal(targets(tmp_path), truth)


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        (range(11), None),
        (range(1, 12), r"shifted by \+1"),
        ([255, *range(10)], "shifted by -1"),
        ([0, 1, 2, 4, 3, *range(5, 11)], "id 4 on class 3"),
    ],
)
def test_a_real_network(shared, tmp_path, ids, cause):
    table = np.uint8([*ids, *[255] * 245])
    for number in range(0, 100, 10):
        with h5py.File(shared / f"data/camvid-softmax/probs_{number}.hdf5") as file:
            probs, truth = file["probabilities"][()], file["ground_truths"][0]
        write_metaseg_frame(tmp_path / f"probs_{number}.hdf5", probs, table[truth])
    if cause:
        with pytest.raises(InputError, match=cause):
            targets(tmp_path)
    else:
        np.testing.assert_array_equal(targets(tmp_path)[-1], truth)


def test_real_masks_of_0_and_255(shared):
    root, settings = shared / "data/davis/Annotations", {"classes": 2, "size": [48, 85]}
    data = read("folder", root, **settings, mapping={0: 0, 255: 1})
    for video in (video for videos in data.videos.values() for video in videos):
        assert np.unique(video.read(0)).tolist() == [0, 1]
