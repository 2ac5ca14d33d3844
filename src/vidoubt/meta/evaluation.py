"""Fit a meta model on every split, for both tasks, and gather its test predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from vidoubt.errors import InputError
from vidoubt.meta.calibration import Calibration
from vidoubt.meta.history import Windows
from vidoubt.meta.model import MetaModel, Rows, Task, Values
from vidoubt.meta.splits import Split, Splits
from vidoubt.progress import progress

FeatureGroups = Mapping[str, Sequence[int]]
"""Positions on the feature axis that are shuffled together to measure their importance."""


@dataclass(frozen=True)
class Evaluation:
    predictions: pd.DataFrame
    """A line for each split and test row: `split`, `row`, `iou`, a column for each task, and the
    calibrated `p_calibrated`, `iou_low` and `iou_high`."""
    validation_losses: dict[str, list[float]]
    """By task, then split."""
    importance: dict[str, dict[str, float]]
    """By task, then feature group: the mean rise in test loss when the group is shuffled."""


class _Fit(NamedTuple):
    prediction: Values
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
    """Each fit has one thread, so the results do not depend on the number of `workers`.

    With -1 there is one for each core that joblib counts.
    """
    _check_outcomes(iou, splits)
    windows = np.ascontiguousarray(windows)  # Workers map one file of it, in this same order.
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

    tested = np.concatenate([split.test for split in splits.each])
    columns = {
        "split": np.repeat(np.arange(count), [len(split.test) for split in splits.each]),
        "row": tested,
        **({} if splits.units is None else {"unit": splits.units[tested]}),
        "iou": iou[tested],
        **{task.value: np.concatenate([fit.prediction for fit in fits[task]]) for task in Task},
    }
    return Evaluation(
        _calibrated(pd.DataFrame(columns), splits),
        {task.value: [fit.validation_loss for fit in fits[task]] for task in Task},
        {
            task.value: pd.DataFrame([fit.importance for fit in fits[task]]).mean().to_dict()
            for task in Task
        },
    )


def calibrate(predictions: pd.DataFrame) -> Calibration:
    return Calibration.fit(*(predictions[name].to_numpy() for name in ("iou", *Task)))


def _calibrated(predictions: pd.DataFrame, splits: Splits) -> pd.DataFrame:
    """Calibrates each split on the answers that the others gave for rows that it does not test.

    Its validation rows will not do: they border on its training frames, and so are too easy.
    """
    parts = []
    for index, split in enumerate(splits.each):
        # Leaving the gap out too keeps the test rows' near copies away.
        is_apart = np.isin(predictions["row"], np.concatenate([split.train, split.validation]))
        calibration = calibrate(predictions[is_apart])
        own = predictions[predictions["split"] == index]
        low, high = calibration.interval(own[Task.REGRESS].to_numpy())
        chance = calibration.probability(own[Task.CLASSIFY].to_numpy())
        parts.append(own.assign(p_calibrated=chance, iou_low=low, iou_high=high))
    return pd.concat(parts)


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
    order = np.random.default_rng(seed).permutation(len(test.target))
    with threadpool_limits(1):
        predict = model.fit(task, train, validation, seed)
        prediction = predict(test.windows).clip(0, 1).astype(np.float32)
        test_loss = task.loss(test.target, prediction)
        importance = {}
        for name, positions in groups.items():
            original = test.windows[..., positions]
            test.windows[..., positions] = original[order]
            importance[name] = task.loss(test.target, predict(test.windows)) - test_loss
            test.windows[..., positions] = original
        validation_loss = task.loss(validation.target, predict(validation.windows))
    return _Fit(prediction, validation_loss, importance)
