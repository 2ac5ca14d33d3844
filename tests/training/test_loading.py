import pickle
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from detectors import picture
from joblib import Parallel, delayed
from samples import label_video
from training_samples import BOX, label_set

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
from vidoubt.training.datamodules import ForecastDataModule

COUNT = 8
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
    def two_epochs(loaders):
        data = ForecastDataModule(label_set(), context=1, steps_per_epoch=2, loaders=loaders)
        loader, epochs = data.train_dataloader(), []
        for epoch in range(2):
            loader.sampler.set_epoch(epoch)
            epochs.append([inputs.tolist() for inputs, _ in loader])
        return epochs

    ((first, second),) = Parallel(n_jobs=2)([delayed(two_epochs)(1)])
    assert [first, second] == two_epochs(0)
    assert first != second


def test_clips_never_cross_a_gap():
    video = Video("v", [0, 1, 2, 3, 10, 11, 12], lambda number: np.full((2, 2), number, np.uint8))
    clips = Clips([video], count=40, context=2, crop=None, things=[], seed=[0])
    seen = {(*clips[i][0][:, 0, 0].tolist(), *clips[i][1][:, 0, 0].tolist()) for i in range(40)}
    assert seen == {(0, 1, 1, 2), (1, 2, 2, 3), (10, 11, 11, 12)}
