"""Files as cameras, zip programs and other tools leave them."""

import os
import pickle
import struct
import zlib
from fractions import Fraction

import av
import cv2
import h5py
import numpy as np
import pytest
from footage_samples import (
    names,
    only_video,
    read,
    settings_of,
    shown,
    write_frames,
    write_rows,
    write_video,
)
from PIL import Image
from samples import save_png, write_metaseg, write_npy

from vidoubt.data.folder import read_ids
from vidoubt.data.footage.frames import open_frames
from vidoubt.data.footage.rows import read_rows
from vidoubt.data.softmax import read_unlabelled
from vidoubt.errors import InputError
from vidoubt.studies.dataset import DataSource, content_digest

BOX = (2, 4, 6, 8)
NOISE = list(np.random.default_rng(0).integers(0, 255, (75, 32, 48), dtype=np.uint8))


def opened(preset, root, **settings):
    return DataSource(settings_of(preset) | {"root": str(root)} | settings).open()


def frames_of(preset, root, **settings):
    videos = opened(preset, root, **settings).videos
    videos = videos if isinstance(videos, list) else [v for each in videos.values() for v in each]
    return [video.read(number) for video in videos for number in video.numbers]


def write_png_header(path, rows, columns):
    """A file that says its size and holds no pixels, so decoding it would fail."""
    save_png(path, [[0]])
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", columns, rows)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)


def film(path, pictures, *, times=None, turn=None, has_sound=False, options=None):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=25, options=options or {})
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape
        sound = container.add_stream("aac", rate=8000) if has_sound else None
        if turn:
            stream.set_display_rotation(**turn)
        for time, picture in zip(times or range(len(pictures)), pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, format="gray")
            frame.pts, frame.time_base = time, Fraction(1, 25)
            container.mux(stream.encode(frame))
            if sound:
                samples = av.AudioFrame.from_ndarray(np.zeros((1, 320), np.int16), layout="mono")
                samples.sample_rate, samples.pts = 8000, 320 * time
                container.mux(sound.encode(samples))
        for each in container.streams:
            container.mux(each.encode())
    return path


def counting(count):
    return [np.full((32, 48), 8 * number, np.uint8) for number in range(1, count + 1)]


def all_shown(video):
    return [shown(video.read(number)["rgb"]) for number in video.numbers]


@pytest.mark.parametrize("channels", [3, 4])
def test_sixteen_bit_colour_pngs_keep_their_ids(tmp_path, channels):
    ids = np.array([[0, 1, 300]], np.uint16)
    cv2.imwrite(tmp_path / "0.png", np.dstack([ids] * channels))
    assert read_ids(tmp_path / "0.png").tolist() == [[0, 1, 300]]
    cv2.imwrite(tmp_path / "0.png", np.dstack([ids, ids, ids + 1]))
    with pytest.raises(InputError, match="holds colours"):
        read_ids(tmp_path / "0.png")


def test_masks_of_one_bit_and_small_palettes(tmp_path):
    Image.fromarray(np.array([[False, True, True]])).save(tmp_path / "0.png")
    indexed = Image.fromarray(np.uint8([[1, 0, 1]]))
    indexed.putpalette([255, 255, 255, 9, 9, 9])
    indexed.save(tmp_path / "1.png", bits=2, transparency=0)
    frames = frames_of("folder", tmp_path, classes=2)
    assert [frame.tolist() for frame in frames] == [[[0, 1, 1]], [[1, 0, 1]]]


@pytest.mark.parametrize("name", ["1.png", "1.tif"])
def test_sixteen_bit_thermal_saved_as_colour_keeps_its_contrast(tmp_path, name):
    counts = np.tile(np.linspace(7000, 7150, 47).astype(np.uint16), (31, 1))
    pictures = []
    for folder, stored in {"grey": counts, "colour": np.dstack([counts] * 3)}.items():
        (tmp_path / folder).mkdir()
        cv2.imwrite(tmp_path / folder / name, stored)
        pictures.append(only_video(tmp_path / folder, modality="thermal").read(1)["thermal"])
    np.testing.assert_array_equal(*pictures)


def test_sixteen_bit_colour_may_fade_in_from_black(tmp_path):
    for number in (1, 2, 3):
        picture = np.full((8, 8, 3), [0, 0, 25_700 * (number - 1)], np.uint16)
        cv2.imwrite(str(tmp_path / f"{number}.png"), picture)
    frames = open_frames(tmp_path)
    assert [frames.read(n)[0, 0].tolist() for n in (1, 3)] == [[0, 0, 0], [200, 0, 0]]


def test_counts_beyond_sixteen_bits_are_not_clipped(tmp_path):
    Image.fromarray(np.int32([[-300, 70000]])).save(tmp_path / "1.tif")
    with pytest.raises(InputError, match=r"1\.tif: frame 1 holds counts beyond 0 to 65535"):
        only_video(tmp_path)


