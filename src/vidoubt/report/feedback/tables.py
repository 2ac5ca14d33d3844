"""The tables of a feedback sweep."""

from collections.abc import Sequence

from vidoubt.report.feedback.sweep import SCORES, Comparison, FeedbackSweep, Result
from vidoubt.report.tables import Number, Row, Table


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
    return [each for each in (main, *gains, uncertainty, cost) if each.rows and each.number_heads]


def _scores(sweep: FeedbackSweep, name: str, title: str, note: str, keys: Sequence[str]) -> Table:
    keys = sweep.defined(*keys)
    rows = [
        Row(
            list(result.settings.values()),
            [Number(result.estimate(key).value, decimals=SCORES[key].decimals) for key in keys],
        )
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


def _gains(sweep: FeedbackSweep, name: str, pairs: Sequence[Comparison]) -> Table:
    def gain(key: str, result: Result, base: Result) -> Number:
        change = result.estimate(key).minus(base.estimate(key))
        low, high = change.interval(result.outcome.reach)
        is_clear = low > 0 or high < 0
        decimals = max(SCORES[key].decimals, 2)
        return Number(change.value, decimals=decimals, interval=(low, high), is_bold=is_clear)

    # With no feedback, the way of sampling changes only what the sensor side sees.
    is_open_loop = all(each.outcome.policy == "none" for each in sweep.results)
    is_unseen = is_open_loop and set(sweep.compared) <= set(sweep.sampling_axes)
    keys = sweep.defined(*(sweep.SENSOR_GAINS if is_unseen else sweep.HOST_GAINS))
    bases = " or ".join(dict.fromkeys(base.label(sweep.compared) for _, base in pairs))
    return Table(
        name=name,
        title=f"Change from {bases}",
        note=f"With 95% intervals from a paired bootstrap over {sweep.RESAMPLED}; bold ones leave "
        f"out zero. {sweep.provenance}",
        label_heads=sweep.axes,
        number_heads=[SCORES[key].title for key in keys],
        rows=[
            Row(list(result.settings.values()), [gain(key, result, base) for key in keys])
            for result, base in pairs
        ],
    )
