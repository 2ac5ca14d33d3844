"""What the studies do alike with their networks."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from vidoubt.errors import InputError
from vidoubt.store.cache import Artifact, StageCache
from vidoubt.store.formats import read_record

EpochLogger = Callable[[dict[str, float]], None]


def cached_training(
    cache: StageCache, stage: str, arguments: Mapping[str, Any], on_epoch: EpochLogger
) -> Artifact:
    """Its epochs are logged even if an earlier job did the training."""
    trainer = arguments["trainer"]
    keyed = {**arguments, "trainer": trainer | {"loaders": None}}  # They change no number.
    trained = cache.get(stage, keyed, unkeyed={"trainer": trainer, "on_epoch": on_epoch})
    for epoch in read_record(trained.path / "training.json")["epochs"]:
        on_epoch(epoch)
    return trained


def refuse_seen(network: str, trained_on: Iterable[int], video: str, prints: Iterable[int]) -> None:
    """`prints` are the fingerprints of a held-out video's frames."""
    # One frame may match by chance, or by being blank.
    if (seen := len(set(prints).intersection(trained_on))) > 1:
        raise InputError(
            f"{network} was trained on {seen} frames of the held-out video {video}, "
            "so scores there would flatter it. Hold out other videos."
        )
