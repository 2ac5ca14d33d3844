"""The extended features against the paper's, on the same test rows."""

from collections.abc import Callable

import numpy as np

from vidoubt.report.segments.sweep import Candidates, SegmentSweep, any_result
from vidoubt.report.sweep import group_by
from vidoubt.report.tables import Number, Row, Table
from vidoubt.scores.resampling import Estimate, Jackknife, ratio

Scores = dict[str, Estimate]


def _error_cut(paper: Scores, extended: Scores) -> Estimate:
    old, new = (np.append(s["auroc"].value, s["auroc"].replicates) for s in (paper, extended))
    return Estimate.of(ratio(new - old, 1 - old))


_CHANGES: dict[str, Callable[[Scores, Scores], Estimate]] = {
    "1 - AUROC, % lower": _error_cut,
    "AUROC, points higher": lambda paper, extended: extended["auroc"].minus(paper["auroc"]),
    "R², points higher": lambda paper, extended: extended["r2"].minus(paper["r2"]),
}


def feature_tables(sweep: SegmentSweep) -> list[Table]:
    """One table, if the sweep has both sets of features in the same setting."""
    if "features" not in sweep.row_axes:
        return []
    others = [axis for axis in sweep.row_axes if axis != "features"]
    alike = group_by(sweep.rows, lambda row: tuple(any_result(row).settings[a] for a in others))
    pairs = {
        labels: {any_result(row).settings["features"]: row for row in rows}
        for labels, rows in alike.items()
    }
    rows = [
        Row(
            [title, *labels],
            [_cell(change, pair["paper"].get(m), pair["extended"].get(m)) for m in sweep.metas],
        )
        for title, change in _CHANGES.items()
        for labels, pair in pairs.items()
        if len(pair) == 2
    ]
    table = Table(
        name="features",
        title="Extended features against the paper's",
        note=(
            "Paired on the same test rows. Brackets hold 95% intervals, and bold ones leave out "
            f"zero. {sweep.provenance}"
        ),
        label_heads=["change", *others],
        number_heads=sweep.metas,
        rows=rows,
    )
    return [table] if rows else []


def _cell(
    change: Callable[[Scores, Scores], Estimate],
    paper: Candidates | None,
    extended: Candidates | None,
) -> Number:
    if not (paper and extended):
        return Number()
    gain = change(paper.scores, extended.scores)
    if "unit" not in paper.predictions:  # Random splits share rows, so they give no interval.
        return Number(100 * gain.value, 100 * gain.deviation, decimals=1)
    low, high = gain.interval(Jackknife.of(paper.predictions).reach)
    is_clear = low > 0 or high < 0
    return Number(100 * gain.value, decimals=1, is_bold=is_clear, interval=(100 * low, 100 * high))
