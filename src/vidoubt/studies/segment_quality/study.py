"""The chain of stages: labels → train → forecast and measure → track → fit."""

from pathlib import Path
from typing import Any

from vidoubt.data.records import LabelSet, SoftmaxSet
from vidoubt.errors import InputError
from vidoubt.report.segments.cases import pick_cases
from vidoubt.report.segments.outcome import SegmentOutcome
from vidoubt.segments.names import CENTER, DISPERSIONS, class_columns, heatmap_columns
from vidoubt.store.cache import Artifact, StageCache
from vidoubt.store.formats import read_record, read_table
from vidoubt.studies.dataset import data_arguments, open_data
from vidoubt.studies.networks import EpochLogger
from vidoubt.studies.segment_quality.settings import check_settings
from vidoubt.studies.segment_quality.sources import Forecasts, Softmax

Features = list[tuple[str, list[str]]]


class SegmentQuality:
    def __init__(self, config: dict[str, Any]) -> None:
        check_settings(config)
        self._config = config
        self._cache = StageCache(Path(config["cache_dir"]))
        data = open_data(**data_arguments(config), kinds=(LabelSet, SoftmaxSet))
        self._source = (
            Softmax(config, data, self._cache)
            if isinstance(data, SoftmaxSet)
            else Forecasts(config, data, self._cache)
        )
        self._source.check()
        available, asked = self._source.cell_states, config["cell_states"]
        self._cell_states = available if asked is None else asked
        if self._cell_states > available:
            reason = "softmax files hold none" if isinstance(data, SoftmaxSet) else "model.context"
            raise InputError(
                f"cell_states={asked} is above the {available} that this data has ({reason})."
            )
        for key in ("meta", "baseline_meta"):
            self._cache.get(f"{__package__}.trial.try_meta", {"key": key, "meta": config[key]})
        self._cache.get(f"{__package__}.trial.try_tracker", {"tracker": config["tracker"]})

    @property
    def idle_keys(self) -> tuple[str, ...]:
        return self._source.idle_keys

    def check_files(self) -> None:
        self._source.prepare()

    def run(self, on_epoch: EpochLogger) -> SegmentOutcome:
        config = self._config
        checkpoint = self._source.checkpoint(on_epoch)
        measured = self._source.measured(checkpoint)
        network = read_record(measured.path / "network.json")
        u = _softmax_features(len(network["classes"]))
        stability = [(f"C{j}", heatmap_columns(f"C{j}")) for j in range(1, self._cell_states + 1)]
        fitted = self._fit(measured, config["meta"], u + stability, config["history"])
        predictions = read_table(fitted / "predictions.parquet")
        return SegmentOutcome(
            metrics=read_record(fitted / "metrics.json") | network["scores"],
            baselines=self._baselines(measured, u),
            checkpoint=str(checkpoint.path) if checkpoint else None,
            classes=network["classes"],
            predictions=predictions,
            cases=pick_cases(predictions, measured.path / "maps.h5"),
            **read_record(fitted / "fit.json"),
        )

    def _baselines(self, measured: Artifact, u: Features) -> dict[str, dict[str, float | None]]:
        boosting, longest = self._config["baseline_meta"], self._config["max_history"]
        entropy = [("E", ["E"])]
        recipes: dict[str, tuple[str, dict[str, Any], Features, int]] = {
            "naive": ("naive", {"_target_": "vidoubt.meta.model.Naive"}, entropy, 0),
            "entropy": ("entropy", boosting, entropy, 0),
            "u": ("U", boosting, u, 0),
            "u_history": (f"U, T = {longest}", boosting, u, longest),
        }
        return {
            title: read_record(self._fit(measured, meta, features, history) / "metrics.json")
            for title, meta, features, history in map(
                recipes.__getitem__, self._config["baselines"]
            )
        }

    def _fit(
        self, measured: Artifact, meta: dict[str, Any], features: Features, history: int
    ) -> Path:
        fitted = self._cache.get(
            f"{__package__}.fit.fit_meta",
            {
                "measured": measured,
                "tracked": self._track(measured) if history else None,
                "features": features,
                "history": history,
                "meta": meta,
                "split": self._config["split"],
                "seed": self._config["seed"],
            },
            unkeyed={"workers": self._config["workers"]},
        )
        return fitted.path

    def _track(self, measured: Artifact) -> Artifact:
        arguments = {"measured": measured, "tracker": self._config["tracker"]}
        return self._cache.get(f"{__package__}.track.track_segments", arguments)


def _softmax_features(classes: int) -> Features:
    """The paper's set U."""
    heatmaps = [(name, heatmap_columns(name)) for name in ("S", *DISPERSIONS)]
    return [*heatmaps, ("centre", list(CENTER)), ("P", class_columns(classes))]
