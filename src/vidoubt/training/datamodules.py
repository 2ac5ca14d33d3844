"""LightningDataModules for the three models, made from what a dataset's reader returns.

A training sample depends only on the seed, the epoch and its index. So neither resuming, nor
loader workers, nor the number of devices changes what a model is trained on.
"""

import multiprocessing
import pickle
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import cloudpickle
import cv2
import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from vidoubt.arrays import Size
from vidoubt.cores import spawn_context
from vidoubt.data.clips import AllClips, Clips
from vidoubt.data.crops import Crops, Targets, WholeFrames
from vidoubt.data.footage.records import CameraSet, CameraVideo
from vidoubt.data.labels import fingerprint
from vidoubt.data.records import LabelSet
from vidoubt.data.windows import WholeWindows, WindowCrops, Windows
from vidoubt.errors import InputError
from vidoubt.models.hardware import pick_loaders

_LEAST_CROP = 64


class RandomEpochs[Data: (LabelSet, CameraSet)](LightningDataModule, ABC):
    """What the data modules share: each epoch is a fixed number of fresh random batches.

    `fit` uses the train and validation splits. `test` and `predict` use the held-out one, a
    sample at a time, as videos may differ in size. Every device evaluates all samples.

    Args:
        data: What a reader returned.
        batch_size: Over all devices, which split each batch.
        loaders: Worker processes for training samples. None is 0 on a CPU, and up to 8 on a GPU.
    """

    def __init__(
        self, data: Data, *, batch_size: int, steps_per_epoch: int, seed: int, loaders: int | None
    ) -> None:
        super().__init__()
        self.data: Data = data
        self.batch_size, self.steps_per_epoch = batch_size, steps_per_epoch
        self.seed, self.loaders = seed, loaders
        self.epoch = 0
        """The one whose samples are being loaded."""

    @property
    def classes(self) -> list[str]:
        return list(self.data.classes)

    @abstractmethod
    def fingerprints(self) -> list[int]:
        """Read every training frame, for a model's `trained_on`."""

    @abstractmethod
    def training_sets(self, count: int) -> Callable[[int], Any]:
        """A function from an epoch's number to its `count` samples."""

    @abstractmethod
    def evaluation_set(self, stage: str) -> Any:
        """The samples to `validate`, `test` or `predict`."""

    def setup(self, stage: str) -> None:
        self.epoch = 0

    def state_dict(self) -> dict[str, Any]:
        # On resuming, Lightning begins to load before it has restored its own counts.
        return {"epoch": self.epoch + 1}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.epoch = state_dict["epoch"]

    def train_dataloader(self) -> DataLoader[Any]:
        trainer, count = self.trainer, self.steps_per_epoch * self.batch_size
        rank, ranks = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        device = trainer.strategy.root_device if trainer else torch.device("cpu")
        if self.batch_size % ranks:
            raise InputError(f"{ranks} devices cannot split a batch_size of {self.batch_size}.")
        if not self.data.videos["train"]:
            raise InputError("The data has no train video.")
        samples = _AllEpochs(self.training_sets(count), count)
        workers = pick_loaders(self.loaders, device)
        return DataLoader(
            samples,
            self.batch_size // ranks,
            sampler=_EpochSampler(self, samples, ranks, rank),
            generator=torch.Generator(),
            num_workers=workers,
            # A fork server's processes would not notice that the job was killed, and would live on.
            multiprocessing_context=spawn_context() if workers else None,
            persistent_workers=workers > 0,
            worker_init_fn=_start_worker,
            pin_memory=device.type == "cuda",
        )

    def val_dataloader(self) -> DataLoader[Any]:
        return self._evaluation_loader("validate")

    def test_dataloader(self) -> DataLoader[Any]:
        return self._evaluation_loader("test")

    def predict_dataloader(self) -> DataLoader[Any]:
        return self._evaluation_loader("predict")

    def __getstate__(self) -> dict[str, Any]:
        """A reader's videos hold closures, which plain pickle refuses."""
        return vars(self) | {"trainer": None, "data": cloudpickle.dumps(self.data)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, data=pickle.loads(state["data"]))

    def _evaluation_loader(self, stage: str) -> DataLoader[Any]:
        samples = self.evaluation_set(stage)
        # Lightning shards any other sampler, and a mAP cannot be put together from shards.
        whole: Any = DistributedSampler(samples, num_replicas=1, rank=0, shuffle=False)
        return DataLoader(samples, sampler=whole, generator=torch.Generator())


