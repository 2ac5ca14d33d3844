"""The tables of a sweep."""

import math
from collections.abc import Callable, Sequence

from vidoubt.report.job import Metrics
from vidoubt.report.segments.comparison import feature_tables
from vidoubt.report.segments.sweep import (
    CALIBRATION_SCORES,
    SCORES,
    Candidates,
    Score,
    SegmentSweep,
    any_result,
)
from vidoubt.report.tables import Number, Row, Table
from vidoubt.scores.calibration import COVERAGE


def sweep_tables(sweep: SegmentSweep) -> list[Table]:
    gains = [_gains(sweep)] if sweep.choice_axes else []
    trust = [_calibration(sweep)] if sweep.is_calibrated else []
    changes = [*feature_tables(sweep), *gains]
    tables = [_meta_models(sweep), *changes, *trust, _baselines(sweep), _network(sweep)]
    return [table for table in tables if table.number_heads]


def _meta_models(sweep: SegmentSweep) -> Table:
    def cell(score: Score, candidates: Candidates) -> Number:
        estimate = candidates.scores[score.key]
        chosen = ",".join(candidates.favourite(score.task).settings[a] for a in sweep.choice_axes)
        return _number(score, estimate.value, estimate.deviation)._replace(chosen=chosen)

    note = sweep.provenance
    if sweep.choice_axes:
        note += (
            f" Each split chooses {' and '.join(sweep.choice_axes)} on its validation rows; the "
            "superscript is the commonest choice."
        )
    return _by_meta(sweep, "table", "Meta models", note, cell)


def _gains(sweep: SegmentSweep) -> Table:
    def cell(score: Score, candidates: Candidates) -> Number:
        gain = candidates.gains[score.key]
        is_clear = abs(gain.value) > 2 * gain.deviation
        return _number(score, gain.value, gain.deviation)._replace(is_bold=is_clear)

    smallest = next(iter(sweep.rows[0].values())).smallest.label(sweep.choice_axes)
    note = (
        f"The meta models' scores minus those at {smallest}, paired on the same test rows. Bold "
        f"is more than two deviations from zero. Lower is better for σ. {sweep.provenance}"
    )
    return _by_meta(sweep, "gains", f"Change from {smallest}", note, cell)


def _calibration(sweep: SegmentSweep) -> Table:
    def cell(score: Score, candidates: Candidates) -> Number:
        estimate = candidates.scores[score.key]
        return _number(score, estimate.value, estimate.deviation)

    note = (
        "ECE is the mean gap between the probability of IoU = 0 and its frequency. AURC is the "
        "share with IoU = 0 among the safest segments, averaged over how many are kept. The "
        f"intervals aim to hold {COVERAGE:.0%} of true IoUs. {sweep.provenance}"
    )
    return _by_meta(
        sweep, "calibration", "Probabilities and intervals", note, cell, CALIBRATION_SCORES
    )


def _baselines(sweep: SegmentSweep) -> Table:
    names = list(dict.fromkeys(name for each in sweep.results for name in each.outcome.baselines))

    def cells(score: Score, row: dict[str, Candidates]) -> list[Number]:
        baselines = any_result(row).outcome.baselines
        return [stored_number(score, baselines.get(name, {})) for name in names]

    note = (
        "Naive answers with the majority class or the mean IoU. The others are boosting on mean "
        f"entropy alone, and on U, the paper's metrics without cell states. {sweep.provenance}"
    )
    return _by_score(sweep, "baselines", "Baselines", note, names, cells)


def _network(sweep: SegmentSweep) -> Table:
    columns = {
        "mIoU %": ("miou", 100, 2),
        "copy-last mIoU %": ("miou_copy_last", 100, 2),
        "segments": ("segments", 1, 0),
        "with IoU = 0": ("false_positives", 1, 0),
    }
    results = [any_result(row) for row in sweep.rows]
    shown = {
        head: column
        for head, column in columns.items()
        if any(column[0] in result.outcome.metrics for result in results)
    }
    rows = [
        Row(
            [result.settings[axis] for axis in sweep.row_axes],
            [
                Number(_get(result.outcome.metrics, key) * scale, decimals=decimals)
                for key, scale, decimals in shown.values()
            ],
        )
        for result in results
    ]
    return Table(
        name="network",
        title="The network under test",
        note=f"Over all measured frames; segments count if they have an interior. {sweep.source}",
        label_heads=sweep.row_axes,
        number_heads=list(shown),
        rows=rows,
    )


def _by_meta(
    sweep: SegmentSweep,
    name: str,
    title: str,
    note: str,
    cell: Callable[[Score, Candidates], Number],
    scores: Sequence[Score] = SCORES,
) -> Table:
    def cells(score: Score, row: dict[str, Candidates]) -> list[Number]:
        return [cell(score, row[meta]) if meta in row else Number() for meta in sweep.metas]

    return _by_score(sweep, name, title, note, sweep.metas, cells, scores)


def _by_score(
    sweep: SegmentSweep,
    name: str,
    title: str,
    note: str,
    heads: Sequence[str],
    cells: Callable[[Score, dict[str, Candidates]], list[Number]],
    scores: Sequence[Score] = SCORES,
) -> Table:
    rows = [
        Row(
            [score.title, *(any_result(row).settings[a] for a in sweep.row_axes)], cells(score, row)
        )
        for score in scores
        for row in sweep.rows
    ]
    labels = ["score", *sweep.row_axes]
    return Table(
        name=name, title=title, note=note, label_heads=labels, number_heads=heads, rows=rows
    )


def stored_number(score: Score, metrics: Metrics) -> Number:
    return _number(score, _get(metrics, score.key), _get(metrics, f"{score.key}_std"))


def _number(score: Score, value: float, deviation: float) -> Number:
    return Number(value * score.scale, deviation * score.scale, score.decimals)


def _get(metrics: Metrics, key: str) -> float:
    value = metrics.get(key)
    return math.nan if value is None else value
