import numpy as np
import pandas as pd

from vidoubt.data.archive import open_camera_archive, write_camera_archive
from vidoubt.data.crops import Crops, Targets
from vidoubt.data.footage.records import CameraVideo
from vidoubt.models.multibox import PADDING

BOX = {"track": 1, "label": 1, "x1": 30.0, "y1": 20.0, "x2": 50.0, "y2": 60.0, "ignored": False}


def recording(read):
    truth = pd.DataFrame([{"frame": frame, **BOX} for frame in (1, 3)])
    return CameraVideo("é", [1, 3], read, fps=30.0, read_targets=truth.copy)


def crops(read, seed=0):
    truths = Targets([recording(read)])
    return Crops(truths, count=60, size=(64, 64), zoom=(0.6, 1.8), seed=[seed])


def test_a_crops_box_stays_on_its_object():
    red = np.zeros((90, 120, 3), np.uint8)
    red[20:60, 30:50, 0] = 255
    samples = [crops(lambda _: {"rgb": red})[index] for index in range(60)]
    shown = [sample for sample in samples if sample.labels[0] == 1]
    assert len(shown) > 40
    assert {sample.labels[0] for sample in samples} <= {1, -1, PADDING}
    for sample in shown:
        redness = sample.image[..., 0].astype(int) - sample.image[..., 1]
        rows, columns = np.nonzero(redness > redness.max() / 2)
        drawn = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert np.abs(sample.boxes[0] - drawn).max() < 2


def test_crops_are_of_every_kind_that_the_sensor_sends():
    stripes = np.zeros((200, 200, 3), np.uint8)
    stripes[:, np.arange(200) % 6 < 3] = 255

    def read(frame):
        return {"rgb": stripes * np.uint8([1, frame == 3, 0]), "thermal": stripes}

    kinds = set()
    for index in range(60):
        red, green, blue = crops(read)[index].image.astype(int).transpose(2, 0, 1)
        has_thermal, has_rgb = (np.ptp(blue) > 60), ((red - blue) > 60).any()
        kinds.add(("modalities", has_thermal, has_rgb))
        kinds.add(("subsampled", (red[:, ::2] == red[:, 1::2]).mean() > 0.8))
        kinds.add(("held", ((red - green) > 60).any() and ((green - blue) > 60).any()))
    assert len(kinds) == 3 + 2 + 2


def test_a_sample_depends_on_its_seed_and_index_alone():
    def read(_):
        return {"rgb": np.arange(90 * 120 * 3, dtype=np.uint8).reshape(90, 120, 3)}

    assert np.array_equal(crops(read)[5].image, crops(read)[5].image)
    assert not np.array_equal(crops(read)[5].image, crops(read, seed=1)[5].image)


def test_the_archive_gives_back_what_it_was_given(tmp_path):
    def read(frame):
        colour = np.random.default_rng(frame).integers(256, size=(5, 7, 3), dtype=np.uint8)
        return {"rgb": colour, "thermal": colour[..., [1, 1, 1]]}

    write_camera_archive(tmp_path / "frames.h5", {"train": [recording(read)]})
    with open_camera_archive(tmp_path / "frames.h5") as videos:
        (video,) = videos["train"]
        np.testing.assert_equal(dict(video.read(3)), read(3))
        assert (video.name, video.numbers) == ("é", [1, 3])
        pd.testing.assert_frame_equal(video.targets, recording(read).targets)
