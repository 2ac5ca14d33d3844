"""The segment-quality study: labels → train → forecast and measure → track → fit."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, get_args

from vidoubt.data.records import LabelSet, SoftmaxSet
from vidoubt.errors import InputError
from vidoubt.report.job import Job
from vidoubt.segments.features import FeatureGroups, FeatureSpec, paper_groups
from vidoubt.store.formats import read_record, read_table
from vidoubt.studies.building import build
from vidoubt.studies.checks import check_meta
from vidoubt.studies.config import Idle, Node
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.device import Device
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.segment_quality.config import FeatureSet, SegmentConfig
from vidoubt.studies.segment_quality.fit import FINAL_MODEL, MetaSetup, fit_final_model, fit_meta
from vidoubt.studies.segment_quality.measure import check_features
from vidoubt.studies.segment_quality.network import ForecasterSource
from vidoubt.studies.segment_quality.outcome import SegmentOutcome, pick_cases
from vidoubt.studies.segment_quality.sources import Forecasts, Measured, Softmax
from vidoubt.studies.segment_quality.track import check_tracker, track_segments
from vidoubt.studies.study import Direction, Study

if TYPE_CHECKING:
    from vidoubt.report.page import Content


class SegmentQuality(Study[SegmentConfig]):
    """Predicts each segment's IoU, and whether it is a false positive, without its labels."""

    name = "segment_quality"
    schema = SegmentConfig
    outcome = SegmentOutcome
    objectives: ClassVar[dict[str, Direction]] = {
        **dict.fromkeys(("val_acc", "val_auroc", "val_r2", "val_miou"), "maximize"),
        **dict.fromkeys(("val_sigma", "val_brier", "val_ece", "val_ece_raw"), "minimize"),
        **dict.fromkeys(("val_aurc", "val_interval_width"), "minimize"),
    }

    @cached_property
    def data(self) -> DataSource:
        return DataSource.of(self.config, self.config.data)

    @property
    def device(self) -> Device | None:
        return self._source.device

    def idle_keys(self) -> list[Idle]:
        return [
            *self.config.idle_keys(),
            *ForecasterSource(self.config, self.cache).idle_keys(),
            *self.data.idle_keys(),
            *self._source.idle_keys(),
        ]

    def check_settings(self) -> None:
        config = self.config
        build(config.split, "split")
        longest = max(config.max_history if "u_history" in config.baselines else 0, config.history)
        if longest > (gap := config.split.get("gap", longest)):
            raise InputError(
                f"A history of {longest} frames would reach across split.gap={gap} into the test "
                "frames. The gap follows max_history; raise that."
            )
        ForecasterSource(config, self.cache).check_settings()
        self.cache.run(check_meta, key="meta", meta=config.meta)
        self.cache.run(check_meta, key="baseline_meta", meta=config.baseline_meta)
        self.cache.run(check_tracker, tracker={**config.tracker})
        if config.feature_set not in get_args(FeatureSet):
            raise InputError(
                f"features.base should be paper or extended, not {config.feature_set!r}."
            )
        if (own := config.own_features) is not None:
            self.cache.run(check_features, features=own)

    def check_data(self) -> None:
        self._source.check()

    def prepare(self) -> None:
        self._source.prepare()

    def run(self, logger: JobLogger) -> SegmentOutcome:
        measured = self._source.measure(logger)
        network = read_record(measured.folder / "network.json")
        spec = self._feature_spec(measured, network)
        setup = self._setup(measured.folder, self.config.meta, spec.feature_groups, spec.history)
        fitted = self._fit(setup)
        model = self.cache.run(fit_final_model, setup=setup, fitted=fitted, spec=spec) / FINAL_MODEL
        baselines = self._baselines(measured.folder, paper_groups(len(spec.classes)))
        predictions = read_table(fitted / "predictions.parquet")
        network_scores = network["scores"] | measured.validation_scores
        return SegmentOutcome(
            metrics=read_record(fitted / "metrics.json") | network_scores,
            baselines=_records(baselines, "metrics.json"),
            baseline_replicates=_records(baselines, "replicates.json"),
            checkpoint=str(measured.checkpoint) if measured.checkpoint else None,
            classes=network["classes"],
            predictions=predictions,
            meta_model=model if model.exists() else None,
            cases=pick_cases(predictions, measured.folder / "maps.h5"),
            **read_record(fitted / "fit.json"),
        )

    @classmethod
    def report(cls, name: str, jobs: Sequence[Job]) -> Content:
        from vidoubt.studies.segment_quality.report import compose

        return compose(name, jobs)

    def media(self, outcome: SegmentOutcome) -> dict[str, Any]:
        from vidoubt.studies.segment_quality.report import media

        return media(outcome)

    @cached_property
    def _source(self) -> Softmax | Forecasts:
        dataset = self.data.open(LabelSet, SoftmaxSet)
        if isinstance(dataset, SoftmaxSet):
            return Softmax(self.config, self.data, dataset, self.cache)
        return Forecasts(self.config, self.data, dataset, self.cache)

    def _feature_spec(self, measured: Measured, network: dict[str, Any]) -> FeatureSpec:
        config = self.config
        extended, own = config.feature_set == "extended", config.own_features
        return FeatureSpec(
            classes=network["classes"],
            sizes=network["sizes"],
            heatmaps=measured.heatmaps,
            extended=extended,
            horizon=config.horizon if extended and isinstance(self._source, Forecasts) else None,
            history=config.history,
            tracker={**config.tracker},
            own_columns=network["own_columns"],
            own_config=json.dumps(own) if own else "",
        )

    def _baselines(self, measured: Path, u: FeatureGroups) -> dict[str, Path]:
        """Fit the paper's baselines, by title. `u` is its feature set U."""
        config = self.config
        boosting, longest, entropy = config.baseline_meta, config.max_history, [("E", ["E"])]
        kinds: dict[str, tuple[str, Node, FeatureGroups, int]] = {
            "naive": ("naive", {"_target_": "vidoubt.meta.model.Naive"}, entropy, 0),
            "entropy": ("entropy", boosting, entropy, 0),
            "u": ("U", boosting, u, 0),
            "u_history": (f"U, T = {longest}", boosting, u, longest),
        }
        return {
            title: self._fit(self._setup(measured, meta, features, history))
            for title, meta, features, history in (kinds[name] for name in config.baselines)
        }

    def _setup(
        self, measured: Path, meta: Node, features: FeatureGroups, history: int
    ) -> MetaSetup:
        return MetaSetup(
            measured=measured,
            tracked=self._track(measured) if history else None,
            features=features,
            history=history,
            meta=meta,
            split=self.config.split,
            seed=self.config.seed,
        )

    def _track(self, measured: Path) -> Path:
        return self.cache.run(track_segments, measured=measured, tracker={**self.config.tracker})

    def _fit(self, setup: MetaSetup) -> Path:
        return self.cache.run(fit_meta, setup=setup, workers=self.config.workers)


def _records(fits: dict[str, Path], name: str) -> dict[str, dict[str, Any]]:
    return {title: read_record(fit / name) for title, fit in fits.items()}
