"""Cross-validation: fit a meta model on every split, for both tasks, and gather its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed

from vidoubt.errors import InputError
from vidoubt.meta.calibration import Calibration
from vidoubt.meta.history import Windows
from vidoubt.meta.model import MetaModel, Predictor, Rows, Task, Values, one_thread, predict_clipped
from vidoubt.meta.splits import Split, Splits
from vidoubt.progress import progress

FeatureGroups = Mapping[str, Sequence[int]]
"""Positions on the feature axis that are shuffled together to measure their importance."""


@dataclass(frozen=True)
class Evaluation:
    """A meta model's results on all splits."""

    predictions: pd.DataFrame
    """A line for each split and test row: `split`, `row`, `unit` if the splits have units, `iou`,
    a column for each task, and the calibrated `p_calibrated`, `iou_low` and `iou_high`."""
    validation_predictions: pd.DataFrame
    """The same for each split's validation rows, so a row may come several times, or never.
    A split's lines never depend on the labels of its test rows."""
    validation_losses: dict[str, list[float]]
    """By task, then split."""
    importance: dict[str, dict[str, float]]
    """By task, then feature group: the mean rise in test loss when the group is shuffled."""


class _Fit(NamedTuple):
    """One task's results on one split."""

    validation: Values
    test: Values
    validation_loss: float
    importance: dict[str, float]


def evaluate(
    model: MetaModel,
    windows: Windows,
    iou: Values,
    splits: Splits,
    *,
    groups: FeatureGroups,
    seed: int,
    workers: int,
) -> Evaluation:
    """Fit and calibrate a meta model on each split, and predict its validation and test rows.

    Args:
        model: The meta model.
        windows: Features, of shape (rows, lags, features).
        iou: Each row's true IoU, of shape (rows,).
        splits: Which rows train, validate and test.
        groups: The feature groups whose permutation importance is wanted.
        seed: Of the first split. Each later one adds 1.
        workers: Processes, or -1 for one a core. Each fit has one thread, so the results do not
            depend on this.

    >>> from vidoubt.meta.model import Naive
    >>> from vidoubt.meta.splits import VideoSplit
    >>> time = np.arange(90)
    >>> splits = VideoSplit(count=3, gap=0, validation=0.5)(time // 30, time)
    >>> windows, iou = np.zeros((90, 1, 4)), time % 3 / 2
    >>> result = evaluate(Naive(), windows, iou, splits, groups={}, seed=0, workers=1)
    >>> len(result.predictions), float(result.validation_predictions["predicted_iou"].mean())
    (90, 0.5)
    """
    _check_outcomes(iou, splits)
    # Workers map one file of it, in this same order.
    windows = np.ascontiguousarray(windows, np.float32)
    work = [
        delayed(_fit)(model, task, windows, iou, split, groups, seed + index)
        for task in Task
        for index, split in enumerate(splits.each)
    ]
    processes = min(cpu_count() if workers == -1 else workers, len(work))
    # Inside another joblib worker the default is threads, which would share their thread limits
    # and a user's random state.
    finished = Parallel(processes, backend="loky", return_as="generator")(work)
    results = list(progress(finished, "Fitting meta models", len(work)))
    count = len(splits.each)
    fits = {task: results[index * count :][:count] for index, task in enumerate(Task)}

    def table(part: str) -> pd.DataFrame:
        each = [getattr(split, part) for split in splits.each]
        rows = np.concatenate(each)
        columns = {
            "split": np.repeat(np.arange(count), list(map(len, each))),
            "row": rows,
            **({} if splits.units is None else {"unit": splits.units[rows]}),
            "iou": iou[rows],
        }
        for task in Task:
            columns[task.value] = np.concatenate([getattr(fit, part) for fit in fits[task]])
        return pd.DataFrame(columns)

    with one_thread():
        return Evaluation(
            _calibrate_test(table("test"), splits),
            _calibrate_validation(table("validation")),
            {task.value: [fit.validation_loss for fit in fits[task]] for task in Task},
            {
                task.value: pd.DataFrame([fit.importance for fit in fits[task]]).mean().to_dict()
                for task in Task
            },
        )


