"""`Monitor`: measure, track and rate segments a frame at a time, with a saved meta model."""

import os
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.arrays import RGBImage, to_numpy
from vidoubt.errors import InputError
from vidoubt.meta.fitted import FittedModel
from vidoubt.meta.history import Table, Windows, stack_windows
from vidoubt.meta.model import Values
from vidoubt.report.colours import paint_iou
from vidoubt.segments import Hindsight, Segments, SegmentTracker, measure, pool
from vidoubt.segments.features import Features, FeatureSpec, OwnFeatures
from vidoubt.segments.table import Columns

_OPACITY = 0.6


@dataclass(frozen=True, eq=False)
class Verdict:
    """The predicted quality of one frame's segments.

    Attributes:
        segments: The N segments that have an interior.
        track_ids: (N,) ids, which are never reused.
        p_false_positive: (N,) calibrated probabilities that the IoU is 0.
        predicted_iou: (N,) expected adjusted IoUs.
        iou_low: (N,) lower ends of 90% prediction intervals for the IoU.
        iou_high: (N,) upper ends.

    Example:
        >>> segments = Segments(np.zeros((2, 3), int), {"label": np.array([0])})
        >>> verdict = Verdict(segments, np.array([0]), *np.array([[0.9], [0.0], [0.0], [0.2]]))
        >>> verdict.overlay()[0, 0].tolist()  # red
        [165, 0, 38]
    """

    segments: Segments
    track_ids: NDArray[np.int64]
    p_false_positive: Values
    predicted_iou: Values
    iou_low: Values
    iou_high: Values

    def overlay(self, picture: ArrayLike | None = None) -> RGBImage:
        """Draw the segments, coloured from red (IoU 0) to blue (1), as (H, W, 3) uint8.

        Args:
            picture: An (H, W, 3) uint8 RGB image to blend them over.
        """
        ids = self.segments.ids
        # The extra colour is grey, and serves the pixels whose id is -1.
        painted = paint_iou(np.append(self.predicted_iou, np.nan)).take(ids, axis=0)
        is_outline = np.zeros(ids.shape, bool)
        is_outline[:, 1:] = ids[:, 1:] != ids[:, :-1]
        is_outline[1:] |= ids[1:] != ids[:-1]
        painted.reshape(-1, 3)[np.flatnonzero(is_outline)] //= 2
        if picture is None:
            return painted
        below = np.ascontiguousarray(to_numpy(picture))
        if below.shape != painted.shape or below.dtype != np.uint8:
            raise InputError(
                f"picture must be uint8 of shape {painted.shape}; "
                f"got {below.dtype} of shape {below.shape}"
            )
        return cv2.addWeighted(painted, _OPACITY, below, 1 - _OPACITY, 0).astype(np.uint8)


