"""Hand jobs to a launcher so that one which is lost does not take the rest with it."""

import logging
from collections.abc import Callable, Sequence
from itertools import groupby
from multiprocessing.pool import ThreadPool

from hydra.core.utils import JobReturn

from vidoubt.runs.arguments import by_key, is_within

log = logging.getLogger(__name__)

Batch = Sequence[Sequence[str]]
Launcher = Callable[[Batch, int], Sequence[JobReturn]]
"""Takes jobs' overrides, and the number of the first."""

_TRAINING_KEYS = ("data", "limit", "backbone", "aggregator", "stream", "model", "trainer", "seed")


def feed_queue(launch: Launcher, batch: Batch, start: int, at_once: int) -> list[JobReturn]:
    """Submit first one job for each network, so that no node is held just to wait for it.

    Each job is submitted alone. In one array, the first to be lost would end the wait for the rest.
    """

    def run(index: int) -> Sequence[JobReturn]:
        return _alone(launch, batch[index], start + index)

    networks = [
        [item for item in by_key(job).items() if is_within(item[0], _TRAINING_KEYS)]
        for job in batch
    ]
    first = [at for at, network in enumerate(networks) if networks.index(network) == at]
    rest = [at for at in range(len(batch)) if at not in first]
    with ThreadPool(min(at_once, len(batch))) as threads:
        returned = [*threads.map(run, first, chunksize=1), *threads.map(run, rest, chunksize=1)]
    return [result for results in returned for result in results]


def persist(
    launch: Launcher,
    batch: Batch,
    start: int,
    at_once: int,
    ended: Callable[[], list[dict[str, str]]],
) -> list[JobReturn]:
    """If the launcher breaks off, as joblib does when a worker is killed, go on with the rest.

    The jobs that were running get a second try, alone: they may have been short of memory.
    """
    try:
        return list(launch(batch, start))
    except Exception as error:
        log.error("The launcher broke off: %s", error)
    done = ended()
    pending = [at for at, job in enumerate(batch) if by_key(job) not in done]
    results = [each for at in pending[:at_once] for each in _alone(launch, batch[at], start + at)]
    # A launcher numbers its jobs in a row.
    for _, row in groupby(enumerate(pending[at_once:]), lambda pair: pair[1] - pair[0]):
        places = [at for _, at in row]
        results += persist(launch, [batch[at] for at in places], start + places[0], at_once, ended)
    return results


def _alone(launch: Launcher, job: Sequence[str], number: int) -> Sequence[JobReturn]:
    try:
        return launch([job], number)
    except Exception as error:
        log.error("Job #%d was lost: %s", number, error)
        return []
