from itertools import accumulate, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import CLASSES, label_video, preset, read, save_png, write_label_folder

from vidoubt.data.archive import open_archive, write_archive
from vidoubt.data.files import number_frames
from vidoubt.data.records import LazyNumbers, Video
from vidoubt.data.splits import share_out
from vidoubt.errors import InputError

ALL_HELD_OUT = {"train": 0, "validation": 0, "held_out": 1}


def only_video(root, **settings):
    data = read("folder", root, **{"classes": CLASSES, "shares": ALL_HELD_OUT} | settings)
    (video,) = data.videos["held_out"]
    return np.stack([video.read(number) for number in video.numbers])


def names(data):
    return {split: [video.name for video in videos] for split, videos in data.videos.items()}


@pytest.mark.parametrize(
    ("stems", "videos"),
    [
        (["probs_10", "probs_2"], {"probs": [2, 10]}),
        (["0016E5_07959", "Seq05VD_f01140"], {"0016E5": [7959], "Seq05VD_f": [1140]}),
        (["ulm_3_19_leftImg8bit", "ulm_3_20_leftImg8bit"], {"ulm_3": [19, 20]}),
        (["frame_007_cam2", "frame_008_cam2"], {"frame": [7, 8]}),
        (["7"], {"": [7]}),
    ],
)
def test_frame_numbers(stems, videos):
    found = number_frames({stem: stem for stem in stems})
    assert {prefix: list(frames) for prefix, frames in found.items()} == videos


def test_a_name_without_a_number_is_refused():
    with pytest.raises(InputError, match="'legend' holds no frame number"):
        number_frames({"1.png": "1", "legend.png": "legend"})


def test_frames_come_in_number_order_among_clutter(tmp_path):
    write_label_folder(tmp_path, videos=1)
    (tmp_path / "clip0/frame_3.png").rename(tmp_path / "clip0/frame_003.PNG")
    for clutter in (".DS_Store", "._frame_1.png", "notes.txt"):
        (tmp_path / "clip0" / clutter).write_text("?")
    np.testing.assert_array_equal(only_video(tmp_path), label_video(14))


@pytest.mark.parametrize("mode", ["P", "I;16", "RGB", "LA"])
def test_every_png_of_ids_gives_its_ids(tmp_path, mode):
    labels = label_video(1)[0]
    image = Image.fromarray(labels.astype(np.uint16) if mode == "I;16" else labels)
    if mode == "P":
        image.putpalette([200, 9, 9, 9, 200, 9, 9, 9, 200, 90, 90, 90])
    image.convert(mode).save(tmp_path / "0.png")
    np.testing.assert_array_equal(only_video(tmp_path)[0], labels)


def test_ids_are_mapped_and_ignored(tmp_path):
    save_png(tmp_path / "0.png", [[7, 26, 0, 8]])
    labels = only_video(tmp_path, mapping={7: 0, 8: 0, 26: 3}, ignore=[0])
    assert labels.tolist() == [[[0, 3, 255, 0]]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.full((24, 32), 9), r"frame_5\.png: label 9 at row 0, column 0 is out of range"),
        (np.zeros((10, 32)), r"frame_5\.png is 10x32, but .*frame_0\.png is 24x32"),
        (np.tile([1, 2, 3], (24, 32, 1)), r"frame_5\.png holds colours"),
        (b"\x89PNG", r"frame_5\.png cannot be read"),
    ],
)
def test_a_bad_frame_is_named(tmp_path, content, message):
    path = write_label_folder(tmp_path, videos=1) / "clip0/frame_5.png"
    path.write_bytes(content) if isinstance(content, bytes) else save_png(path, content)
    with pytest.raises(InputError, match=message):
        only_video(tmp_path)


def test_two_files_for_one_frame_are_refused(tmp_path):
    for name in ("1.png", "01.png"):
        save_png(tmp_path / name, [[0]])
    with pytest.raises(InputError, match="both frame 1"):
        only_video(tmp_path)