def calibrate(predictions: pd.DataFrame) -> Calibration:
    """Fit a calibration to a table of predictions, such as `Evaluation.predictions`."""
    return Calibration.fit(*(predictions[name].to_numpy() for name in ("iou", *Task)))


def _check_outcomes(iou: Values, splits: Splits) -> None:
    for number, split in enumerate(splits.each, start=1):
        # Pooled test parts are scored together, so one of them may lack an outcome.
        parts = {"training": split.train} | ({"test": split.test} if splits.units is None else {})
        for name, rows in parts.items():
            if (zeros := np.count_nonzero(iou[rows] == 0)) in (0, len(rows)):
                raise InputError(
                    f"split {number} has one class of outcome: all {len(rows)} of its {name} "
                    f"segments have IoU {'= 0' if zeros else '> 0'}. Give more or harder frames, "
                    "or choose another split."
                )


def _fit(
    model: MetaModel,
    task: Task,
    windows: Windows,
    iou: Values,
    split: Split,
    groups: FeatureGroups,
    seed: int,
) -> _Fit:
    train, validation, test = (Rows(windows[rows], task.target(iou[rows])) for rows in split)
    with one_thread():
        predictor = model.fit(task, train, validation, seed)
        validated = predict_clipped(predictor, validation.windows)
        tested = predict_clipped(predictor, test.windows)
        test_loss = task.loss(test.target, tested)
        shuffled = _shuffled_losses(predictor, task, test, groups, seed)
    importance = {name: loss - test_loss for name, loss in shuffled.items()}
    return _Fit(validated, tested, task.loss(validation.target, validated), importance)


def _shuffled_losses(
    predictor: Predictor, task: Task, rows: Rows, groups: FeatureGroups, seed: int
) -> dict[str, float]:
    """The loss with each group of features in turn shuffled among the rows."""
    order = np.random.default_rng(seed).permutation(len(rows.target))
    losses = {}
    for name, positions in groups.items():
        original = rows.windows[..., positions]
        rows.windows[..., positions] = original[order]
        losses[name] = task.loss(rows.target, predict_clipped(predictor, rows.windows))
        rows.windows[..., positions] = original
    return losses


def _calibrate_test(predictions: pd.DataFrame, splits: Splits) -> pd.DataFrame:
    """Calibrate each split on the other splits' test predictions, for rows that it does not test.

    Its validation rows will not do: they may border on its training frames, and so are too easy.
    """
    parts = []
    for index, split in enumerate(splits.each):
        # Leaving the gap out too keeps the test rows' near copies away.
        is_apart = np.isin(predictions["row"], np.concatenate([split.train, split.validation]))
        parts.append(_calibrated(predictions[predictions["split"] == index], predictions[is_apart]))
    return pd.concat(parts)


def _calibrate_validation(predictions: pd.DataFrame) -> pd.DataFrame:
    """Calibrate each half of a split's validation rows on the other half.

    Other splits' predictions will not do: their models trained on this split's test rows.
    """
    parts = []
    for _, own in predictions.groupby("split"):
        first, second = own.iloc[: len(own) // 2], own.iloc[len(own) // 2 :]
        parts += [_calibrated(first, second), _calibrated(second, first)]
    return pd.concat(parts)


def _calibrated(predictions: pd.DataFrame, held_out: pd.DataFrame) -> pd.DataFrame:
    """Add the calibrated columns to `predictions`, by a calibration fitted to `held_out`."""
    calibration = calibrate(held_out)
    low, high = calibration.interval(predictions[Task.REGRESS].to_numpy())
    probability = calibration.probability(predictions[Task.CLASSIFY].to_numpy())
    return predictions.assign(p_calibrated=probability, iou_low=low, iou_high=high)
