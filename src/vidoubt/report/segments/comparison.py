"""The tables of paired changes in a segment-quality sweep."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from vidoubt.report.segments.sweep import (
    AUROC,
    R2,
    SCORES,
    SegmentSweep,
    SweepRow,
    any_result,
)
from vidoubt.report.sweep import group_by
from vidoubt.report.tables import Number, Row, Score, Table, TableName
from vidoubt.scores.resampling import Estimate, ratio

Compare = Callable[[Estimate, Estimate], Estimate]


def _error_cut(new: Estimate, old: Estimate) -> Estimate:
    after, before = (np.append(*each) for each in (new, old))
    return new.of(ratio(after - before, 1 - before))


_DIFFERENCES: dict[Score, Compare] = dict.fromkeys(SCORES, Estimate.minus)
_OF_FEATURES: dict[Score, Compare] = {
    Score(AUROC.key, "1 - AUROC, % lower"): _error_cut,
    Score(AUROC.key, "AUROC, points higher"): Estimate.minus,
    Score(R2.key, "R², points higher"): Estimate.minus,
}


def change_tables(sweep: SegmentSweep) -> list[Table]:
    """Some may be empty."""
    return [feature_table(sweep), _gains(sweep), _changes(sweep), _models(sweep)]


def feature_table(sweep: SegmentSweep) -> Table:
    """The extended features against the paper's, in each setting that has both."""
    others = [axis for axis in sweep.row_axes if axis != "features"]
    pairs = []
    for line in group_by(sweep.rows, lambda row: any_result(row).label(others)).values():
        kinds = {any_result(row).settings.get("features"): row for row in line}
        if {"paper", "extended"} <= kinds.keys():
            pairs.append((kinds["extended"], kinds["paper"]))
    rows = _paired_rows(sweep, pairs, others, _OF_FEATURES)
    title = "Extended features against the paper's"
    return replace(_table(sweep, "features", title, rows), label_heads=["change", *others])


def _gains(sweep: SegmentSweep) -> Table:
    """What the chosen cell states and history add."""
    smallest = sweep.smallest

    def cell(score: Score, row: SweepRow, meta: str) -> Number:
        for base in row[meta].results if meta in row else []:
            if smallest.items() <= base.settings.items():
                return score.change(row[meta].chosen.change(score.key, base))
        return Number()

    rows = [
        Row([score.title, *sweep.labels(row)], [cell(score, row, meta) for meta in sweep.metas])
        for score in (SCORES if smallest else ())
        for row in sweep.rows
    ]
    label = ", ".join(f"{axis}={value}" for axis, value in smallest.items())
    return _table(sweep, "gains", f"Change from {label}", rows)


def _changes(sweep: SegmentSweep) -> Table:
    """Each row against the first. If other keys vary too, each checkpoint has its own first."""
    axes = [axis for axis in sweep.row_axes if axis != "features"]
    along = [axis for axis in axes if axis != "strength"] or axes
    others = [axis for axis in sweep.row_axes if axis not in along]
    lines = group_by(sweep.rows, lambda row: any_result(row).label(others)).values()
    pairs = [(row, first) for first, *rest in lines for row in rest]
    bases = " or ".join(dict.fromkeys(any_result(base).label(along) for _, base in pairs))
    rows = _paired_rows(sweep, pairs, sweep.row_axes, _DIFFERENCES)
    return _table(sweep, "changes", f"Change from {bases}", rows)


def _models(sweep: SegmentSweep) -> Table:
    """Each meta model against the first."""
    first, *rest = sweep.metas
    rows = [
        Row([score.title, *sweep.labels(row)], [_cell(score, row, m, row, first) for m in rest])
        for score in SCORES
        for row in sweep.rows
    ]
    return replace(_table(sweep, "models", f"Change from meta={first}", rows), number_heads=rest)


def _paired_rows(
    sweep: SegmentSweep,
    pairs: Sequence[tuple[SweepRow, SweepRow]],
    axes: Sequence[str],
    comparisons: dict[Score, Compare],
) -> list[Row]:
    return [
        Row(
            [score.title, *(any_result(row).settings[axis] for axis in axes)],
            [_cell(score, row, meta, base, meta, compare) for meta in sweep.metas],
        )
        for score, compare in comparisons.items()
        for row, base in pairs
    ]


def _cell(
    score: Score,
    row: SweepRow,
    meta: str,
    base: SweepRow,
    base_meta: str,
    compare: Compare = Estimate.minus,
) -> Number:
    if meta not in row or base_meta not in base:
        return Number()
    return score.change(row[meta].chosen.change(score.key, base[base_meta].chosen, compare))


def _table(sweep: SegmentSweep, name: TableName, title: str, rows: Sequence[Row]) -> Table:
    return Table(
        name=name,
        title=title,
        note=f"Changes are paired by seed and by what was held out. {sweep.provenance}",
        label_heads=["score", *sweep.row_axes],
        number_heads=sweep.metas,
        rows=rows,
    ).corrected()
