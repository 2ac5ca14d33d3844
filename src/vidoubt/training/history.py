"""The scores of a training's epochs, as `training.json` has them. Reading them needs no torch."""

from collections.abc import Iterable, Iterator

Epoch = dict[str, float]
"""What the model logged in an epoch, with the counts of epochs and steps by its end."""


def logged_rows(epochs: Iterable[Epoch]) -> Iterator[tuple[int, dict[str, float]]]:
    """Each epoch's step and scores, counted from 0 as Lightning gives them to a logger."""
    for epoch in epochs:
        scores = {name: value for name, value in epoch.items() if value is not None}
        yield int(scores.pop("step")) - 1, scores | {"epoch": epoch["epoch"] - 1}
