"""What a study may log to, whichever `logger=` the job has."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger


class JobLogger:
    """Logs nothing, as `logger=none` asks. `prefix` names a network, such as "forecaster"."""

    def lightning(self, prefix: str) -> list[Logger]:
        """Return the loggers for the Trainer of that network. This imports Lightning."""
        return []

    def replay(self, prefix: str, rows: Iterable[tuple[int, Mapping[str, float]]]) -> None:
        """Log the steps and scores of a training that came from the cache."""