def test_a_photo_is_turned_upright_as_opencv_turns_it(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(NOISE[0]).save(tmp_path / "1.jpg", exif=exif)
    upright = cv2.imread(tmp_path / "1.jpg")
    assert upright.shape == (48, 32, 3)
    np.testing.assert_allclose(only_video(tmp_path).read(1)["rgb"], upright, atol=2)


def test_a_zip_from_a_mac_in_capitals(tmp_path):
    root = tmp_path / "données d'été (2)"
    write_frames(root / "Rue 1" / "IMG1", [1, 2, 10], name="{}.JPG")
    write_rows(root / "Rue 1" / "GT" / "gt.TXT", (10, 1, *BOX))
    (root / "Rue 1" / "SEQINFO.INI").write_text('[sequence]\nFRAMERATE = "29,97" ; measured\n')
    for clutter in ("__MACOSX/Rue 1/img1/._1.JPG", "Rue 1/IMG1/._2.JPG", "Rue 1/IMG1/.DS_Store"):
        write_rows(root / clutter, ["?"])
    video = only_video(root, "mot", shares={"held_out": 1})
    assert (video.name, video.fps, video.targets["frame"].tolist()) == ("Rue 1", 29.97, [10])
    assert all_shown(video) == [1, 2, 10]


def test_a_label_files_extension_may_be_in_capitals(tmp_path):
    for name, extension in {"a": "txt", "b": "TXT"}.items():
        write_video(tmp_path / f"{name}.mp4")
        write_rows(tmp_path / f"{name}.{extension}", (1, 1, *BOX))
    assert [len(v.targets) for v in read("video", tmp_path, labels="*.txt").videos["held_out"]] == [
        1,
        1,
    ]


def test_a_name_that_is_not_utf8_is_refused(tmp_path):
    write_frames(tmp_path / os.fsdecode("café".encode("latin1")))
    with pytest.raises(InputError, match=r"caf\\udce9' is not UTF-8"):
        read("video", tmp_path)


def test_boxes_drawn_on_larger_frames_are_not_lost_in_silence(tmp_path, caplog):
    write_rows(write_frames(tmp_path) / "gt.txt", (1, 1, *BOX), (1, 2, 900, 500, 60, 80))
    assert len(only_video(tmp_path, labels="gt.txt").targets) == 1
    assert "gt.txt: 1 of 2 boxes have no area in frames of 32x48" in caplog.text


@pytest.mark.parametrize("name", [False, None, 1.1])
def test_a_class_name_that_yaml_turned_into_a_value_is_refused(tmp_path, name):
    for preset in ("folder", "video"):
        with pytest.raises(InputError, match="Put it in quotes"):
            opened(preset, tmp_path, classes=["car", name])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_reordered_frames_at_a_variable_rate_count_as_they_are_shown(tmp_path, name):
    times, options = [*range(10), *range(10, 40, 3)], {"x264-params": "bframes=3:b-adapt=0"}
    path = film(tmp_path / name, counting(20), times=times, options=options)
    assert all_shown(only_video(path)) == list(range(1, 21))


def test_frames_that_an_edit_hides_do_not_count(tmp_path):
    path = film(tmp_path / "a.mp4", counting(10), times=range(-3, 7))
    assert all_shown(only_video(path)) == list(range(4, 11))


def test_a_piece_of_a_stream_starts_at_its_first_key_frame(tmp_path):
    path = film(tmp_path / "a.ts", counting(20), options={"x264-params": "keyint=10:scenecut=0"})
    with av.open(path) as container:
        start = [packet.pos for packet in container.demux()][4]
    path.write_bytes(path.read_bytes()[start:])
    assert all_shown(only_video(path)) == list(range(11, 21))


@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        ({"degrees": 90}, np.rot90),
        ({"degrees": 0, "hflip": True}, np.fliplr),
        ({"degrees": 0, "vflip": True}, np.flipud),
        ({"degrees": 90, "hflip": True}, lambda picture: np.fliplr(np.rot90(picture))),
    ],
)
def test_a_video_is_turned_and_mirrored_as_its_header_says(tmp_path, turn, expected):
    picture = np.zeros((32, 48), np.uint8)
    picture[:16, :16] = 255
    seen = only_video(film(tmp_path / "a.mp4", [picture], turn=turn)).read(1)["rgb"]
    np.testing.assert_array_equal(seen[..., 0] > 127, expected(picture) > 127)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
def test_a_sound_track_is_no_fault(tmp_path, name):
    assert len(only_video(film(tmp_path / name, NOISE, has_sound=True)).numbers) == 75


def test_a_sound_track_does_not_hide_a_lost_end(tmp_path):
    path = film(tmp_path / "a.mkv", NOISE, has_sound=True)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"a\.mkv is cut short"):
        only_video(path)


