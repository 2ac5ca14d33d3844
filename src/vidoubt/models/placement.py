"""Where dropout acts."""

from vidoubt.errors import InputError

FORECASTER_PLACEMENTS: dict[str, frozenset[str]] = {
    "none": frozenset(),
    "encoder": frozenset({"encoder"}),
    "forecaster": frozenset({"forecaster"}),
    "all": frozenset({"encoder", "forecaster"}),
}


def check_sampling(sampled: str, trained: str) -> None:
    """Dropout that a network never trained with measures damage, not doubt."""
    if not FORECASTER_PLACEMENTS[sampled] <= FORECASTER_PLACEMENTS[trained]:
        raise InputError(
            f"dropout={sampled} cannot be sampled in a network trained with "
            f"model.train_dropout={trained}. Train with model.train_dropout=all."
        )
