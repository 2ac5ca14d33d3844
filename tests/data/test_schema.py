"""The readers' signatures are the schema of `data.*`."""

from importlib.resources import files
from typing import get_args

import pytest
from footage_samples import settings_of

from vidoubt.data.footage.generated import Condition, generate_footage
from vidoubt.data.generated import generate_scenes
from vidoubt.data.scenes.sensors import CONDITIONS
from vidoubt.errors import InputError
from vidoubt.studies.building import check_node

PRESETS = [path.stem for path in (files("vidoubt.conf") / "data").glob("*.yaml")]


def validate(preset, key, value):
    node = {"_target_": settings_of(preset)["_target_"], "_partial_": True, key: value}
    check_node(node, "data")


@pytest.mark.parametrize("preset", [name for name in PRESETS if "_target_" in settings_of(name)])
def test_a_preset_fits_its_reader(preset):
    for key, value in settings_of(preset).items():
        if key != "_target_" and value != "???":
            validate(preset, key, value)


@pytest.mark.parametrize(
    ("preset", "key", "valid", "invalid"),
    [
        ("folder", "root", ["data", 2024], [None, ["data"]]),
        ("folder", "classes", [2, 255, ["sky", 7]], [1, 256, "sky", []]),
        ("folder", "mapping", [None, {7: 0, "8": 1, -1: 255}], [{"sky": 0}, {7: -1}, [7]]),
        ("folder", "ignore", [[], [-1, 255]], [255, [-2], [2**32]]),
        ("folder", "size", [None, [1, 4096]], [[8], [8, 0], [8, 4097], 8]),
        ("folder", "stills", [None, True, ["train", 2024]], ["train"]),
        ("folder", "shares", [{"held_out": 5}], [{"test": 1}, {"train": -1}, {"train": 1e999}]),
        ("scenes", "size", [[8, 8]], [None]),
        ("scenes", "videos", [{"train": 0}], [{"train": -1}, {"val": 1}, 3]),
        ("scenes", "frames", [1], [0, 1.5]),
        ("scenes", "seed", [0], [-1]),
        ("camvid", "things", [[]], [[-1]]),
        ("camvid", "margin", [0], [-1]),
        ("npy", "check_ids", [False], ["no", 1]),
        ("npy", "class_axis", [0, -1], [3]),
        ("kitti_mots", "sequences", [{"train": ["0001", 2]}], [None, {"train": ["a"]}]),
        ("mot", "sequences", [None, "A", ["A"], {"train": 4, "held_out": None}], [{"test": []}]),
        ("mot", "height", [None, 4096], [0, 4097, "360", 360.0]),
        ("mot", "first_frame", [None, 0, 1], [2, True]),
        ("video", "modalities", [None, "rgb", ["thermal", "rgb"]], [[], ["depth"]]),
        ("video", "modality", ["thermal"], ["depth"]),
        ("video", "label_format", ["corners"], ["yolo"]),
        ("video", "names", [{"rgb": "left", "thermal": None}], [{"depth": ["d"]}]),
        ("video", "ids", [{"car": 0, 7: 1}], [[1], {"car": "x"}]),
        ("video", "fps", [None, 0.5], [0, 1e999]),
        ("act", "validation", [0, 0.9], [1]),
        ("act", "split", [1], [0]),
        ("paired_scenes", "conditions", [["hot"]], [[], ["fog"], "hot"]),
        ("action_scenes", "camera_motion", [0, 1], [1.1, float("nan"), None]),
    ],
)
def test_the_bounds_of_a_key(preset, key, valid, invalid):
    for value in valid:
        validate(preset, key, value)
    for value in invalid:
        with pytest.raises(InputError, match=rf"data\.{key}"):
            validate(preset, key, value)


def test_the_schema_has_every_condition():
    assert get_args(Condition) == tuple(CONDITIONS)


def test_a_split_without_a_count_is_empty():
    dataset = generate_footage(seed=0, videos={"held_out": 1}, frames=1, size=[8, 8])
    assert [len(videos) for videos in dataset.videos.values()] == [0, 0, 1]


def test_smoothing_must_be_odd():
    with pytest.raises(InputError, match=r"data\.smoothing must be an odd"):
        generate_scenes(seed=0, videos={}, frames=1, size=[8, 8], smoothing=2)
