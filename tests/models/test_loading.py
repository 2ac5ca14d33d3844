import pickle
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from detectors import picture
from joblib import Parallel, delayed
from samples import label_video

from vidoubt.data.archive import (
    open_archive,
    open_camera_archive,
    write_archive,
    write_camera_archive,
)
from vidoubt.data.clips import Clips
from vidoubt.data.crops import Crops, Targets
from vidoubt.data.footage.records import CameraVideo
from vidoubt.data.records import SPLITS, LabelSet, Video
from vidoubt.data.windows import WindowCrops, Windows
from vidoubt.training.datamodules import epoch_loader

COUNT = 8
BOX = {"track": 1, "label": 1, "x1": 30.0, "y1": 20.0, "x2": 50.0, "y2": 60.0, "ignored": False}
VIEWS = {"count": COUNT, "size": (64, 64), "zoom": (0.6, 1.8), "seed": [0]}


@contextmanager
def clips(path):
    videos = {role: [Video(role, range(9), label_video(9).__getitem__)] for role in SPLITS}
    write_archive(path, LabelSet(classes=list("abcd"), videos=videos))
    with open_archive(path) as (data, _):
        yield Clips(data.videos["train"], count=COUNT, context=3, crop=None, things=[], seed=[0])


def footage(path):
    video = CameraVideo(
        "noise",
        range(9),
        lambda number: {"rgb": picture(number)},
        fps=30.0,
        read_targets=pd.DataFrame([{"frame": frame, **BOX} for frame in range(9)]).copy,
        read_flow=picture,
    )
    write_camera_archive(path, {"train": [video]})
    return open_camera_archive(path)


@contextmanager
def crops(path):
    with footage(path) as videos:
        yield Crops(Targets(videos["train"]), **VIEWS)


@contextmanager
def windows(path):
    with footage(path) as videos:
        yield WindowCrops(Windows(videos["train"], frames=3, stream="flow"), key_frames=2, **VIEWS)


def arrays(samples):
    return [list(map(np.asarray, samples[index])) for index in range(COUNT)]


@pytest.mark.parametrize("opened", [clips, crops, windows])
def test_training_sets_are_sent_without_their_frames(opened, tmp_path):
    with opened(tmp_path / "frames.h5") as samples:
        expected, sent = arrays(samples), pickle.dumps(samples)
    assert len(sent) < 10_000
    np.testing.assert_equal(arrays(pickle.loads(sent)), expected)


def test_loader_processes_start_inside_a_joblib_worker():
    def two_epochs():
        epochs = []
        loader = epoch_loader(
            lambda epoch: range(10 * epoch, 10 * epoch + 8),
            epoch=lambda: len(epochs),
            indices=range(1, 8, 2),
            batch_size=2,
            processes=1,
            pin_memory=False,
        )
        for _ in range(2):
            epochs.append([batch.tolist() for batch in loader])
        return epochs

    (epochs,) = Parallel(n_jobs=2)([delayed(two_epochs)()])
    assert epochs == [[[1, 3], [5, 7]], [[11, 13], [15, 17]]]
