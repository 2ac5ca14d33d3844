from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from footage_samples import only_video, read, shown, write_frames, write_rows, write_video
from PIL import Image

from vidoubt.arrays import XYXY
from vidoubt.errors import InputError


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.MKV", "libx264"), ("a.ts", "libx264"), ("a.avi", "mpeg4")],
)
def test_a_video_is_read_in_any_order(tmp_path, name, codec):
    video = only_video(write_video(tmp_path / name, 20, codec=codec))
    assert (list(video.numbers), video.fps, video.targets) == (list(range(1, 21)), 25, None)
    order = [1, 1, 7, 20, 20, 3, 2, 19]
    assert [shown(video.read(number)["rgb"]) for number in order] == order
    with pytest.raises(InputError, match="has no frame 21"):
        video.read(21)


def test_reading_in_order_opens_the_file_once(tmp_path, monkeypatch):
    video = only_video(write_video(tmp_path / "a.mp4"))
    opened, real_open = [], av.open
    monkeypatch.setattr(av, "open", lambda path: opened.append(path) or real_open(path))
    for number in video.numbers:
        video.read(number)
    assert len(opened) <= 1


def test_threads_keep_their_own_place(tmp_path):
    video = only_video(write_video(tmp_path / "a.mp4", 20))
    order = list(video.numbers) * 3
    with ThreadPoolExecutor(3) as pool:
        assert [shown(shot["rgb"]) for shot in pool.map(video.read, order)] == order


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {}),
        ("a.mp4", "libx264", {"movflags": "faststart"}),
        ("a.mkv", "libx264", {}),
        ("a.avi", "mpeg4", {}),
    ],
)
def test_a_truncated_video_is_refused(tmp_path, name, codec, options):
    noise = list(np.random.default_rng(0).integers(0, 255, (30, 64, 64), dtype=np.uint8))
    path = write_video(tmp_path / name, pictures=noise, codec=codec, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=rf"{name}.*frame \d+ cannot be read"):
        only_video(path)


def test_a_folder_goes_by_the_numbers_in_its_names(tmp_path):
    write_frames(tmp_path, [2, 9, 10], name="img{}.PNG")
    (tmp_path / "._img2.PNG").write_bytes(b"not an image")
    video = only_video(tmp_path)
    assert (list(video.numbers), video.fps) == ([2, 9, 10], 30)
    assert [shown(video.read(number)["rgb"]) for number in (10, 2)] == [10, 2]
    assert video.read(9)["rgb"].shape == (32, 48, 3)


def test_a_bad_image_is_named(tmp_path):
    video = only_video(write_frames(tmp_path, name="{}.jpg"))
    (tmp_path / "2.jpg").write_bytes((tmp_path / "2.jpg").read_bytes()[:-12])
    write_frames(tmp_path, [3], size=(8, 8), name="{}.jpg")
    with pytest.raises(InputError, match=r"2\.jpg: frame 2 cannot be read"):
        video.read(2)
    with pytest.raises(InputError, match="Sizes differ: frame 3"):
        video.read(3)


@pytest.mark.parametrize("frames_from", [0, 1])
@pytest.mark.parametrize("labels_from", [0, 1])
def test_the_first_label_meets_the_first_frame(tmp_path, frames_from, labels_from):
    write_frames(tmp_path, range(frames_from, frames_from + 3))
    write_rows(tmp_path / "gt.txt", *[(labels_from + at, at, 1, 1, 5, 5) for at in range(3)])
    video = only_video(tmp_path, labels="gt.txt")
    seen = [shown(video.read(number)["rgb"]) - frames_from for number in video.targets["frame"]]
    assert seen == video.targets["track"].tolist() == [0, 1, 2]


def test_a_guess_at_how_labels_count_is_announced(tmp_path, caplog):
    write_rows(write_frames(tmp_path, range(4)) / "gt.txt", (2, 1, 1, 1, 5, 5))
    only_video(tmp_path, labels="gt.txt")
    assert "frame 1 is taken to be" in caplog.text


