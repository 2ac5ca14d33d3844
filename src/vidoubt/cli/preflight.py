"""Find a launch's bad input before its first job starts, and trim its sweep."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, open_dict

from vidoubt.cli.arguments import Options, sweep_options
from vidoubt.cli.config import (
    OpenJob,
    as_typed,
    interpolated_keys,
    is_interpolated,
    launch_folder,
    open_job,
)
from vidoubt.cli.loggers import check_logger
from vidoubt.cli.objective import check_objective
from vidoubt.errors import InputError
from vidoubt.keys import flat_items, is_within
from vidoubt.studies.config import Idle

_HARDWARE = ("trainer.accelerator", "trainer.precision", "trainer.devices", "trainer.loaders")


log = logging.getLogger(__name__)


def launch_overrides(config: DictConfig) -> tuple[list[Override], list[Override]]:
    """Parse the overrides of the experiment's own sweep, and those that were typed."""
    is_sweep = config.hydra.mode == RunMode.MULTIRUN
    params = (is_sweep and config.hydra.sweeper.get("params")) or {}
    parse = OverridesParser.create(GlobalHydra.instance().config_loader()).parse_overrides
    own = parse([f"{key}={values}" for key, values in params.items()])
    return own, parse(as_typed(config.hydra.overrides.task))


class Preflight:
    """Checks a sweep on a sample of its jobs.

    It composes the first job, the first with each other value of each key, and the last. That shows
    every value at the cost of a sum, where the sweep has a product.
    """

    def __init__(self, config: DictConfig) -> None:
        self._config, self._loader = config, GlobalHydra.instance().config_loader()
        self._interpolated: set[str] = set()
        own, self._given = launch_overrides(config)
        self._own_keys = {each.key_or_group for each in own}
        replaced = {each.key_or_group for each in self._given}
        own = [each for each in own if each.key_or_group not in replaced]

        if any(
            each.key_or_group == "logger" and type(each.value()) is list for each in self._given
        ):
            raise InputError(
                "logger takes one option. Add a second one as +trainer.logger._target_."
            )

        self.intervals = [each for each in own + self._given if each.is_interval_sweep()]
        self.typed = sweep_options(self._given)
        self.planned = sweep_options(own)
        """The experiment's own keys that the command line leaves alone."""
        _refuse_overruled(self.planned, self.typed)

        first = {key: values[0] for key, values in (self.planned | self.typed).items()}
        self._first = self._compose(first)
        most = self._first.values["limit"]["values"]
        self._limited = {key: values[:most] for key, values in self.planned.items()}
        axes = {key: each for key, each in (self._limited | self.typed).items() if len(each) > 1}
        self._varied = {
            key: [self._compose(first | {key: value}) for value in values[1:]]
            for key, values in axes.items()
        }
        self._jobs = [self._first, *(job for jobs in self._varied.values() for job in jobs)]
        if len(axes) > 1:
            self._jobs.append(self._compose(first | {key: each[-1] for key, each in axes.items()}))
        self.studies = [job.study for job in self._jobs]
        if len(set(map(type, self.studies))) > 1:
            raise InputError("A sweep holds jobs of one study. Launch the other's on their own.")

    def check_settings(self) -> Options:
        """Return what is to run of the experiment's own sweep. A typed one is never trimmed."""
        for study in self.studies:
            check_logger(study.config.logger)
            check_objective(study, self._config.hydra.sweeper)
            study.check_settings()
        shared = self._first.study.sweep_settings(self.studies)
        added = {key: [f"{key}={value}"] for key, value in shared.items() if key not in self.typed}
        return self._without_idle() | added

    def check_data(self) -> None:
        """The quick checks come first, for all jobs."""
        for study in self.studies:
            study.check_data()
        for study in self.studies:
            study.prepare()

    def _without_idle(self) -> Options:
        idle = idle_in_all(map(self._idle, self._jobs))
        planned = dict(self._limited)
        for key, jobs in self._varied.items():
            if reason := why_idle([job.values for job in (self._first, *jobs)], idle):
                if key in self.typed:
                    raise InputError(f"{key} is swept, but changes nothing {reason}.")
                log.info("%s is left out of the sweep: it changes nothing %s.", key, reason)
                del planned[key]
        refuse_in_vain(self._set_keys(), [each.key_or_group for each in self._given], idle)
        return planned

    def _compose(self, overrides: dict[str, str]) -> OpenJob:
        """Open one job, with `${hydra:...}` as the first job will see it."""
        try:
            job = self._loader.load_sweep_config(self._config, list(overrides.values()))
        except HydraException as error:
            raise InputError(str(error)) from error
        job.hydra.job.id, job.hydra.job.num = "0", 0
        job.hydra.runtime.output_dir = str(launch_folder(self._config.hydra))
        outer = HydraConfig.instance().cfg
        HydraConfig.instance().set_config(job)
        try:
            with open_dict(job):
                del job["hydra"]
            self._interpolated |= interpolated_keys(job)
            return open_job(job)
        finally:
            HydraConfig.instance().cfg = outer

    def _idle(self, job: OpenJob) -> list[Idle]:
        once = "name launch then objective limit.values"
        return [
            Idle(True, once, "as a launch has one value", only_swept=True),
            Idle(True, "workers", "but the speed", only_swept=True),
            *job.study.idle_keys(),
            Idle(True, " ".join(["logger", *job.helpers]), "but labels", only_swept=True),
            Idle(not self._own_keys, "limit.values", "as the experiment sweeps no key"),
        ]

    def _set_keys(self) -> Iterator[str]:
        """The keys typed with one value, unless the experiment sweeps or interpolates them."""
        for each in self._given:
            if each.is_sweep_override() or each.key_or_group in self._own_keys:
                continue
            for leaf, value in flat_items({each.package or each.key_or_group: each.value()}):
                if value is not None and not is_interpolated(leaf, self._interpolated):
                    yield leaf


def _refuse_overruled(planned: Options, typed: Options) -> None:
    """Refuse `tracker.c_near=3` beside a swept `tracker={c_near:5}`, whose label would be wrong."""
    for key in typed:
        parent, _, name = key.lstrip("+").rpartition(".")
        if any(f"{name}:" in value for value in planned.get(parent, [])):
            raise InputError(
                f"This experiment sweeps {key} itself. To set it, use experiment=segment_quality."
            )


def idle_in_all(jobs: Iterable[Sequence[Idle]]) -> list[Idle]:
    """Return the keys that are idle in each job for one and the same reason.

    A reason that holds as each swept key changes alone also holds where several change.
    """
    first, *others = (
        [each._replace(keys=key) for each in job if each.holds for key in each.keys.split()]
        for job in jobs
    )
    return [each for each in first if all(each in other for other in others)]


def why_idle(jobs: Sequence[Mapping[str, Any]], idle: Sequence[Idle]) -> str | None:
    """Say why these jobs, which differ in one override, all give the same result, if they do."""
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
    """Refuse an idle key, unless the command also turns its part off, as a baseline's does."""
    for key in keys:
        for each in idle:
            is_meant = each.only_swept or key in _HARDWARE or {*each.switches.split()} & {*typed}
            if is_within(key, [each.keys]) and not is_meant:
                raise InputError(f"{key} is set, but changes nothing {each.reason}.")
