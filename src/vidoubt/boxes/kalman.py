"""SORT's constant-velocity Kalman filter, for many boxes at once."""

import numpy as np
from numpy.typing import NDArray

from vidoubt.boxes.geometry import Boxes

# The state is centre x, centre y, area and aspect ratio, then the velocities of the first three.
_STEP = np.eye(7) + np.eye(7, k=4)
_INITIAL_COVARIANCE = np.diag([10, 10, 10, 10, 1e4, 1e4, 1e4])
_PROCESS_NOISE = np.diag([1, 1, 1, 1, 0.01, 0.01, 1e-4])
_MEASUREMENT_NOISE = np.diag([1.0, 1, 10, 10])
_AREA, _AREA_VELOCITY = 2, 6


class BoxFilters:
    """Every box that is given must have an area."""

    def __init__(self) -> None:
        self._mean, self._covariance = np.empty((0, 7)), np.empty((0, 7, 7))

    @property
    def boxes(self) -> Boxes:
        centre, area, aspect = self._mean[:, :2], self._mean[:, 2], self._mean[:, 3]
        width = np.sqrt(area * aspect)
        half = np.stack([width, area / width], axis=1) / 2
        return np.hstack([centre - half, centre + half])

    def predict(self) -> None:
        would_vanish = self._mean[:, _AREA] + self._mean[:, _AREA_VELOCITY] <= 0
        self._mean[would_vanish, _AREA_VELOCITY] = 0
        self._mean = self._mean @ _STEP.T
        self._covariance = _STEP @ self._covariance @ _STEP.T + _PROCESS_NOISE

    def correct(self, rows: NDArray[np.intp], seen: Boxes) -> None:
        measured = self._covariance[rows, :4]
        gain = np.linalg.solve(measured[..., :4] + _MEASUREMENT_NOISE, measured).mT
        surprise = _measure(seen) - self._mean[rows, :4]
        self._mean[rows] += (gain @ surprise[..., None])[..., 0]
        self._covariance[rows] -= gain @ measured

    def replace(self, keep: NDArray[np.bool_], new: Boxes) -> None:
        """Keep some filters, and start one at rest after them for each new box."""
        at_rest = np.hstack([_measure(new), np.zeros((len(new), 3))])
        unsure = np.broadcast_to(_INITIAL_COVARIANCE, (len(new), 7, 7))
        self._mean = np.concatenate([self._mean[keep], at_rest])
        self._covariance = np.concatenate([self._covariance[keep], unsure])


def _measure(boxes: Boxes) -> NDArray[np.float64]:
    width, height = (boxes[:, 2:] - boxes[:, :2]).T
    return np.column_stack([(boxes[:, :2] + boxes[:, 2:]) / 2, width * height, width / height])
