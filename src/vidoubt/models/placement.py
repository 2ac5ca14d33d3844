"""Where dropout acts: each placement's name, and the sites that it switches on."""

from collections.abc import Mapping
from typing import Any

from vidoubt.errors import InputError

Placements = Mapping[str, frozenset[str]]

FORECASTER_PLACEMENTS: Placements = {
    "none": frozenset(),
    "encoder": frozenset({"encoder"}),
    "forecaster": frozenset({"forecaster"}),
    "all": frozenset({"encoder", "forecaster"}),
}

DETECTOR_PLACEMENTS: Placements = {
    "none": frozenset(),
    "backbone": frozenset({"backbone"}),
    "spatial": frozenset({"spatial"}),
    "all": frozenset({"backbone", "spatial"}),
}


def check_sampling(placements: Placements, sampled: str, trained: str) -> None:
    """Dropout that a network never trained with measures damage, not doubt."""
    if not placements[sampled] <= placements[trained]:
        raise InputError(
            f"dropout={sampled} cannot be sampled in a network trained with "
            f"model.train_dropout={trained}. Train with model.train_dropout=all."
        )


def check_uncertainty(uncertainty: str, dropout: str, model: Mapping[str, Any]) -> None:
    """That a detector with the settings in `model` was trained for this kind of uncertainty."""
    if uncertainty == "model":
        check_sampling(DETECTOR_PLACEMENTS, dropout, model["train_dropout"])
    elif uncertainty == "data":
        if not model["learn_variance"]:
            raise InputError("uncertainty=data needs a network with model.learn_variance=true.")
    elif uncertainty != "none":
        raise InputError(f"uncertainty must be model, data or none, not {uncertainty!r}.")
