"""Each epoch's training batches, from one loader whose processes last through all epochs."""

import multiprocessing
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import Any

import cv2
import torch
from joblib import wrap_non_picklable_objects
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Sampler

from vidoubt.cores import spawn_context

TrainingSet = Callable[[int], Any]
"""Gives the samples of the epoch with that number, counted from 0."""


def epoch_loader(
    training_set: TrainingSet,
    *,
    epoch: Callable[[], int],
    indices: range,
    batch_size: int,
    processes: int,
    pin_memory: bool,
) -> DataLoader[Any]:
    """Each pass gives the samples at `indices` of the epoch that `epoch` names as it begins."""
    return DataLoader(
        _AllEpochs(training_set),
        batch_size,
        sampler=_EpochSampler(epoch, indices),
        generator=torch.Generator(),
        num_workers=processes,
        # A fork server's processes would not notice that the job was killed, and would live on.
        multiprocessing_context=spawn_context() if processes else None,
        persistent_workers=processes > 0,
        worker_init_fn=_begin,
        pin_memory=pin_memory,
    )


class _EpochSampler(Sampler[tuple[int, int]]):
    def __init__(self, epoch: Callable[[], int], indices: range) -> None:
        self._epoch, self._indices = epoch, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        epoch = self._epoch()
        return ((epoch, index) for index in self._indices)


class _AllEpochs(Dataset[Any]):
    """Indexed by an epoch and a sample in it."""

    def __init__(self, training_set: TrainingSet) -> None:
        self._training_set, self._latest = training_set, lru_cache(maxsize=1)(training_set)

    def __getitem__(self, place: tuple[int, int]) -> Any:
        epoch, index = place
        return self._latest(epoch)[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._pickled,)

    @cached_property
    def _pickled(self) -> Tensor:
        """A tensor travels in shared memory. Bytes would fill the pipe to a new process, and the
        next could not be started until that one had done its imports."""
        content = pickle.dumps(wrap_non_picklable_objects(self._training_set, keep_wrapper=False))
        return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def _unpickled(pickled: Tensor) -> _AllEpochs:
    return _AllEpochs(pickle.loads(pickled.numpy().data))


def _begin(_: int) -> None:
    # torch watches the job only from here on, and would miss its death during the imports.
    if not (job := multiprocessing.parent_process()) or not job.is_alive():
        sys.exit()
    cv2.setNumThreads(1)