def test_labels_may_run_only_a_little_past_the_end(tmp_path):
    write_rows(write_frames(tmp_path) / "gt.txt", (6, 1, 1, 1, 5, 5), (11, 1, 1, 1, 5, 5))
    assert only_video(tmp_path, labels="gt.txt").targets["frame"].tolist() == [6]
    write_rows(tmp_path / "gt.txt", (6, 1, 1, 1, 5, 5), (12, 1, 1, 1, 5, 5))
    with pytest.raises(InputError, match="labels frames 6 to 12, and the video has 1 to 6"):
        only_video(tmp_path, labels="gt.txt")


def test_height_scales_pictures_by_area_and_boxes_with_them(tmp_path):
    picture = np.random.default_rng(0).integers(0, 255, (32, 48, 3), dtype=np.uint8)
    Image.fromarray(picture).save(tmp_path / "1.png")
    boxes = [(4, 8, 12, 16), (-8, 24, 100, 100), (48, 0, 5, 5), (4, 4, 0, 5)]
    write_rows(tmp_path / "gt.txt", *[(1, at, *box) for at, box in enumerate(boxes)])
    video = only_video(tmp_path, height=8, labels="gt.txt")
    means = picture.reshape(8, 4, 12, 4, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(video.read(1)["rgb"], means, atol=0.5)
    assert video.targets[XYXY].to_numpy().tolist() == [[1, 2, 4, 6], [0, 6, 12, 8]]


def test_huge_frames_need_a_height(tmp_path):
    write_frames(tmp_path, [1], size=(4, 5000))
    with pytest.raises(InputError, match=r"limit of 4096.*data\.height"):
        only_video(tmp_path)
    assert only_video(tmp_path, height=2).read(1)["rgb"].shape == (2, 2500, 3)


@pytest.mark.parametrize("as_video", [False, True])
def test_sixteen_bits_keep_their_contrast_and_one_scale(tmp_path, as_video):
    first = np.tile(np.linspace(7000, 7600, 48).astype(np.uint16), (32, 1))
    later = first.copy()
    later[0, :3] = 7900, 8500, 65535
    if as_video:
        write_video(tmp_path / "a.mkv", pictures=[first, later], codec="ffv1")
    else:
        Image.fromarray(first).save(tmp_path / "1.png")
        Image.fromarray(later).save(tmp_path / "2.tif")
    video = only_video(tmp_path, modality="thermal")
    after, before = (video.read(number)["thermal"] for number in (2, 1))
    assert after.dtype == np.uint8
    assert np.ptp(before) > 150
    np.testing.assert_array_equal(after[1:], before[1:])
    assert before.max() < after[0, 0, 0] < after[0, 1, 0] < after[0, 2, 0] < 255


def test_thermal_is_grey_at_the_size_of_rgb(tmp_path):
    write_frames(tmp_path / "rgb", [1])
    (tmp_path / "ir").mkdir()
    Image.new("RGB", (24, 16), (200, 100, 0)).save(tmp_path / "ir" / "1.png")
    expected = np.full((32, 48, 3), 0.299 * 200 + 0.587 * 100)
    np.testing.assert_allclose(only_video(tmp_path).read(1)["thermal"], expected, atol=1)


@pytest.mark.parametrize(
    ("thermal", "message"),
    [({"count": 5}, "same frames, but have 6 and 5"), ({"size": (32, 32)}, "same shape")],
)
def test_a_pair_must_match(tmp_path, thermal, message):
    write_video(tmp_path / "rgb.mp4")
    write_video(tmp_path / "ir.mp4", **thermal)
    with pytest.raises(InputError, match=message):
        read("video", tmp_path)
    assert read("video", tmp_path, modalities=["thermal"]).modalities == ("thermal",)