@pytest.mark.parametrize(
    ("numbers", "runs"),
    [
        ([1, 2, 3, 7, 8], [[1, 2, 3], [7, 8]]),
        ([10, 20, 30, 50], [[10, 20, 30], [50]]),
        ([0, 33, 67, 100, 167], [[0, 33, 67, 100], [167]]),
        ([4], [[4]]),
        ([7959, 7961, 7963, 7967], [[7959, 7961, 7963], [7967]]),
        ([1, 2, 3, 100, 200, 300, 400], [[1, 2, 3], [100, 200, 300, 400]]),
        ([100, 200, 300, 400, 500, 501, 502], [[100, 200, 300, 400], [500, 501, 502]]),
        ([1, 2, 3, 100, 250, 300], [[1, 2, 3], [100], [250], [300]]),
        ([1, 2, 50, 120, 121, 300], [[1, 2], [50], [120, 121], [300]]),
        ([1, 2, 3, 5, 7, 8, 9], [[1, 2, 3], [5], [7, 8, 9]]),
    ],
)
def test_a_gap_ends_a_run(numbers, runs):
    assert Video("v", numbers, print).runs() == runs


@given(
    st.lists(st.tuples(st.integers(3, 12), st.integers(3, 40)), min_size=1, max_size=4),
    st.sampled_from([1, 2, 10, 33]),
    st.lists(st.integers(2, 20), max_size=60),
)
def test_bursts_stay_whole_among_any_sparser_frames(bursts, step, sparse):
    numbers, expected = [0], []
    for length, gap in bursts:
        expected.append([numbers[-1] + step * (gap + at) for at in range(length)])
        numbers += expected[-1]
    numbers += [numbers[-1] + 3 * step * at for at in accumulate(sparse)]
    runs = Video("v", numbers, print).runs()
    assert [number for run in runs for number in run] == numbers
    assert [run for run in runs if run in expected] == expected


@given(st.sets(st.integers(0, 300), min_size=1).map(sorted))
def test_no_run_mixes_frame_rates(numbers):
    runs = Video("v", numbers, print).runs()
    assert [number for run in runs for number in run] == numbers
    for steps in ([b - a for a, b in pairwise(run)] for run in runs if len(run) > 1):
        assert max(steps) < 3 * min(steps)


@given(st.lists(st.integers(27, 39), max_size=50))
def test_jittering_timestamps_make_one_run(steps):
    numbers = [0, *accumulate(steps)]
    assert Video("v", numbers, print).runs() == [numbers]


def dealt(lengths, shares=None):
    videos = [Video(str(index), range(length), print) for index, length in enumerate(lengths)]
    splits = share_out(videos, shares or preset("folder")["shares"])
    return [[int(video.name) for video in each] for each in splits.values()]


@pytest.mark.parametrize(
    ("lengths", "splits"),
    [
        ([100, 99, 101], [[0], [1], [2]]),
        ([50] * 10, [[0, 1, 2, 3, 4], [5, 6], [7, 8, 9]]),
        ([250, 40, 35, 60, 60, 55], [[0], [1, 2], [3, 4, 5]]),
        ([50, 50, 50, 50, 300], [[4], [2], [0, 1, 3]]),
        ([175, 250, 75], [[1], [2], [0]]),
    ],
)
def test_shares_count_frames(lengths, splits):
    assert dealt(lengths) == splits


def test_vipers_even_videos_are_shared_8_to_5():
    assert [*map(len, dealt([90] * 13, preset("viper")["shares"]))] == [0, 8, 5]


@given(st.lists(st.integers(1, 500), min_size=3, max_size=40))
def test_no_split_is_off_its_share_by_more_than_about_a_video(lengths):
    for videos, share in zip(dealt(lengths), [0.5, 0.15, 0.35], strict=True):
        frames = sum(lengths[video] for video in videos)
        assert frames
        assert abs(frames - share * sum(lengths)) <= max(lengths) + 0.05 * sum(lengths)


