"""The study's stages, a frame at a time."""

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
from vidoubt.segments import Hindsight, Segments, SegmentTracker, measure, pool
from vidoubt.segments.features import FeatureSpec
from vidoubt.segments.table import Columns
from vidoubt.studies.segment_quality.figures import paint_iou

_OPACITY = 0.6


@dataclass(frozen=True, eq=False)
class Verdict:
    """The arrays have a value for each row of `segments`, which are those with an interior."""

    segments: Segments
    track_ids: NDArray[np.int64]
    p_false_positive: Values
    predicted_iou: Values
    iou_low: Values
    iou_high: Values
    """The true IoU lies between `iou_low` and this nine times in ten."""

    def overlay(self, picture: ArrayLike | None = None) -> RGBImage:
        """The segments outlined, from red (IoU 0) to blue (1), over an RGB picture if given."""
        ids = self.segments.ids
        # The extra colour is grey, and serves the pixels whose id is -1.
        painted = paint_iou(np.append(self.predicted_iou, np.nan)).take(ids, axis=0)
        is_outline = np.zeros(ids.shape, bool)
        is_outline[:, 1:] = ids[:, 1:] != ids[:, :-1]
        is_outline[1:] |= ids[1:] != ids[:-1]
        painted.reshape(-1, 3)[np.flatnonzero(is_outline)] //= 2
        if picture is None:
            return painted
        below = to_numpy(picture)
        if below.shape != painted.shape or below.dtype != np.uint8:
            raise InputError(
                f"picture must be uint8 of shape {painted.shape}; "
                f"got {below.dtype} of shape {below.shape}"
            )
        return cv2.addWeighted(painted, _OPACITY, below, 1 - _OPACITY, 0).astype(np.uint8)


class Monitor:
    """Judges one unbroken run of frames with the meta model that a job left at `path`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._model = FittedModel.load(path)
        if self._model.about.keys() != set(FeatureSpec._fields):
            raise InputError(f"{path} is a meta model, but not one for segments.")
        self.recipe = recipe = FeatureSpec(**self._model.about)
        self._tracker = SegmentTracker(**recipe.tracker)
        self._hindsight = Hindsight(recipe.horizon or 1)
        self._earlier: deque[tuple[NDArray[np.integer], Table]] = deque(maxlen=recipe.history)
        self.reset()

    def reset(self) -> None:
        """Forget all frames, at the end of a video or a gap in it. Track ids are not reused."""
        self._tracker.reset()
        self._hindsight.reset()
        no_tracks = np.empty(0, np.int64), np.empty((0, len(self._model.features)), np.float32)
        self._earlier.extend([no_tracks] * self.recipe.history)

    def update(
        self, probs: Any, *, heatmaps: Mapping[str, Any] | None = None, seen: Any = None
    ) -> Verdict:
        """Take the next frame's softmax, as (classes, rows, columns) or a batch of one.

        A model that was fitted on forecasts may also need their `heatmaps`, and the label frames
        that the forecaster has `seen`.
        """
        segments = self._measure(to_numpy(probs), heatmaps or {}, seen)
        if not self.recipe.tracker["track_all"]:
            segments = segments.select(segments.columns["S_in"] > 0)
        track_ids = self._tracker.update(segments)
        is_judged = segments.columns["S_in"] > 0
        quality = self._model.predict(self._windows(segments.columns, track_ids)[is_judged])
        judged = segments if is_judged.all() else segments.select(is_judged)
        return Verdict(judged, track_ids[is_judged], *quality)

    def _measure(self, probs: NDArray, heatmaps: Mapping[str, Any], seen: Any) -> Segments:
        recipe = self.recipe
        probs = probs[0] if probs.ndim == 4 and len(probs) == 1 else probs
        if probs.shape not in recipe.shapes:
            raise InputError(
                f"probs has shape {probs.shape}, but the meta model was fitted on (classes, rows, "
                f"columns) = {' or '.join(map(str, recipe.shapes))}, and its features are in pixels"
            )
        if missing := [name for name in recipe.heatmaps if name not in heatmaps]:
            raise InputError(f"this meta model needs the heatmaps {', '.join(missing)}")
        if recipe.horizon and seen is None:
            raise InputError("this meta model needs `seen`, the frames given to the forecaster")
        used = {name: to_numpy(heatmaps[name]) for name in recipe.heatmaps}
        segments = measure(probs, heatmaps=used, extended=recipe.extended)
        return self._hindsight.update(segments, to_numpy(seen)) if recipe.horizon else segments

    def _windows(self, columns: Columns, track_ids: NDArray[np.int64]) -> Windows:
        lags = [(table, _places(track_ids, tracks)) for tracks, table in self._earlier]
        if self.recipe.history:
            tracks, pooled = pool(columns, track_ids)
            self._earlier.appendleft((tracks, self._table(pooled)))
        return stack_windows(self._table(columns), lags)

    def _table(self, columns: Columns) -> Table:
        return np.array([columns[name] for name in self._model.features], np.float32).T


def _places(wanted: NDArray[np.integer], rising: NDArray[np.integer]) -> NDArray[np.intp]:
    """Where each wanted id is, or -1."""
    places = np.searchsorted(rising, wanted)
    return np.where(np.append(rising, -1)[places] == wanted, places, -1)