class ForecastDataModule(RandomEpochs[LabelSet]):
    """Clips of label maps, for a `Forecaster`.

    A batch is a pair of uint8 tensors (batch, context, row, col): frames, and the frame after
    each. The other arguments are those of `RandomEpochs`.

    Args:
        context: The number of input frames, as in the model.
        crop: The rows and columns of a training clip. None is the whole frame.
        validation_clips: How many random whole clips are validated on. `test` takes all.

    >>> from vidoubt.data.records import Video
    >>> video = Video("drive", range(20), lambda _: np.zeros((40, 60), np.uint8))
    >>> videos = {"train": [video], "validation": [], "held_out": []}
    >>> data = ForecastDataModule(LabelSet(classes=["road", "car"], videos=videos))
    >>> inputs, targets = next(iter(data.train_dataloader()))
    >>> inputs.shape
    torch.Size([4, 10, 32, 48])
    """

    def __init__(
        self,
        data: LabelSet,
        *,
        context: int = 10,
        crop: Size | None = (32, 48),
        validation_clips: int = 12,
        batch_size: int = 4,
        steps_per_epoch: int = 250,
        seed: int = 0,
        loaders: int | None = None,
    ) -> None:
        super().__init__(
            data, batch_size=batch_size, steps_per_epoch=steps_per_epoch, seed=seed, loaders=loaders
        )
        self.context, self.crop, self.validation_clips = context, crop, validation_clips

    def fingerprints(self) -> list[int]:
        videos = self.data.videos["train"]
        return [fingerprint(video.read(number)) for video in videos for number in video.numbers]

    def training_sets(self, count: int) -> Callable[[int], Clips]:
        clips, seed = partial(self._clips("train"), count=count, crop=self.crop), self.seed
        return lambda epoch: clips(seed=[seed, 0, epoch])

    def evaluation_set(self, stage: str) -> Clips | AllClips:
        if stage != "validate":
            return AllClips(self.data.videos["held_out"], context=self.context)
        count = self.validation_clips if self.data.videos["validation"] else 0
        return self._clips("validation")(count=count, crop=None, seed=[self.seed, 1, 0])

    def _clips(self, split: str) -> Callable[..., Clips]:
        videos = self.data.videos[split]
        return partial(Clips, videos, context=self.context, things=self.data.things)


class DetectionDataModule(RandomEpochs[CameraSet]):
    """Images with boxes, for a `Detector`. Training crops look like what a sensor sends.

    A batch has uint8 images (batch, row, col, 3), boxes (batch, box, 4) as x1, y1, x2, y2, and
    labels (batch, box). The other arguments are those of `RandomEpochs`.

    Args:
        crop: The most rows and columns of a training crop. None is the frame's size.
        zoom: The least and the greatest random zoom.
        validation_frames: The most that are validated on, evenly spread. None is all.
    """

    def __init__(
        self,
        data: CameraSet,
        *,
        crop: Size | None = (192, 192),
        zoom: Sequence[float] = (0.6, 1.8),
        validation_frames: int | None = 130,
        batch_size: int = 12,
        steps_per_epoch: int = 250,
        seed: int = 0,
        loaders: int | None = None,
    ) -> None:
        super().__init__(
            data, batch_size=batch_size, steps_per_epoch=steps_per_epoch, seed=seed, loaders=loaders
        )
        self.crop, self.zoom, self.validation_frames = crop, zoom, validation_frames

    @cached_property
    def frame_size(self) -> Size:
        """Of the first training video."""
        video = self.data.videos["train"][0]
        rows, columns, _ = next(iter(video.read(video.numbers[0]).values())).shape
        return rows, columns

    def fingerprints(self) -> list[int]:
        return [
            fingerprint(image)
            for video in self.data.videos["train"]
            for number in video.numbers
            for image in video.read(number).values()
        ]

    def training_sets(self, count: int) -> Callable[[int], Any]:
        size = np.minimum(self.crop or self.frame_size, self.frame_size).clip(_LEAST_CROP).tolist()
        crops = partial(self._crops(self._labelled("train")), count=count, size=size)
        zoom, seed = self.zoom, self.seed
        return lambda epoch: crops(zoom=zoom, seed=[seed, epoch])

    def evaluation_set(self, stage: str) -> Any:
        if stage == "validate":
            return self._whole(self._labelled("validation"), self.validation_frames)
        videos = self._labelled("held_out") if stage == "test" else self.data.videos["held_out"]
        return self._whole(videos, None)

    def _labelled(self, split: str) -> list[CameraVideo]:
        return [video for video in self.data.videos[split] if video.read_targets]

    def _crops(self, videos: Sequence[CameraVideo]) -> Callable[..., Any]:
        return partial(Crops, Targets(videos))

    def _whole(self, videos: Sequence[CameraVideo], count: int | None) -> Any:
        return WholeFrames(Targets(videos), count)


