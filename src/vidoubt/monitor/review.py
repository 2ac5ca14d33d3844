"""`vidoubt review`: run a `Monitor` over a folder of softmax files, and rank its frames."""

import heapq
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from vidoubt.arrays import UNLABELLED, RGBImage
from vidoubt.data.records import Video
from vidoubt.data.softmax import Unlabelled, read_unlabelled
from vidoubt.errors import InputError
from vidoubt.meta.fitted import Quality
from vidoubt.monitor.stream import Monitor, Verdict
from vidoubt.progress import progress
from vidoubt.report.colours import palette
from vidoubt.report.tables import write_csv
from vidoubt.segments.features import Features
from vidoubt.segments.names import CENTER
from vidoubt.store.formats import TableWriter

_RANKED_BY = "expected_false_segments"


class _Frame(NamedTuple):
    place: dict[str, Any]
    path: Path
    verdict: Verdict


def review(
    model: Path, root: Path, out: Path, pictures: int, features: Features | None = None
) -> pd.DataFrame:
    """Rate every segment under `root`, and write tables and images of the worst frames.

    Args:
        model: A job's `meta_model.npz`.
        root: A folder of softmax files. Labels are not read.
        out: A new or empty folder.
        pictures: How many frames to draw.
        features: The user's own features, if the model was fitted with any.

    Returns:
        A row for each frame, by falling number of expected false segments.
    """
    monitor = Monitor(model, features=features)
    if monitor.spec.heatmaps or monitor.spec.horizon:
        raise InputError(
            f"{model} was fitted on forecasts or with heatmaps, and needs more than softmax files "
            "hold. Fit one on this network's own output, with data=npy or data=metaseg."
        )
    videos = read_unlabelled(root, monitor.spec.shapes)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} is already in use. Name a new or empty folder.")
    out.mkdir(parents=True, exist_ok=True)

    rows = []
    worst: list[tuple[float, int, Verdict]] = []
    count = sum(len(video.numbers) for video in videos)
    partial = out / "segments.partial"
    try:
        with TableWriter(partial) as table:
            for time, frame in enumerate(progress(_rate(monitor, videos), "Reviewing", count)):
                table.append(_segment_rows(frame))
                rows.append(_summary(frame))
                heapq.heappush(worst, (rows[-1][_RANKED_BY], -time, frame.verdict))
                if len(worst) > pictures:
                    heapq.heappop(worst)
        partial.rename(out / "segments.parquet")
    finally:
        partial.unlink(missing_ok=True)

    ranked = pd.DataFrame(rows).sort_values(_RANKED_BY, ascending=False, kind="stable")
    ranked.insert(0, "rank", range(1, count + 1))
    write_csv(ranked.round(4), out / "frames.csv")
    for rank, (*_, verdict) in enumerate(sorted(worst, reverse=True), start=1):
        image = _side_by_side(verdict, monitor.spec.classes)
        Image.fromarray(image).save(out / f"rank_{rank:0{len(str(pictures))}}.png")
    return ranked


def _rate(monitor: Monitor, videos: Sequence[Video[Unlabelled]]) -> Iterator[_Frame]:
    for video in videos:
        for numbers in video.runs():
            monitor.reset()
            for number in numbers:
                probs, path = video.read(number)
                try:
                    verdict = monitor.update(probs)
                except InputError as error:
                    raise InputError(f"{path}: {error}") from error
                yield _Frame({"video": video.name, "frame": number}, path, verdict)


def _segment_rows(frame: _Frame) -> pd.DataFrame:
    verdict, count = frame.verdict, len(frame.verdict.segments)
    return pd.DataFrame(
        {
            "video": pd.array([frame.place["video"]] * count, "string"),
            "frame": np.full(count, frame.place["frame"]),
            "segment": np.arange(count),
            "track": verdict.track_ids,
            **{name: verdict.segments.columns[name] for name in ("label", "S", *CENTER)},
            **{name: getattr(verdict, name) for name in Quality._fields},
        }
    )


def _summary(frame: _Frame) -> dict[str, Any]:
    verdict = frame.verdict
    iou, size = verdict.predicted_iou, verdict.segments.columns["S"]
    return {
        **frame.place,
        _RANKED_BY: float(verdict.p_false_positive.sum()),
        "segments": len(iou),
        "iou_by_area": float(np.average(iou, weights=size)) if len(iou) else np.nan,
        "file": str(frame.path),
    }


def _side_by_side(verdict: Verdict, classes: Sequence[str]) -> RGBImage:
    labels = np.append(verdict.segments.columns["label"], UNLABELLED)[verdict.segments.ids]
    return np.hstack([palette(classes)[labels], verdict.overlay()])
