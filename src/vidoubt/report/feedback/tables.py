"""The tables of a feedback sweep."""

from collections.abc import Sequence

from vidoubt.report.feedback.sweep import SCORES, Comparison, FeedbackSweep, Result
from vidoubt.report.tables import Number, Row, Table

_SAMPLING_KEYS = {"uncertainty", "dropout", "trials", "merge", "cluster_iou"}


def sweep_tables(sweep: FeedbackSweep) -> list[Table]:
    main = _scores(
        sweep,
        "table",
        "Accuracy at the host, and bandwidth",
        "TP, FP, FN and the tracks count detections from the host's threshold up.",
        ["map", "mota", "idf1", "hota", "mbps", "tp", "fp", "fn"],
    )
    by_outcome = [f"{name}_{kind}" for name in ("entropy", "box_sigma") for kind in ("tp", "fp")]
    aurocs = [f"{name}_auroc" for name in ("entropy", "box_sigma", "score")]
    uncertainty = _scores(
        sweep,
        "uncertainty",
        "Uncertainty at the sensor",
        "Of the sampled detections from the host's threshold up: entropy in nats, box σ in pixels, "
        "and how well each finds the false ones.",
        ["sampled_map", *(sweep.defined(*by_outcome) or ["entropy", "box_sigma"]), *aurocs],
    )
    from_confidence = sweep.comparisons("confidence")
    # Unless the first comparison has made it already.
    from_full = [
        (result, base)
        for result, base in sweep.comparisons("none")
        if not any(base is known for _, known in from_confidence)
    ]
    gains = [_gains(sweep, "gains", from_confidence), _gains(sweep, "gains_over_none", from_full)]
    return [table for table in (main, *gains, uncertainty) if table.rows and table.number_heads]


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
        return Number(change.value, interval=(low, high), is_bold=is_clear)

    # With no feedback, the way of sampling changes only what the sensor side sees.
    is_open_loop = all(each.outcome.policy == "none" for each in sweep.results)
    is_unseen = is_open_loop and set(sweep.compared) <= _SAMPLING_KEYS
    keys = sweep.defined(
        *(("sampled_map", "entropy_auroc") if is_unseen else ("map", "mota", "hota", "mbps"))
    )
    bases = " or ".join(dict.fromkeys(base.label(sweep.compared) for _, base in pairs))
    return Table(
        name=name,
        title=f"Change from {bases}",
        note="With 95% intervals from a paired bootstrap over blocks of time; bold ones leave out "
        f"zero. {sweep.provenance}",
        label_heads=sweep.axes,
        number_heads=[SCORES[key].title for key in keys],
        rows=[
            Row(list(result.settings.values()), [gain(key, result, base) for key in keys])
            for result, base in pairs
        ],
    )
