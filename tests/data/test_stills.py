"""Unrelated pictures are never a video."""

import numpy as np
import pytest
from samples import CLASSES, SIZE, label_video, read, save_png, softmax_video, write_metaseg_frame

from vidoubt.data.archive import open_archive, write_archive
from vidoubt.data.clips import Clips
from vidoubt.data.files import StillFiles, find_videos
from vidoubt.data.softmax import read_unlabelled
from vidoubt.errors import InputError


def cityscapes(*places):
    return [f"ulm_{sequence:06}_{frame:06}_gtFine_labelIds" for sequence, frame in places]


def write_unrelated(folder, names):
    for seed, name in enumerate(names):
        save_png(folder / f"{name}.png", label_video(1, seed)[0])


@pytest.mark.parametrize(
    ("names", "are_stills"),
    [
        (cityscapes((0, 19), (1, 19), (2, 19)), True),
        (cityscapes((0, 294), (0, 576), (0, 1016), (1, 20)), True),
        (cityscapes((0, 18), (0, 19), (0, 20), (1, 18), (1, 19)), False),
        (cityscapes((0, 10), (0, 15), (0, 20)), False),
        (["frame_007_cam2", "frame_008_cam2"], False),
        (["001_00010", "001_00020"], False),
        (["20200101_120000_000000", "20200101_120000_033000"], False),
    ],
)
def test_names_tell_cityscapes_stills(tmp_path, names, are_stills):
    for name in names:
        (tmp_path / f"{name}.png").touch()
    found = find_videos(tmp_path, [".png"], stills=None)
    assert {isinstance(files, StillFiles) for files in found.values()} == {are_stills}
    assert sum(map(len, found.values())) == len(names)


def test_stills_train_beside_a_held_out_video_at_its_scale(tmp_path):
    for split in ("train", "val"):
        write_unrelated(tmp_path / split, ["lane", "square", "bridge"])
    for number, labels in enumerate(label_video(3)):
        save_png(tmp_path / f"test/{number}.png", labels)
    data = read("folder", tmp_path, classes=CLASSES, stills=["train", "val"])
    write_archive(tmp_path / "labels.h5", data)
    with open_archive(tmp_path / "labels.h5") as (stored, _):
        runs = [video.runs() for (video,) in stored.videos.values()]
        assert runs == [[[0], [1], [2]], [[0], [1], [2]], [[0, 1, 2]]]
        clips = Clips(stored.videos["train"], count=1, context=4, crop=None, things=[], seed=[0])
        assert clips[0][0].shape == (4, *SIZE)


def test_numbered_stills_are_refused_until_the_key_says_what_they_are(tmp_path):
    write_unrelated(tmp_path, range(40))

    def first_video(stills):
        return read("folder", tmp_path, classes=CLASSES, stills=stills).videos["train"][0]

    with pytest.raises(InputError, match=r"look unrelated.*data\.stills=true"):
        first_video(None).read(0)
    assert len(first_video(True).runs()) == 20
    np.testing.assert_array_equal(first_video(False).read(3), label_video(1, 3)[0])


@pytest.mark.parametrize("frames", [label_video(40), label_video(1).repeat(40, axis=0)])
def test_moving_and_static_videos_pass(tmp_path, frames):
    for number, labels in enumerate(frames):
        save_png(tmp_path / f"{number}.png", labels)
    (video,) = read("folder", tmp_path, classes=CLASSES).videos["train"]
    np.testing.assert_array_equal(video.read(5), frames[5])


def test_real_stills_are_refused_as_a_video(shared):
    data = read("folder", shared / "data/msrs/Segmentation_labels", classes=9)
    with pytest.raises(InputError, match="look unrelated"):
        data.videos["train"][0].read(4)


@pytest.mark.parametrize(("stills", "message"), [(["tarin"], "no folder tarin"), (3, "should be")])
def test_a_bad_key_is_refused(tmp_path, stills, message):
    write_unrelated(tmp_path / "train", range(2))
    with pytest.raises(InputError, match=message):
        read("folder", tmp_path, classes=CLASSES, stills=stills)


def test_softmax_of_stills_has_no_runs(tmp_path):
    probs, truth = softmax_video(3)
    for index, name in enumerate(cityscapes((0, 19), (1, 19), (2, 19))):
        path = tmp_path / f"metaseg/probs_{index}.hdf5"
        write_metaseg_frame(path, probs[index].transpose(1, 2, 0), truth[index], f"/val/{name}.png")
        save_png(tmp_path / f"npy/{name}.png", truth[index])
        np.save(tmp_path / f"npy/{name}.npy", probs[index])
    for layout in ("metaseg", "npy"):
        (video,) = read(layout, tmp_path / layout).videos
        assert video.runs() == read_unlabelled(tmp_path / layout, [])[0].runs() == [[0], [1], [2]]
        np.testing.assert_array_equal([video.read(at).target for at in range(3)], truth)
        assert read(layout, tmp_path / layout, stills=False).videos[0].runs() == [[0, 1, 2]]
