"""The chain of stages: labels → train → forecast and measure → track → fit."""

from pathlib import Path
from typing import Any

from vidoubt.data.records import LabelSet, SoftmaxSet
from vidoubt.errors import InputError
from vidoubt.segments.features import FeatureGroups, FeatureSpec, paper_groups
from vidoubt.store.cache import Artifact, StageCache
from vidoubt.store.formats import read_record, read_table
from vidoubt.studies.dataset import data_arguments, open_data
from vidoubt.studies.networks import EpochLogger
from vidoubt.studies.origin import describe_origin
from vidoubt.studies.segment_quality.outcome import MODEL_FILE, SegmentOutcome, pick_cases
from vidoubt.studies.segment_quality.settings import check_settings
from vidoubt.studies.segment_quality.sources import Forecasts, Softmax


class SegmentQuality:
    def __init__(self, config: dict[str, Any]) -> None:
        check_settings(config)
        self._config = config
        self._cache = StageCache(Path(config["cache_dir"]))
        data = open_data(**data_arguments(config), kinds=(LabelSet, SoftmaxSet))
        self._files = data.files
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
        recipe = self._recipe(network)
        features = recipe.feature_groups
        arguments = self._fit_arguments(measured, config["meta"], features, config["history"])
        fitted = self._fit(arguments)
        kept = self._cache.get(
            f"{__package__}.keep.keep_meta",
            arguments | {"fitted": fitted, "recipe": recipe._asdict()},
        )
        model = kept.path / MODEL_FILE
        baselines = self._baselines(measured, paper_groups(len(recipe.classes)))
        predictions = read_table(fitted.path / "predictions.parquet")
        return SegmentOutcome(
            metrics=read_record(fitted.path / "metrics.json") | network["scores"],
            baselines=_records(baselines, "metrics.json"),
            baseline_replicates=_records(baselines, "replicates.json"),
            checkpoint=str(checkpoint.path) if checkpoint else None,
            classes=network["classes"],
            predictions=predictions,
            meta_model=model if model.exists() else None,
            cases=pick_cases(predictions, measured.path / "maps.h5"),
            **read_record(fitted.path / "fit.json"),
        )

    def origin(self) -> dict[str, Any]:
        return describe_origin(self._config, self._files, self._cache)

    def _recipe(self, network: dict[str, Any]) -> FeatureSpec:
        config = self._config
        extended = config["features"] == "extended"
        return FeatureSpec(
            classes=network["classes"],
            sizes=network["sizes"],
            heatmaps=self._source.heatmaps(network, self._cell_states),
            extended=extended,
            horizon=config["horizon"] if extended and isinstance(self._source, Forecasts) else None,
            history=config["history"],
            tracker=config["tracker"],
        )

    def _baselines(self, measured: Artifact, u: FeatureGroups) -> dict[str, Artifact]:
        boosting, longest = self._config["baseline_meta"], self._config["max_history"]
        entropy = [("E", ["E"])]
        recipes: dict[str, tuple[str, dict[str, Any], FeatureGroups, int]] = {
            "naive": ("naive", {"_target_": "vidoubt.meta.model.Naive"}, entropy, 0),
            "entropy": ("entropy", boosting, entropy, 0),
            "u": ("U", boosting, u, 0),
            "u_history": (f"U, T = {longest}", boosting, u, longest),
        }
        return {
            title: self._fit(self._fit_arguments(measured, meta, features, history))
            for title, meta, features, history in map(
                recipes.__getitem__, self._config["baselines"]
            )
        }

    def _fit_arguments(
        self, measured: Artifact, meta: dict[str, Any], features: FeatureGroups, history: int
    ) -> dict[str, Any]:
        return {
            "measured": measured,
            "tracked": self._track(measured) if history else None,
            "features": features,
            "history": history,
            "meta": meta,
            "split": self._config["split"],
            "seed": self._config["seed"],
        }

    def _fit(self, arguments: dict[str, Any]) -> Artifact:
        workers = {"workers": self._config["workers"]}
        return self._cache.get(f"{__package__}.fit.fit_meta", arguments, unkeyed=workers)

    def _track(self, measured: Artifact) -> Artifact:
        arguments = {"measured": measured, "tracker": self._config["tracker"]}
        return self._cache.get(f"{__package__}.track.track_segments", arguments)


def _records(fits: dict[str, Artifact], name: str) -> dict[str, dict[str, Any]]:
    return {title: read_record(fit.path / name) for title, fit in fits.items()}
