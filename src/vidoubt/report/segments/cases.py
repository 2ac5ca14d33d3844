"""The frames that a report shows."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from vidoubt.arrays import Heatmap, Labels
from vidoubt.store.maps import MapReader

_WORST = 4


class Case(NamedTuple):
    """The two IoU maps are NaN where a segment was not scored."""

    caption: str
    prediction: Labels
    truth: Labels
    true_iou: Heatmap
    predicted_iou: Heatmap


def pick_cases(predictions: pd.DataFrame, maps_path: Path) -> list[Case]:
    """The frames where the predicted IoU is furthest off, then the median one and the best."""
    segments = predictions.groupby(["time", "segment"])[["iou", "predicted_iou"]].mean()
    errors = (segments["iou"] - segments["predicted_iou"]).abs().groupby("time").mean()
    errors = errors.sort_values(ascending=False, kind="stable")
    places = predictions.drop_duplicates("time").set_index("time")
    count = len(errors)
    cases = []
    with MapReader(maps_path) as maps:
        for rank in sorted({*range(min(_WORST, count)), count // 2, count - 1}):
            time = errors.index[rank]
            ids = maps.read(time, "ids")
            # The extra row is NaN, and serves the pixels whose id is -1.
            by_id = segments.loc[time].reindex(range(ids.max() + 2)).astype(np.float16)
            caption = (
                f"{places['video'][time]}, frame {places['frame'][time]}: predicted IoU is off by "
                f"{errors[time]:.3f} on average (rank {rank + 1} of {count})"
            )
            labels = (maps.read(time, name) for name in ("prediction", "truth"))
            cases.append(Case(caption, *labels, *(by_id[name].to_numpy()[ids] for name in by_id)))
    return cases
