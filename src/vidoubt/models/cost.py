"""What an action observer spends on a frame: once, and for each trial."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean
from time import perf_counter, thread_time

from torch.utils.flop_counter import FlopCounterMode

from vidoubt.arrays import Picture
from vidoubt.boxes.tubelets import ActionSight
from vidoubt.models.action_observer import ActionObserver
from vidoubt.models.packing import packed_flops

COSTS = ("gflops_once", "gflops_trial", "ms_once", "ms_trial")

_COUNT_EVERY = 47  # A prime, so that it keeps step with neither the sensor nor the clips.


class Meter:
    """Counting FLOPs slows a frame, so a few frames are counted and all the others timed.

    A video's first frame is left out: it also stands in for those before it.
    """

    def __init__(self, observer: ActionObserver, trials: int) -> None:
        self._observer, self._trials, self._frame = observer, trials, 0
        self._spent: dict[str, list[float]] = defaultdict(list)
        # On a CPU, the time during which other jobs had the core is not this network's.
        self._clock = thread_time if observer.device.type == "cpu" else perf_counter

    def __call__(self, picture: Picture, flow: Picture | None = None) -> ActionSight:
        if not self._observer.has_begun:
            return self._observer(picture, flow)
        measured = self._timed if self._frame % _COUNT_EVERY else self._counted
        self._frame += 1
        with measured("once", 1):
            look = self._observer.look(picture, flow)
        with measured("trial", self._trials):
            return self._observer.sample(look)

    def costs(self) -> dict[str, float | None]:
        """Means over the frames. A trial's is all that sampling adds, over the number of trials."""
        return {name: fmean(self._spent[name]) if self._spent[name] else None for name in COSTS}

    @contextmanager
    def _counted(self, part: str, shares: int) -> Iterator[None]:
        with FlopCounterMode(display=False, custom_mapping=packed_flops()) as counter:
            yield
        self._spent[f"gflops_{part}"].append(counter.get_total_flops() / 1e9 / shares)

    @contextmanager
    def _timed(self, part: str, shares: int) -> Iterator[None]:
        start = self._clock()
        yield
        self._spent[f"ms_{part}"].append(1000 * (self._clock() - start) / shares)
