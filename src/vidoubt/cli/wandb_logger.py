"""wandb: a run for each job and one for the summary, grouped by sweep."""

import inspect
import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import wandb
from PIL import Image

from vidoubt.cli.dashboard import Logger
from vidoubt.cli.wandb_media import films, media, table
from vidoubt.report.job import Outcome
from vidoubt.report.tables import to_frame
from vidoubt.studies.rules import flat_items

if TYPE_CHECKING:
    from vidoubt.report.page import Report

INIT_ARGUMENTS = inspect.signature(wandb.init).parameters.keys() - {"config", "reinit"}
"""Those that `logger` may set."""

_NETWORKS = {"segment_quality": "forecaster", "feedback": "detector", "action_feedback": "detector"}


def start(config: Mapping[str, Any], folder: Path, name: str) -> wandb.Run:
    defaults = {
        "dir": folder,
        "group": f"{config['name']}-{config['launch']}",
        "job_type": "summary" if name == "summary" else "job",
        "name": name or None,
        # wandb would list the packages anew for every job.
        "settings": wandb.Settings(silent=True, console="off", x_save_requirements=False),
    }
    return wandb.init(
        **defaults | config["logger"], config=dict(flat_items(config)), reinit="create_new"
    )


class WandbLogger(Logger):
    def __init__(self, run: wandb.Run) -> None:
        self._run = run
        self._network = _NETWORKS[run.config["study"]]
        self._logged: set[tuple[float, frozenset[str]]] = set()
        run.define_metric(f"{self._network}/*", step_metric=f"{self._network}/epoch")

    def log_epoch(self, epoch: Mapping[str, float]) -> None:
        """Once each. A second network's epochs have scores of other names."""
        if (key := (epoch["epoch"], frozenset(epoch))) not in self._logged:
            self._logged.add(key)
            self._run.log({f"{self._network}/{name}": value for name, value in epoch.items()})

    def log_outcome(self, outcome: Outcome, provenance: Mapping[str, Any]) -> None:
        scores = {name: value for name, value in outcome.metrics.items() if value is not None}
        self._run.log(scores | media(outcome))
        packages = [f"{name}=={version}" for name, version in provenance["packages"].items()]
        origin = {key: provenance[key] for key in ("code", "data")} | {"packages": packages}
        self._run.config.update(dict(flat_items({"origin": origin})))

    def log_report(self, report: Report) -> None:
        content = report.content
        plots = {
            f"plots/{index}": wandb.Image(Image.open(io.BytesIO(chart.png)), caption=title)
            for index, (title, chart) in enumerate(content.charts.items())
        }
        tables = {str(each.name): table(to_frame(each)) for each in content.tables}
        self._run.log({"results": table(report.results), **tables, **plots, **films(content.films)})