def test_damage_that_the_codec_paints_over_is_refused(tmp_path):
    path = write_video(tmp_path / "a.avi", pictures=NOISE[:9], codec="mpeg4")
    with av.open(path) as container:
        packet = list(container.demux())[4]
    content, middle = bytearray(path.read_bytes()), packet.pos + packet.size // 2
    content[middle : middle + 64] = bytes(64)
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"a\.avi: frame 5 cannot be read: it is damaged"):
        all_shown(only_video(path))


@pytest.mark.parametrize(
    ("preset", "size", "settings", "message"),
    [
        ("folder", (8, 4097), {"classes": 2}, r"8x4097 .* limit of 4096.* data\.size"),
        ("folder", (8200, 8200), {"classes": 2, "size": [8, 8]}, "limit of 67,108,864 pixels"),
        ("folder", (8, 8), {"classes": 2, "size": [8, 4097]}, r"data\.size.* 4096"),
        ("folder", (8, 8), {"classes": 256}, "data.classes .* 255"),
        ("folder", (8, 8), {"classes": 2, "ignore": [2**32]}, "data.ignore.* 16777216"),
        ("video", (8, 4097), {}, r"8x4097 .* limit of 4096.* data\.height"),
        ("video", (10**5, 10**5), {"height": 8}, "limit of 67,108,864 pixels"),
        ("video", (8, 8), {"height": 4097}, "data.height .* 4096"),
        ("video", (8, 8), {"classes": list(range(256))}, "at most 255"),
    ],
)
def test_pictures_beyond_the_limits_are_not_decoded(tmp_path, preset, size, settings, message):
    write_png_header(tmp_path / "1.png", *size)
    with pytest.raises(InputError, match=message):
        frames_of(preset, tmp_path, **settings)


@pytest.mark.parametrize("shape", [(4000, 4000, 3000), (10**5, 10**5, 19)])
def test_softmax_beyond_the_limits_is_not_loaded(tmp_path, shape):
    with h5py.File(write_metaseg(tmp_path, frames=2) / "probs_1.hdf5", "a") as file:
        del file["probabilities"]
        file.create_dataset("probabilities", shape, np.float32, chunks=True)  # Takes no space.
    message = r"probs_1\.hdf5 has shape .* 255 classes and 4096 pixels"
    with pytest.raises(InputError, match=message):
        frames_of("metaseg", tmp_path)
    with pytest.raises(InputError, match=message):
        read_unlabelled(tmp_path, [])[0].read(1)


def test_too_many_softmax_classes_on_small_frames(tmp_path):
    np.save(write_npy(tmp_path, frames=1) / "0.npy", np.zeros((256, 24, 32), np.float16))
    with pytest.raises(InputError, match=r"0\.npy has 256 classes"):
        opened("npy", tmp_path)


@pytest.mark.parametrize("preset", ["scenes", "paired_scenes", "action_scenes"])
def test_scenes_have_the_same_limit(preset):
    with pytest.raises(InputError, match=r"data\.size.* 4096"):
        DataSource(settings_of(preset) | {"size": [8, 4097]}).open()


def test_opening_footage_reads_no_file_and_a_label_file_is_parsed_once(tmp_path, monkeypatch):
    write_video(tmp_path / "Seq1" / "IR.mp4")
    write_rows(tmp_path / "Seq1" / "Seq1-IR.txt", (1, 1, 1, *BOX))
    parsed = []
    monkeypatch.setattr(
        "vidoubt.data.footage.tracks.read_rows",
        lambda *given: parsed.append(1) or read_rows(*given),
    )
    with monkeypatch.context() as patch:
        patch.delattr(av, "open")
        data = opened("camel", tmp_path, sequences={"held_out": [1]})
    assert (names(data)["held_out"], len(data.files), parsed) == (["Seq1"], 2, [])
    (video,) = data.videos["held_out"]
    assert len(video.targets) == len(video.part(0, 3).targets) == len(parsed) == 1


@pytest.mark.parametrize(
    "preset", ["scenes", "folder", "kitti_mots", "npy", "metaseg", "mot", "video"]
)
def test_a_dataset_can_be_sent_to_a_spawned_worker(tmp_path, preset):
    settings = {
        "scenes": {"frames": 2},
        "folder": {"classes": 4},
        "kitti_mots": {"sequences": {}},
        "video": {"labels": "gt/gt.txt"},
    }.get(preset, {})
    if preset in ("mot", "video"):
        write_frames(tmp_path / "img1")
        write_rows(tmp_path / "gt" / "gt.txt", (1, 1, *BOX))
    elif preset == "kitti_mots":
        write_rows(tmp_path / "0000.txt", ("0 1 1 3 4 0<",))
    else:
        (write_metaseg if preset == "metaseg" else write_npy)(tmp_path, frames=3)
    root = {} if preset == "scenes" else {"root": str(tmp_path)}
    videos = DataSource(settings_of(preset) | root | settings).open().videos
    video = (videos if isinstance(videos, list) else videos["held_out"])[0]
    copy = pickle.loads(pickle.dumps(video))
    assert content_digest(copy) == content_digest(video)
