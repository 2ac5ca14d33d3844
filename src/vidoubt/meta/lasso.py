"""L1 regression along a path of penalties, each fit starting from the one before.

Both losses are minimised on their Gram matrix, whose size does not depend on the number of rows.
A line here is the weights and then the intercept, which has no penalty.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from vidoubt.jit import kernel
from vidoubt.meta.inputs import Columns, blocks
from vidoubt.meta.model import Values

Path = Iterator[tuple[Values, float]]
"""Weights and intercept, for one penalty after another."""

_TOLERANCE = 0.1
"""How far any slope of the objective may be from zero, as a share of the penalty."""
_MOST_NEWTON_STEPS = 30
_MOST_HALVINGS = 20
_MOST_SWEEPS = 1000
_GRAM_ROWS = 1024


def squares_path(features: Columns, target: Values, penalties: Iterable[float]) -> Path:
    """Minimises half the mean squared error, plus the penalty times the weights' L1 norm."""
    line = np.append(np.zeros(len(features)), target.mean())
    gram = _gram(features, np.arange(len(features)), np.ones(len(target)))
    at_zero = _gradient(features, -target)
    for penalty in penalties:
        costs = np.append(np.full(len(features), penalty), 0)
        line = _descend(line, at_zero + gram @ line, gram, costs, _TOLERANCE * penalty)
        yield line[:-1], line[-1]


def logistic_path(features: Columns, target: Values, penalties: Iterable[float]) -> Path:
    """The same with the mean log loss, by Newton's method on the weights that can move."""
    line = np.append(np.zeros(len(features)), logit(target.mean()))
    for penalty in penalties:
        costs, tolerance = np.append(np.full(len(features), penalty), 0), _TOLERANCE * penalty
        for _ in range(_MOST_NEWTON_STEPS):
            logits = _apply(line, features)
            chance = expit(logits)
            gradient = _gradient(features, chance - target)
            if _steepest(line, gradient, costs) <= tolerance:
                break
            is_free = (line != 0) | (np.abs(gradient) >= costs)
            gram = _gram(features, np.flatnonzero(is_free[:-1]), chance * (1 - chance))
            step = -line
            step[is_free] += _descend(
                line[is_free], gradient[is_free], gram, costs[is_free], tolerance / 2
            )
            line = _backtrack(line, step, logits, _apply(step, features), target, costs)
        yield line[:-1], line[-1]


def _apply(line: Values, features: Columns) -> Values:
    return (line[:-1].astype(np.float32) @ features).astype(np.float64) + line[-1]


def _gradient(features: Columns, errors: Values) -> Values:
    return np.append(features @ errors.astype(np.float32), errors.sum()) / len(errors)


def _gram(features: Columns, chosen: NDArray[np.intp], curvature: Values) -> Values:
    """The loss's second derivatives in the chosen weights and the intercept."""
    roots = np.sqrt(curvature).astype(np.float32)
    gram = np.zeros((len(chosen) + 1, len(chosen) + 1))
    for rows in blocks(len(roots), _GRAM_ROWS):
        weighted = np.vstack([features[chosen, rows] * roots[rows], roots[rows]])
        gram += weighted @ weighted.T
    return gram / len(roots)


def _backtrack(
    line: Values, step: Values, logits: Values, change: Values, target: Values, costs: Values
) -> Values:
    """Halves the step, which adds `change` to the logits, until the objective falls."""

    def objective(share: float) -> float:
        moved = logits + share * change
        loss = np.mean(np.logaddexp(0, moved) - target * moved)
        return float(loss + costs @ np.abs(line + share * step))

    start, shares = objective(0), 0.5 ** np.arange(_MOST_HALVINGS)
    return line + step * next((share for share in shares if objective(share) < start), 0)


@kernel
def _descend(
    line: Values, gradient: Values, gram: Values, costs: Values, tolerance: float
) -> Values:
    """Coordinate descent on the quadratic around `line`, plus the penalty."""
    line, gradient = line.copy(), gradient.copy()
    for _ in range(_MOST_SWEEPS):
        for j in range(len(line)):
            pull = gram[j, j] * line[j] - gradient[j]
            excess = abs(pull) - costs[j]
            best = np.copysign(excess, pull) / gram[j, j] if excess > 0 else 0.0
            change, line[j] = best - line[j], best
            if change != 0:
                for k in range(len(line)):
                    gradient[k] += change * gram[j, k]
        if _steepest(line, gradient, costs) <= tolerance:
            break
    return line


@kernel
def _steepest(line: Values, gradient: Values, costs: Values) -> float:
    """The fastest that the objective falls along any one weight."""
    steepest = 0.0
    for j in range(len(line)):
        if line[j] != 0:
            steepest = max(steepest, abs(gradient[j] + np.copysign(costs[j], line[j])))
        else:
            steepest = max(steepest, abs(gradient[j]) - costs[j])
    return steepest
