"""The tables of a feedback sweep."""

from collections.abc import Sequence

from vidoubt.report.feedback.sweep import COUNTS, SCORES, Comparison, FeedbackSweep, Result, number
from vidoubt.report.tables import Number, Row, Table, TableName


def sweep_tables(sweep: FeedbackSweep) -> list[Table]:
    main = _scores(
        sweep,
        "table",
        "Accuracy at the host, and bandwidth",
        sweep.ACCURACY_NOTE,
        [*sweep.ACCURACIES, "mbps", "mbps_error", "tp", "fp", "fn"],
    )
    uncertainty = _scores(
        sweep,
        "uncertainty",
        "Uncertainty at the sensor",
        "Of the sampled detections from the host's threshold up: label uncertainty in nats, box σ "
        "in pixels, and how well each finds the false ones."
        + " With dropout=apart, they are the spatial ones."
        * sweep.has_apart,
        ["sampled_map", *sweep.uncertainties],
    )
    cost = _scores(
        sweep,
        "cost",
        "Cost of a frame at the sensor",
        "FLOPs are counted in convolutions and matrix products. A trial's cost is all that "
        "sampling adds, over the number of trials.",
        ["gflops_once", "gflops_trial", "ms_once", "ms_trial"],
    )
    from_confidence = sweep.comparisons("confidence")
    # Unless the first comparison has made it already.
    from_full = [
        (result, base)
        for result, base in sweep.comparisons("none")
        if not any(base is known for _, known in from_confidence)
    ]
    gains = [_gains(sweep, "gains", from_confidence), _gains(sweep, "gains_over_none", from_full)]
    return [each for each in (main, *gains, uncertainty, cost) if each.has_values]


def _scores(
    sweep: FeedbackSweep, name: TableName, title: str, note: str, keys: Sequence[str]
) -> Table:
    keys = sweep.defined(*keys)
    rows = [
        Row(list(result.settings.values()), [_cell(result, key) for key in keys])
        for result in sweep.results
    ]
    return Table(
        name=name,
        title=title,
        note=f"{note} {sweep.provenance}",
        label_heads=sweep.axes,
        number_heads=[SCORES[key].title for key in keys],
        rows=rows,
    )


def _cell(result: Result, key: str) -> Number:
    """A count is a fact about these videos, and no estimate for others."""
    cell = number(result, key)
    return Number(cell.value, decimals=0) if key in COUNTS else cell


def _gains(sweep: FeedbackSweep, name: TableName, pairs: Sequence[Comparison]) -> Table:
    def gain(key: str, result: Result, base: Result) -> Number:
        change = SCORES[key].change(result.change(key, base))
        return change._replace(decimals=max(change.decimals, 2))

    keys = sweep.gain_keys
    bases = " or ".join(dict.fromkeys(base.label(sweep.compared) for _, base in pairs))
    return Table(
        name=name,
        title=f"Change from {bases}",
        note=f"Changes are paired by seed and by video. {sweep.provenance}",
        label_heads=sweep.axes,
        number_heads=[SCORES[key].title for key in keys],
        rows=[
            Row(list(result.settings.values()), [gain(key, result, base) for key in keys])
            for result, base in pairs
        ],
    ).corrected()
