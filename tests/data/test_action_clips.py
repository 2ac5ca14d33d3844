import logging
import pickle
import shutil
from fractions import Fraction

import numpy as np
import pytest
from footage_samples import names, shown, write_frames, write_video
from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

from vidoubt.arrays import XYXY
from vidoubt.data.footage.act_pickle import load_plain
from vidoubt.errors import InputError
from vidoubt.studies.dataset import DataSource

ACTIONS = ["golf", "run", "sit"]


def read(preset, root, **settings):
    with initialize_config_module("vidoubt.conf"):
        config = OmegaConf.to_container(compose(f"data/{preset}").data)
    return DataSource(config | {"root": str(root)} | settings).open()


def tube(frames=range(1, 7), box=(2, 4, 7, 11)):
    return np.array([(frame, *box) for frame in frames], np.float32)


def write_pickle(path, train, test, **changes):
    """`train` and `test` give each clip's label. The second split swaps them."""
    clips = train | test
    content = {
        "labels": ACTIONS,
        "train_videos": [list(train), list(test)],
        "test_videos": [list(test), list(train)],
        "nframes": dict.fromkeys(clips, 6),
        "resolution": dict.fromkeys(clips, (32, 48)),
        "gttubes": {name: {label: [tube()]} for name, label in clips.items()},
    }
    path.write_bytes(pickle.dumps(content | changes, protocol=2))


def one_clip(root, **changes):
    write_pickle(root / "gt.pkl", {}, {"a": 0}, **changes)
    (video,) = read("act", root, pickle="gt.pkl").videos["held_out"]
    return video


def jhmdb_name(action, title, number=0):
    return f"{action}/{title}_{action}_f_cm_np1_fr_med_{number}"


@pytest.fixture
def jhmdb(tmp_path):
    """Every title has two clips of each action. Those of `sit` are not on disk."""
    train, test = (
        {
            jhmdb_name(action, title, number): label
            for label, action in enumerate(ACTIONS)
            for title in titles
            for number in (0, 1)
        }
        for titles in (["Dr._No_1", "Dr._No_2", "B", "C"], ["D", "E"])
    )
    write_pickle(tmp_path / "JHMDB-GT.pkl", train, test)
    for name in train | test:
        if not name.startswith("sit"):
            write_frames(tmp_path / "Frames" / name, name="{:05d}.png")
    return tmp_path


def test_clips_name_the_video_that_they_were_cut_from(jhmdb):
    def sources(**settings):
        return {clip.cut_from for clip in read("jhmdb", jhmdb, **settings).videos["held_out"]}

    assert sources() == {"D", "E"}
    assert sources(source=None) == {None}


def test_the_cache_is_told_of_every_frame(jhmdb):
    assert set(read("jhmdb", jhmdb).files) == {*jhmdb.glob("*.pkl"), *jhmdb.rglob("*.png")}


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_arrays_and_containers_load(tmp_path, protocol):
    content = {"a": [tube(), np.empty((0, 5))], np.int64(1): (np.float32(2), np.str_("é"), None)}
    (tmp_path / "p").write_bytes(pickle.dumps(content, protocol))
    np.testing.assert_equal(load_plain(tmp_path / "p"), content)


def test_a_pickle_cannot_call_anything_else(tmp_path, capsys):
    class Greeter:
        def __reduce__(self):
            return print, ("hello",)

    for content, fault in [
        (Greeter(), r"builtins\.print"),
        ({"labels": [Fraction(1, 2)]}, r"fractions\.Fraction"),
        (np.array([None]), "array of object"),
    ]:
        (tmp_path / "gt.pkl").write_bytes(pickle.dumps(content))
        with pytest.raises(InputError, match=rf"gt\.pkl .*{fault}"):
            read("act", tmp_path, pickle="gt.pkl")
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    "stored", [b"", b"text", pickle.dumps(tube())[:-9], pickle.dumps([]), pickle.dumps({})]
)
def test_other_files_are_refused(tmp_path, stored):
    (tmp_path / "gt.pkl").write_bytes(stored)
    with pytest.raises(InputError, match=r"gt\.pkl"):
        read("act", tmp_path, pickle="gt.pkl")


@pytest.mark.parametrize(
    ("key", "value", "fault"),
    [
        ("labels", ["x", "x"], "labels must"),
        ("test_videos", ["a"], "test_videos must .* each split"),
        ("train_videos", [["a"]], "lists a twice"),
        ("nframes", [6], "nframes must be a dict"),
        ("nframes", {}, r"nframes\['a'\]"),
        ("resolution", {"a": (32, 0)}, r"resolution\['a'\]"),
        ("gttubes", {"a": {3: [tube()]}}, "from 0 to 2"),
        ("gttubes", {"a": {0: tube()}}, "lists of arrays"),
        ("gttubes", {"a": {0: [tube()[:, 1:]]}}, "frame x1"),
        ("gttubes", {"a": {0: [tube([0, 1])]}}, "frames from 1"),
        ("gttubes", {"a": {0: [tube(box=(0, 0, np.nan, 4))]}}, r"gttubes\['a'\]"),
    ],
)
def test_faults_in_the_structure_are_named(tmp_path, key, value, fault):
    with pytest.raises(InputError, match=rf"gt\.pkl: .*{fault}"):
        one_clip(tmp_path, **{key: value})


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *[("split", value) for value in (0, 3, "1")],
        *[("source", value) for value in ("(", "golf", "(?P<source>nothing)")],
        ("classes", ["swim"]),
        ("validation", 1),
        ("pickle", "none.pkl"),
        ("folders", ["none"]),
        ("fps", None),
        ("height", 0),
    ],
)
def test_bad_settings_are_named(jhmdb, key, value):
    with pytest.raises(InputError, match=rf"data\.{key}"):
        read("jhmdb", jhmdb, **{key: value})