def test_frames_are_not_counted_for_a_single_split():
    video = Video("v", LazyNumbers(lambda: pytest.fail("opened")), print)
    assert share_out([video, video], ALL_HELD_OUT)["held_out"] == [video, video]


@given(st.lists(st.integers(10, 40), min_size=1, max_size=8))
def test_splits_share_out_every_frame_once(lengths):
    videos = [Video(str(index), range(length), print) for index, length in enumerate(lengths)]
    splits = share_out(videos, preset("folder")["shares"])
    frames = [(v.name, number) for split in splits.values() for v in split for number in v.numbers]
    assert sorted(frames) == sorted((v.name, number) for v in videos for number in v.numbers)
    assert all(splits.values())


def test_folders_named_for_splits_are_followed(tmp_path):
    for video in ("Train/a", "Train/b", "val/c", "test/d"):
        save_png(tmp_path / video / "0.png", [[0]])
    expected = {"train": ["Train/a", "Train/b"], "validation": ["val/c"], "held_out": ["test/d"]}
    assert names(read("folder", tmp_path, classes=2)) == expected


def test_a_stray_folder_beside_named_ones_is_refused(tmp_path):
    for video in ("train/a", "test/b", "extra/c"):
        save_png(tmp_path / video / "0.png", [[0]])
    with pytest.raises(InputError, match="extra/c"):
        read("folder", tmp_path, classes=2)


def test_viper_merges_by_its_training_pixels(tmp_path):
    sky, road, car, boat = 2, 3, 24, 31
    frames = {"train/cls/001": [sky, sky, road, road, road, car]}
    frames |= {f"val/cls/00{n}": [car, car, car, sky, road, boat] for n in (2, 3)}
    for folder, ids in frames.items():
        save_png(tmp_path / folder / f"{folder[-3:]}_00010.png", [ids])
    data = read("viper", tmp_path, classes=3, size=[1, 6], smoothing=1)
    assert names(data) == {
        "train": ["train/001"],
        "validation": ["val/002"],
        "held_out": ["val/003"],
    }
    write_archive(tmp_path / "labels.h5", data)
    with open_archive(tmp_path / "labels.h5") as (stored, _):
        assert stored.classes == ["sky", "road", "misc"]
        assert stored.videos["held_out"][0].read(10).tolist() == [[2, 2, 2, 0, 1, 255]]


def test_viper_ids_are_those_of_its_class_table(shared):
    table = pd.read_csv(shared / "data/viper/classes.csv")
    trained = table[table.trainid != 255].sort_values("trainid")
    assert list(preset("viper")["ids"].items()) == list(
        zip(trained.classname, trained.id, strict=True)
    )
    assert preset("viper")["ignore"] == [*table.id[table.trainid == 255], 255]


def test_camvid_trains_on_nothing_near_its_video(tmp_path):
    frames = {
        "valannot": {"0016E5_07959": 0, "0016E5_07961": 0},
        "trainannot": {"0016E5_07920": 1, "0016E5_00390": 2, "0001TP_007950": 3},
        "testannot": {"Seq05VD_f00000": 11},
    }
    for folder, labels in frames.items():
        for name, label in labels.items():
            save_png(tmp_path / folder / f"{name}.png", [[label]])
    seen = {
        split: [video.read(number)[0, 0] for number in video.numbers]
        for split, (video,) in read("camvid", tmp_path).videos.items()
    }
    assert seen == {"train": [3, 2], "validation": [255], "held_out": [0, 0]}


def test_real_camvid_has_one_unbroken_video(shared):
    (video,) = read("camvid", shared / "data/camvid").videos["held_out"]
    assert [len(run) for run in video.runs()] == [101]
    assert video.read(video.numbers[0]).shape == (180, 240)
