"""Compose a sweep's jobs without reading and merging the same files for each."""

import pickle
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType
from omegaconf import DictConfig, OmegaConf

from vidoubt.runs.config import as_typed


class SweepLoader(ConfigLoaderImpl):
    """Hydra takes a tenth of a second a job, twice. This takes it once a choice of groups."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._composed: dict[tuple[str, ...], bytes] = {}

    def load_sweep_config(
        self, master_config: DictConfig, sweep_overrides: list[str]
    ) -> DictConfig:
        overrides = OverridesParser.create().parse_overrides(sweep_overrides)
        if any(each.type != OverrideType.CHANGE for each in overrides):  # Their order matters.
            return super().load_sweep_config(master_config, sweep_overrides)
        values = [each for each in overrides if not self._is_group(each, master_config)]
        groups = [str(each.input_line) for each in overrides if each not in values]
        key = (*as_typed(master_config.hydra.overrides.hydra), *groups)
        if key not in self._composed:
            # Unpickling is several times as fast as deepcopy.
            self._composed[key] = pickle.dumps(super().load_sweep_config(master_config, groups))
        config: DictConfig = pickle.loads(self._composed[key])
        self._apply_overrides_to_config(values, config)
        OmegaConf.copy_cache(master_config, config)
        job, naming = config.hydra.job, config.hydra.job.config.override_dirname
        config.hydra.overrides.task = sweep_overrides
        job.override_dirname = get_overrides_dirname(overrides, **naming)
        return config

    def _is_group(self, override: Override, master_config: DictConfig) -> bool:
        name = override.key_or_group
        is_known = name in master_config.hydra.runtime.choices or override.package is not None
        return not isinstance(override.value(), dict) and (
            is_known or self.repository.group_exists(name)
        )