class ActionDataModule(DetectionDataModule):
    """Windows of frames with tubelets, for an `ActionDetector`.

    A batch has uint8 windows (batch, frame, row, col, channel), tubelets (batch, box, 4 * frames)
    and labels (batch, box).

    Args:
        frames: The length of a window, as in the model.
        stream: rgb or flow, as in the model.
        key_frames: How many of a window's frames pass the CNN in training. None is all.
        settings: The other arguments of `DetectionDataModule`.
    """

    def __init__(
        self,
        data: CameraSet,
        *,
        frames: int = 6,
        stream: str = "rgb",
        key_frames: int | None = 2,
        crop: Size | None = (208, 224),
        zoom: Sequence[float] = (0.75, 1.3),
        **settings: Any,
    ) -> None:
        super().__init__(data, crop=crop, zoom=zoom, **settings)
        self.frames, self.stream, self.key_frames = frames, stream, key_frames

    def _crops(self, videos: Sequence[CameraVideo]) -> Callable[..., Any]:
        windows = Windows(videos, frames=self.frames, stream=self.stream)
        return partial(WindowCrops, windows, key_frames=self.key_frames or self.frames)

    def _whole(self, videos: Sequence[CameraVideo], count: int | None) -> Any:
        return WholeWindows(Windows(videos, frames=self.frames, stream=self.stream), count)


class _AllEpochs(Dataset[Any]):
    """As long as one epoch. Indices beyond that run on through the later epochs."""

    def __init__(self, training_sets: Callable[[int], Any], count: int) -> None:
        self._training_sets, self._count = training_sets, count
        self._latest = lru_cache(maxsize=1)(training_sets)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Any:
        epoch, place = divmod(index, self._count)
        return self._latest(epoch)[place]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._pickled, self._count)

    @cached_property
    def _pickled(self) -> Tensor:
        """A tensor travels in shared memory. Bytes would fill the pipe to a new worker, and the
        next could not be started until that one had done its imports."""
        content = bytearray(cloudpickle.dumps(self._training_sets))
        return torch.frombuffer(content, dtype=torch.uint8)


class _EpochSampler(DistributedSampler[int]):
    """A rank's indices into `_AllEpochs`. The epoch is kept by the data module, which saves it."""

    def __init__(
        self, owner: RandomEpochs[Any], samples: _AllEpochs, ranks: int, rank: int
    ) -> None:
        super().__init__(samples, ranks, rank, shuffle=False)
        self._owner, self._count = owner, len(samples)

    def set_epoch(self, epoch: int) -> None:
        self._owner.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        first = self._owner.epoch * self._count
        return (first + index for index in super().__iter__())


def _unpickled(pickled: Tensor, count: int) -> _AllEpochs:
    return _AllEpochs(pickle.loads(pickled.numpy().data), count)


def _start_worker(_: int) -> None:
    # torch watches the job only from here on, and would miss its death during the imports.
    if not (job := multiprocessing.parent_process()) or not job.is_alive():
        sys.exit()
    cv2.setNumThreads(1)
