"""What a feedback job shows in wandb besides its scores."""

from typing import Any

import wandb

from vidoubt.report.media import films, table, thinned
from vidoubt.studies.feedback.outcome import LoopOutcome


def media(outcome: LoopOutcome) -> dict[str, Any]:
    timeline = thinned(outcome.timeline)
    return {
        **{
            f"over_time/{name}": wandb.plot.line(table(timeline), "frame", name, "video", name)
            for name in ("entropy", "mbps")
        },
        **films(outcome.films),
    }
