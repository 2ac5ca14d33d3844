"""Adam as PyTorch defines it, with weight decay added to the gradient."""

from collections.abc import Sequence

import numpy as np

from vidoubt.jit import kernel
from vidoubt.meta.layers import Floats

_MEAN_KEPT, _SQUARE_KEPT, _EPSILON = 0.9, 0.999, 1e-8
# Unused weights decay towards subnormal numbers, on which many processors are very slow.
_NEGLIGIBLE = 1e-15


class Adam:
    """Changes `weights`, which must be contiguous, in place."""

    def __init__(self, weights: Sequence[Floats], learning_rate: float, decay: float) -> None:
        self._states = [(each.ravel(), *np.zeros((2, each.size), np.float32)) for each in weights]
        self._learning_rate, self._decay, self._steps = learning_rate, np.float32(decay), 0

    def step(self, gradients: Sequence[Floats]) -> None:
        self._steps += 1
        correction = (1 - _SQUARE_KEPT**self._steps) ** 0.5
        rate = np.float32(self._learning_rate * correction / (1 - _MEAN_KEPT**self._steps))
        epsilon = np.float32(_EPSILON * correction)
        for (weights, means, squares), gradient in zip(self._states, gradients, strict=True):
            _update(weights, means, squares, gradient.ravel(), rate, epsilon, self._decay)


@kernel
def _update(
    weights: Floats,
    means: Floats,
    squares: Floats,
    gradient: Floats,
    rate: np.float32,
    epsilon: np.float32,
    decay: np.float32,
) -> None:
    for at in range(len(weights)):
        slope = gradient[at] + decay * weights[at]
        mean = _flushed(means[at] + np.float32(1 - _MEAN_KEPT) * (slope - means[at]))
        square = squares[at] + np.float32(1 - _SQUARE_KEPT) * (slope * slope - squares[at])
        means[at], squares[at] = mean, max(square, np.float32(_NEGLIGIBLE**2))
        weights[at] = _flushed(weights[at] - rate * mean / (np.sqrt(square) + epsilon))


@kernel
def _flushed(value: np.float32) -> np.float32:
    return np.float32(0) if abs(value) < np.float32(_NEGLIGIBLE) else value