def test_classes_are_those_on_disk_and_must_be_whole(jhmdb, caplog):
    with caplog.at_level(logging.INFO):
        assert read("jhmdb", jhmdb).classes == read("jhmdb", jhmdb).classes == ["golf", "run"]
    assert caplog.messages == [f"Using the 2 of 3 classes found in {jhmdb}: golf, run."]
    shutil.rmtree(jhmdb / "Frames" / jhmdb_name("golf", "E"))
    with pytest.raises(InputError, match=jhmdb_name("golf", "E")):
        read("jhmdb", jhmdb)
    assert set(read("jhmdb", jhmdb, classes=["run"]).videos["train"][0].targets["label"]) == {0}


def test_splits_keep_sources_apart_and_classes_interleave(jhmdb):
    splits = names(read("jhmdb", jhmdb))
    titles = {split: {name.split("/")[1][:2] for name in splits[split]} for split in splits}
    assert titles["held_out"] == {"D_", "E_"}
    assert titles["validation"] in ({"B_"}, {"C_"})  # The smallest, as all are above the share.
    assert titles["train"] == {"Dr", "B_", "C_"} - titles["validation"]
    for clips in splits.values():
        assert [name.split("/")[0] for name in clips] == ["golf", "run"] * (len(clips) // 2)
    narrowed = names(read("jhmdb", jhmdb, classes=["run"]))
    assert narrowed["validation"] == splits["validation"][1::2]
    assert not read("jhmdb", jhmdb, validation=0).videos["validation"]
    assert len(read("jhmdb", jhmdb, split=2).videos["held_out"]) == 16


@pytest.mark.parametrize(
    ("preset", "file", "clip", "frame", "validating"),
    [
        ("ucf_sports", "UCFSports-GT.pkl", "0{}{}", "{:06d}.jpg", 1),
        ("ucf101", "UCF101v2-GT.pkl", "Golf/v_Golf_g0{}_c0{}", "{:05d}.jpg", 2),
    ],
)
def test_ucf_layouts(tmp_path, preset, file, clip, frame, validating):
    *train, lone, test = [clip.format(group, at) for group in (1, 2, 3) for at in (1, 2)]
    write_pickle(tmp_path / file, dict.fromkeys(train, 0) | {lone: 1}, {test: 0})
    for name in (*train, lone, test):
        write_frames(tmp_path / "Frames" / name, name=frame)
    data = read(preset, tmp_path)
    assert len(data.videos["validation"]) == validating
    assert lone in names(data)["train"]
    assert shown(data.videos["held_out"][0].read(4)["rgb"]) == 4


def test_tubes_become_tracks_with_pixel_edges_at_the_frames_size(tmp_path):
    write_video(tmp_path / "videos" / "a.MP4", size=(16, 96))
    video = one_clip(tmp_path, gttubes={"a": {2: [tube([2]), tube([2, 3])], 0: [tube([1])]}})
    rows = video.targets[["frame", "track", "label"]].to_numpy().tolist()
    assert rows == [[1, 1, 0], [2, 2, 1], [2, 3, 1], [3, 3, 1]]
    assert video.targets.loc[0, XYXY].tolist() == [4, 2, 16, 6]


@pytest.mark.parametrize(("stored", "stated"), [(5, 6), (2, 20), (8, 6)])
def test_a_clip_of_another_length_is_cut_and_reported(tmp_path, caplog, stored, stated):
    caplog.set_level("WARNING")
    write_video(tmp_path / "videos" / "a.mp4", stored)
    gttubes = {"a": {0: [tube(range(1, stated + 1))]}}
    video = one_clip(tmp_path, nframes={"a": stated}, gttubes=gttubes)
    both = list(range(1, min(stored, stated) + 1))
    assert list(video.numbers) == video.targets["frame"].tolist() == both
    (message,) = caplog.messages
    assert f"a.mp4 has {stored} frames, and gt.pkl says {stated}" in message


def test_a_clip_is_opened_only_when_used(tmp_path):
    (tmp_path / "videos").mkdir()
    (tmp_path / "videos" / "a.avi").write_text("no video")
    video = one_clip(tmp_path).part(0, 3)
    with pytest.raises(InputError, match=r"a\.avi"):
        len(video.numbers)


def test_real_jhmdb(shared, caplog):
    data = read("jhmdb", shared / "data" / "jhmdb")
    assert len(data.classes) == 10
    assert sum(map(len, data.videos.values())) == len(data.files) - 1 == 455
    titles = {}
    for split, clips in names(data).items():
        parts = [name.split("/") for name in clips]
        assert {action for action, _ in parts[:10]} == set(data.classes)
        titles[split] = {clip.rpartition(f"_{action}_")[0] for action, clip in parts}
    assert not titles["train"] & titles["validation"]
    videos = {video.name: video for each in data.videos.values() for video in each}
    short = videos["stand/BIG_FISH_stand_u_nm_np1_fr_med_27"]
    assert short.targets["frame"].tolist() == list(short.numbers) == list(range(1, 36))
    assert short.read(35)["rgb"].shape == (240, 320, 3)
    assert "has 35 frames, and JHMDB-GT.pkl says 36" in caplog.text
