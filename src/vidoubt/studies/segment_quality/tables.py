"""The tables of a segment-quality report: test scores first, then paired changes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from vidoubt.report.sweep import group_by
from vidoubt.report.tables import Number, Row, Score, Table
from vidoubt.scores.meta import COVERAGE
from vidoubt.scores.resampling import Estimate, ratio
from vidoubt.scores.significance import Summary, pool
from vidoubt.studies.segment_quality.sweep import (
    AUROC,
    CALIBRATION_SCORES,
    R2,
    SCORES,
    Candidates,
    MetaScore,
    Result,
    SegmentSweep,
    SweepRow,
    any_result,
)

_OF_THE_NETWORK = (
    Score("miou", "mIoU %", 100, 2),
    Score("miou_copy_last", "copy-last mIoU %", 100, 2),
    Score("segments", "segments", 1, 0),
    Score("false_positives", "with IoU = 0", 1, 0),
)


def main_table(sweep: SegmentSweep) -> Table:
    def cell(score: MetaScore, candidates: Candidates) -> Number:
        chosen = ",".join(candidates.favourite(score.task).settings[a] for a in sweep.choice_axes)
        return _chosen_number(score, candidates)._replace(chosen=chosen)

    note = sweep.caption
    if sweep.choice_axes:
        note += (
            f" Each split chooses {' and '.join(sweep.choice_axes)} on its validation rows; the "
            "superscript is the commonest choice."
        )
    return _by_meta(sweep, "table", "Meta models", note, cell)


def side_tables(sweep: SegmentSweep) -> list[Table]:
    calibration = [_calibration(sweep)] if sweep.is_calibrated else []
    return [*calibration, _baselines(sweep), _network(sweep)]


def _chosen_number(score: Score, candidates: Candidates) -> Number:
    return score.number(candidates.chosen.summary(score.key))


def _calibration(sweep: SegmentSweep) -> Table:
    note = (
        "ECE is the mean gap between the probability of IoU = 0 and its frequency. AURC is the "
        "share with IoU = 0 among the safest segments, averaged over how many are kept. The "
        f"intervals aim to hold {COVERAGE:.0%} of true IoUs. {sweep.caption}"
    )
    return _by_meta(
        sweep,
        "calibration",
        "Probabilities and intervals",
        note,
        _chosen_number,
        CALIBRATION_SCORES,
    )


def _baselines(sweep: SegmentSweep) -> Table:
    names = list(dict.fromkeys(name for each in sweep.outcomes for name in each.baselines))

    def cells(score: Score, row: SweepRow) -> list[Number]:
        seeds = any_result(row).seeds.values()
        return [score.number(pool([o.baseline(name, score.key) for o in seeds])) for name in names]

    note = (
        "Naive answers with the majority class or the mean IoU. The others are baseline_meta "
        "(by default, boosting) on mean entropy alone, and on U, the paper's metrics without cell "
        f"states. {sweep.caption}"
    )
    if not all(each.baseline_replicates for each in sweep.outcomes):
        note += " Baselines stored by vidoubt 0.3 or earlier get no ±: run their sweep again."
    return _by_score(sweep, "baselines", "Baselines", note, names, cells)


def _network(sweep: SegmentSweep) -> Table:
    def mean(score: Score, result: Result) -> Number:
        return score.number(Summary(result.over_seeds(score.key).value))

    shown = [s for s in _OF_THE_NETWORK if any(s.key in each.metrics for each in sweep.outcomes)]
    rows = [
        Row(sweep.labels(row), [mean(score, any_result(row)) for score in shown])
        for row in sweep.rows
    ]
    return Table(
        name="network",
        title="The network under test",
        note=f"Over all frames and seeds. Only segments with an interior count. {sweep.data_note}",
        label_heads=sweep.row_axes,
        number_heads=[score.title for score in shown],
        rows=rows,
    )


def _by_meta(
    sweep: SegmentSweep,
    name: str,
    title: str,
    note: str,
    cell: Callable[[MetaScore, Candidates], Number],
    scores: Sequence[MetaScore] = SCORES,
) -> Table:
    def cells(score: MetaScore, row: SweepRow) -> list[Number]:
        return [cell(score, row[meta]) if meta in row else Number() for meta in sweep.metas]

    return _by_score(sweep, name, title, note, sweep.metas, cells, scores)


def _by_score(
    sweep: SegmentSweep,
    name: str,
    title: str,
    note: str,
    heads: Sequence[str],
    cells: Callable[[MetaScore, SweepRow], list[Number]],
    scores: Sequence[MetaScore] = SCORES,
) -> Table:
    rows = [
        Row([score.title, *sweep.labels(row)], cells(score, row))
        for score in scores
        for row in sweep.rows
    ]
    labels = ["score", *sweep.row_axes]
    return Table(
        name=name, title=title, note=note, label_heads=labels, number_heads=heads, rows=rows
    )


Compare = Callable[[Estimate, Estimate], Estimate]


def _error_cut(new: Estimate, old: Estimate) -> Estimate:
    return new.combine(old, lambda after, before: ratio(after - before, 1 - before))


_DIFFERENCES: dict[Score, Compare] = dict.fromkeys(SCORES, Estimate.minus)
_OF_FEATURES: dict[Score, Compare] = {
    Score(AUROC.key, "1 - AUROC, % lower"): _error_cut,
    Score(AUROC.key, "AUROC, points higher"): Estimate.minus,
    Score(R2.key, "R², points higher"): Estimate.minus,
}


def change_tables(sweep: SegmentSweep) -> list[Table]:
    """Tabulate the paired comparisons. A table has no rows if the sweep lacks its key."""
    return [_features(sweep), _gains(sweep), _changes(sweep), _models(sweep)]


def _features(sweep: SegmentSweep) -> Table:
    """Compare the extended features with the paper's, in each setting that has both."""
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
    """Compare the chosen cell states and history with the fewest that were tried."""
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
    """Compare each row with the first. In a grid, each checkpoint has its own first row."""
    axes = [axis for axis in sweep.row_axes if axis != "features"]
    along = [axis for axis in axes if axis != "strength"] or axes
    if sweep.is_sampled:
        along = sweep.row_axes
    others = [axis for axis in sweep.row_axes if axis not in along]
    lines = group_by(sweep.rows, lambda row: any_result(row).label(others)).values()
    pairs = [(row, first) for first, *rest in lines for row in rest]
    bases = " or ".join(dict.fromkeys(any_result(base).label(along) for _, base in pairs))
    rows = _paired_rows(sweep, pairs, sweep.row_axes, _DIFFERENCES)
    return _table(sweep, "changes", f"Change from {bases}", rows)


def _models(sweep: SegmentSweep) -> Table:
    """Compare each meta model with the first."""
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


def _table(sweep: SegmentSweep, name: str, title: str, rows: Sequence[Row]) -> Table:
    if sweep.is_sampled:  # Two drawn settings need not have a meta model in common.
        rows = [row for row in rows if row.has_values]
    return Table(
        name=name,
        title=title,
        note=f"Changes are paired by seed and by what was held out. {sweep.caption}",
        label_heads=["score", *sweep.row_axes],
        number_heads=sweep.metas,
        rows=rows,
    ).corrected()
