"""Stage: run the closed loop over the held-out clips, and link what the host sees into tubes."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from vidoubt.arrays import RGBImage
from vidoubt.boxes.detections import Observation
from vidoubt.boxes.linking import TubeLinker
from vidoubt.boxes.merging import NMS
from vidoubt.boxes.pooling import FramePooler
from vidoubt.camera.host import ActionHost
from vidoubt.camera.loop import Step
from vidoubt.data.footage.records import CameraFrame, CameraVideo
from vidoubt.data.footage.stored_flow import with_stored_flow
from vidoubt.models.action_detector import ActionDetector
from vidoubt.models.action_observer import ActionObserver, Meter
from vidoubt.store.formats import TableWriter, write_record, write_table
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.feedback.playing import Camera

_STILLS = 5


def close_action_loop(
    folder: Path,
    *,
    data: DataSource,
    rgb: Path | None = None,
    flow: Path | None = None,
    flow_folder: Path | None,
    observer: dict[str, Any],
    suppression: dict[str, Any],
    tubelet_iou: float,
    tubes: dict[str, Any],
    **settings: Any,
) -> None:
    """`rgb` and `flow` are the streams' checkpoints."""
    videos = with_stored_flow(data.open(), flow_folder, ["held_out"]).videos["held_out"]
    detectors = [ActionDetector.load(path) for path in (rgb, flow) if path]
    limits = NMS(**suppression)
    observe = ActionObserver(*detectors, suppression=limits, **observer)
    meter = Meter(observe, observer.get("trials", 1))
    camera = Camera(classes=len(detectors[0].classes), **settings)
    film = camera.film
    shown = {(video.name, n) for video in videos[: film["videos"]] for n in _spread(video, film)}
    stills: list[tuple[str, int, bytes]] = []
    linked = TableWriter(folder / "tubes.parquet")

    def loop(
        video: CameraVideo, numbers: Sequence[int], shots: Iterable[CameraFrame]
    ) -> Iterator[Step[Observation]]:
        observe.restart()
        flows = video.flows(numbers)
        pooler = FramePooler(
            frames=observe.frames,
            score_floor=limits.score_floor,
            tubelet_iou=tubelet_iou,
            most=limits.most,
            box_iou=limits.nms_iou,
        )
        host = ActionHost(pooler, TubeLinker(frames=observe.frames, **tubes))
        steps = camera.steer(shots, lambda picture: meter(picture, next(flows)), video.fps)
        for number, step in zip(numbers, host.receive(steps), strict=True):
            if (video.name, number) in shown:
                stills.append((video.name, number, _jpeg(step.capture.picture)))
            yield step
        found = host.tubes()
        frames = np.asarray(numbers, np.int64)[found.pop("time")]
        linked.append(found.assign(video=video.name, frame=frames).astype({"video": "string"}))

    with linked:
        camera.play(folder, videos, loop)
    write_table(folder / "stills.parquet", pd.DataFrame(stills, columns=["video", "frame", "jpeg"]))
    write_record(folder / "costs.json", meter.costs())


def _spread(video: CameraVideo, film: dict[str, int]) -> list[int]:
    filmed = video.numbers[: film["frames"]]
    return [filmed[at] for at in np.linspace(0, len(filmed) - 1, _STILLS).astype(int).tolist()]


def _jpeg(picture: RGBImage) -> bytes:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=90)
    return file.getvalue()