class Monitor:
    """Predicts the quality of a network's segments, frame by frame, without labels.

    It gives the answers that the study's stages give for the same frames. It can be pickled in
    the middle of a video, if `features` can.

    Args:
        path: The `meta_model.npz` that a segment-quality job left in its folder.
        features: The user's own features, built as for that job, if it had any. The file names
            them, but never runs code by itself.

    Example:
        >>> monitor = Monitor("fitted/meta_model.npz")  # doctest: +SKIP
        >>> verdict = monitor.update(network(image).softmax(dim=1))  # doctest: +SKIP
        >>> doubtful = verdict.track_ids[verdict.p_false_positive > 0.5]  # doctest: +SKIP
    """

    def __init__(self, path: str | os.PathLike[str], *, features: Features | None = None) -> None:
        self._model = FittedModel.load(path)
        try:
            self.spec = spec = FeatureSpec(**self._model.about)
        except TypeError as error:
            raise InputError(f"{path} is a meta model, but not one for segments.") from error
        if spec.own_columns and features is None:
            raise InputError(
                f"{path} was fitted with the features {spec.own_config}. A stored file never "
                "runs code, so pass them again: Monitor(path, features=...), or vidoubt review "
                "--features."
            )
        if features is not None and not spec.own_columns:
            raise InputError(f"{path} was fitted without features of your own. Leave them out.")
        self._own = None if features is None else OwnFeatures(features, spec.own_columns)
        self._tracker = SegmentTracker(**spec.tracker)
        self._hindsight = Hindsight(spec.horizon or 1)
        self._earlier: deque[tuple[NDArray[np.integer], Table]] = deque(maxlen=spec.history)
        self.reset()

    def reset(self) -> None:
        """Forget all frames, at the end of a video or a gap in it. Track ids are not reused."""
        self._tracker.reset()
        self._hindsight.reset()
        if self._own:
            self._own.reset()
        no_tracks = np.empty(0, np.int64), np.empty((0, len(self._model.features)), np.float32)
        self._earlier.extend([no_tracks] * self.spec.history)

    def update(
        self, probs: Any, *, heatmaps: Mapping[str, Any] | None = None, seen: Any = None
    ) -> Verdict:
        """Take the next frame, and rate its segments. Arrays may be tensors on any device.

        Args:
            probs: The softmax, as (C, H, W) or (1, C, H, W), at a size that the model has seen.
            heatmaps: (H, W) maps by name, if the model was fitted with any.
            seen: The (T, H, W) label frames that a forecast was made from, if the model was fitted
                on forecasts with the extended features.
        """
        segments = self._measure(to_numpy(probs), heatmaps or {}, seen)
        if not self.spec.tracker["track_all"]:
            segments = segments.select(segments.columns["S_in"] > 0)
        track_ids = self._tracker.update(segments)
        has_interior = segments.columns["S_in"] > 0
        quality = self._model.predict(self._windows(segments.columns, track_ids)[has_interior])
        rated = segments if has_interior.all() else segments.select(has_interior)
        return Verdict(rated, track_ids[has_interior], *quality)

    def _measure(self, probs: NDArray, heatmaps: Mapping[str, Any], seen: Any) -> Segments:
        spec = self.spec
        probs = probs[0] if probs.ndim == 4 and len(probs) == 1 else probs
        if probs.shape not in spec.shapes:
            raise InputError(
                f"probs has shape {probs.shape}, but the meta model was fitted on (classes, rows, "
                f"columns) = {' or '.join(map(str, spec.shapes))}, and its features are in pixels"
            )
        if missing := [name for name in spec.heatmaps if name not in heatmaps]:
            raise InputError(f"this meta model needs the heatmaps {', '.join(missing)}")
        if spec.horizon and seen is None:
            raise InputError("this meta model needs `seen`, the frames given to the forecaster")
        if self._own:
            # A user's features may read any column, as they could when the model was fitted.
            segments = measure(probs, heatmaps=heatmaps, extended=True)
            segments = self._own.update(segments, probs, heatmaps, seen)
        else:
            used = {name: heatmaps[name] for name in spec.heatmaps}
            segments = measure(probs, heatmaps=used, extended=spec.extended)
        return self._hindsight.update(segments, seen) if spec.horizon else segments

    def _windows(self, columns: Columns, track_ids: NDArray[np.int64]) -> Windows:
        """Join each segment's features to its track's in earlier frames, and store this frame."""
        lags = [(table, _places(track_ids, tracks)) for tracks, table in self._earlier]
        if self.spec.history:
            tracks, pooled = pool(columns, track_ids, means=self.spec.own_columns)
            self._earlier.appendleft((tracks, self._table(pooled)))
        return stack_windows(self._table(columns), lags)

    def _table(self, columns: Columns) -> Table:
        return np.array([columns[name] for name in self._model.features], np.float32).T


def _places(wanted: NDArray[np.integer], rising: NDArray[np.integer]) -> NDArray[np.intp]:
    """Find each wanted id in the sorted ids `rising`; -1 if it is absent."""
    places = np.searchsorted(rising, wanted)
    return np.where(np.append(rising, -1)[places] == wanted, places, -1)
