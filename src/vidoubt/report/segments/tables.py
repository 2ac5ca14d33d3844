"""The tables of a sweep."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from vidoubt.report.segments.sweep import (
    CALIBRATION_SCORES,
    SCORES,
    Candidates,
    MetaScore,
    Result,
    SegmentSweep,
    SweepRow,
    any_result,
)
from vidoubt.report.tables import Number, Row, Score, Table, TableName
from vidoubt.scores.calibration import COVERAGE
from vidoubt.scores.inference import Summary, pool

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

    note = sweep.provenance
    if sweep.choice_axes:
        note += (
            f" Each split chooses {' and '.join(sweep.choice_axes)} on its validation rows; the "
            "superscript is the commonest choice."
        )
    return _by_meta(sweep, "table", "Meta models", note, cell)


def side_tables(sweep: SegmentSweep) -> list[Table]:
    trust = [_calibration(sweep)] if sweep.is_calibrated else []
    return [*trust, _baselines(sweep), _network(sweep)]


def _chosen_number(score: Score, candidates: Candidates) -> Number:
    return score.number(candidates.chosen.summary(score.key))


def _calibration(sweep: SegmentSweep) -> Table:
    note = (
        "ECE is the mean gap between the probability of IoU = 0 and its frequency. AURC is the "
        "share with IoU = 0 among the safest segments, averaged over how many are kept. The "
        f"intervals aim to hold {COVERAGE:.0%} of true IoUs. {sweep.provenance}"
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
        "Naive answers with the majority class or the mean IoU. The others are boosting on mean "
        f"entropy alone, and on U, the paper's metrics without cell states. {sweep.provenance}"
    )
    if not all(each.baseline_replicates for each in sweep.outcomes):
        note += " Baselines stored by vidoubt 0.3 or earlier get no ±: run their sweep again."
    return _by_score(sweep, "baselines", "Baselines", note, names, cells)


def _network(sweep: SegmentSweep) -> Table:
    def mean(score: Score, result: Result) -> Number:
        values = [each.metrics.get(score.key) for each in result.seeds.values()]
        return score.number(Summary(fmean(math.nan if each is None else each for each in values)))

    shown = [s for s in _OF_THE_NETWORK if any(s.key in each.metrics for each in sweep.outcomes)]
    rows = [
        Row(sweep.labels(row), [mean(score, any_result(row)) for score in shown])
        for row in sweep.rows
    ]
    return Table(
        name="network",
        title="The network under test",
        note=f"Over all frames and seeds. Segments count if they have an interior. {sweep.source}",
        label_heads=sweep.row_axes,
        number_heads=[score.title for score in shown],
        rows=rows,
    )


def _by_meta(
    sweep: SegmentSweep,
    name: TableName,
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
    name: TableName,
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
