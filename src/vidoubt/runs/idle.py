"""Find the overrides that change nothing, so that no ablation compares a run with itself."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from vidoubt.errors import InputError
from vidoubt.runs.arguments import is_within
from vidoubt.studies.rules import Idle, flat_items

_HARDWARE = ("trainer.accelerator", "trainer.precision", "trainer.devices", "trainer.loaders")


def idle_in_all(jobs: Iterable[Sequence[Idle]]) -> list[Idle]:
    """The keys that are idle in each job for one and the same reason.

    A reason that holds as each swept key changes alone also holds where several change.
    """
    first, *others = (
        [each._replace(keys=key) for each in job if each.holds for key in each.keys.split()]
        for job in jobs
    )
    return [each for each in first if all(each in other for other in others)]


def why_idle(jobs: Sequence[Mapping[str, Any]], idle: Sequence[Idle]) -> str | None:
    """Why these jobs, which differ in one override, all give the same result, if they do."""
    first, *others = (dict(flat_items(job)) for job in jobs)
    changed = {
        key for job in others for key in first | job if first.get(key, ...) != job.get(key, ...)
    }
    causes = [[each for each in idle if is_within(key, [each.keys])] for key in sorted(changed)]
    if not all(causes):
        return None
    reasons = dict.fromkeys(found[0].reason for found in causes)
    return " and ".join(reasons) or "as all its values give the same config"


def refuse_in_vain(keys: Iterable[str], typed: Collection[str], idle: Sequence[Idle]) -> None:
    """Refuses an idle key, unless the command also turns its part off, as a baseline's does."""
    for key in keys:
        for each in idle:
            is_meant = each.only_swept or key in _HARDWARE or {*each.switches.split()} & {*typed}
            if is_within(key, [each.keys]) and not is_meant:
                raise InputError(f"{key} is set, but changes nothing {each.reason}.")
