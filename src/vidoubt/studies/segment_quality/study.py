"""The chain of stages: labels → train → forecast and measure → track → fit."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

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
from vidoubt.studies.segment_quality.config import SegmentConfig
from vidoubt.studies.segment_quality.fit import fit_meta
from vidoubt.studies.segment_quality.keep import keep_meta
from vidoubt.studies.segment_quality.network import ForecasterSource
from vidoubt.studies.segment_quality.outcome import MODEL_FILE, SegmentOutcome, pick_cases
from vidoubt.studies.segment_quality.sources import Forecasts, Softmax
from vidoubt.studies.segment_quality.track import check_tracker, track_segments
from vidoubt.studies.study import Direction, Study

if TYPE_CHECKING:
    from vidoubt.report.page import Content


class SegmentQuality(Study[SegmentConfig]):
    name = "segment_quality"
    schema = SegmentConfig
    outcome = SegmentOutcome
    objectives: ClassVar[dict[str, Direction]] = {
        **dict.fromkeys(("val_acc", "val_auroc", "val_r2", "val_miou"), "maximize"),
        **dict.fromkeys(("val_sigma", "val_brier", "val_ece", "val_aurc"), "minimize"),
    }

    @cached_property
    def data(self) -> DataSource:
        config = self.config
        return DataSource(config.data, config.limit.videos, config.limit.frames, config.launch)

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

    def check_data(self) -> None:
        self._source.check()
        if self._cell_states > (available := self._source.cell_states):
            is_softmax = isinstance(self._source, Softmax)
            reason = "softmax files hold none" if is_softmax else "model.context"
            raise InputError(
                f"cell_states={self._cell_states} is above the {available} that this data has "
                f"({reason})."
            )

    def prepare(self) -> None:
        self._source.prepare()

    def run(self, logger: JobLogger) -> SegmentOutcome:
        config = self.config
        checkpoint = self._source.checkpoint(logger)
        measured = self._source.measured(checkpoint)
        network = read_record(measured / "network.json")
        spec = self._feature_spec(network)
        arguments = self._fit_arguments(measured, config.meta, spec.feature_groups, config.history)
        fitted = self.cache.run(fit_meta, **arguments, workers=config.workers)
        kept = self.cache.run(keep_meta, **arguments, fitted=fitted, recipe=spec._asdict())
        model = kept / MODEL_FILE
        baselines = self._baselines(measured, paper_groups(len(spec.classes)))
        predictions = read_table(fitted / "predictions.parquet")
        return SegmentOutcome(
            metrics=read_record(fitted / "metrics.json") | network["scores"],
            baselines=_records(baselines, "metrics.json"),
            baseline_replicates=_records(baselines, "replicates.json"),
            checkpoint=str(checkpoint) if checkpoint else None,
            classes=network["classes"],
            predictions=predictions,
            meta_model=model if model.exists() else None,
            cases=pick_cases(predictions, measured / "maps.h5"),
            **read_record(fitted / "fit.json"),
        )

    @classmethod
    def report(cls, name: str, jobs: Sequence[Job]) -> Content:
        from vidoubt.studies.segment_quality.report import compose

        return compose(name, jobs)

    def media(self, outcome: SegmentOutcome) -> dict[str, Any]:
        from vidoubt.studies.segment_quality.media import media

        return media(outcome)

    @cached_property
    def _source(self) -> Softmax | Forecasts:
        dataset = self.data.open(LabelSet, SoftmaxSet)
        if isinstance(dataset, SoftmaxSet):
            return Softmax(self.config, self.data, dataset, self.cache)
        return Forecasts(self.config, self.data, dataset, self.cache)

    @property
    def _cell_states(self) -> int:
        asked = self.config.cell_states
        return self._source.cell_states if asked is None else asked

    def _feature_spec(self, network: dict[str, Any]) -> FeatureSpec:
        config = self.config
        extended = config.features == "extended"
        return FeatureSpec(
            classes=network["classes"],
            sizes=network["sizes"],
            heatmaps=self._source.heatmaps(network, self._cell_states),
            extended=extended,
            horizon=config.horizon if extended and isinstance(self._source, Forecasts) else None,
            history=config.history,
            tracker={**config.tracker},
        )

    def _baselines(self, measured: Path, u: FeatureGroups) -> dict[str, Path]:
        config = self.config
        boosting, longest, entropy = config.baseline_meta, config.max_history, [("E", ["E"])]
        recipes: dict[str, tuple[str, Node, FeatureGroups, int]] = {
            "naive": ("naive", {"_target_": "vidoubt.meta.model.Naive"}, entropy, 0),
            "entropy": ("entropy", boosting, entropy, 0),
            "u": ("U", boosting, u, 0),
            "u_history": (f"U, T = {longest}", boosting, u, longest),
        }
        return {
            title: self.cache.run(
                fit_meta,
                **self._fit_arguments(measured, meta, features, history),
                workers=config.workers,
            )
            for title, meta, features, history in map(recipes.__getitem__, config.baselines)
        }

    def _fit_arguments(
        self, measured: Path, meta: Node, features: FeatureGroups, history: int
    ) -> dict[str, Any]:
        return {
            "measured": measured,
            "tracked": self._track(measured) if history else None,
            "features": features,
            "history": history,
            "meta": meta,
            "split": self.config.split,
            "seed": self.config.seed,
        }

    def _track(self, measured: Path) -> Path:
        return self.cache.run(track_segments, measured=measured, tracker={**self.config.tracker})


def _records(fits: dict[str, Path], name: str) -> dict[str, dict[str, Any]]:
    return {title: read_record(fit / name) for title, fit in fits.items()}
