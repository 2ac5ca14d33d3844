"""How well a bandwidth was held."""

import pandas as pd

_SECONDS = 2


def worst_error(frames: pd.DataFrame, mbps: float, period: int) -> float | None:
    """The largest share by which any two seconds miss `mbps`. `frames` has `run`, `fps`, `bits`.

    They are rounded to whole `period`s of the background's readings, whose bits come in bursts.
    None if no run is that long.
    """
    errors = []
    for _, run in frames.groupby("run"):
        fps = run["fps"].iloc[0]
        rates = (
            run["bits"].rolling(max(round(_SECONDS * fps / period), 1) * period).mean().dropna()
            * fps
            / 1e6
        )
        errors += (rates / mbps - 1).abs().tolist()
    return max(errors, default=None)
