"""Run the closed loop with ACT, and link what the host sees into tubes."""

import io
from collections.abc import Iterator, Mapping, Sequence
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
from vidoubt.data.footage.records import CameraVideo
from vidoubt.data.footage.stored_flow import with_stored_flow
from vidoubt.store.formats import TableWriter, write_record, write_table
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.feedback.rollout import Camera, Films, record
from vidoubt.studies.own_networks import Code, load_network

_STILLS = 5


def close_action_loop(
    folder: Path,
    *,
    data: DataSource,
    split: str,
    checkpoints: Sequence[Path],
    code: Code,
    flow_folder: Path | None,
    sampling: Mapping[str, Any],
    nms: NMS,
    tubelet_iou: float,
    tubes: Mapping[str, Any],
    camera: Camera,
    films: Films,
) -> None:
    """Stage: run the closed loop over a split, with the fused streams of `checkpoints`.

    `sampling` has the keywords of `ActionObserver`, and `tubes` those of `TubeLinker`.
    """
    from vidoubt.models.action_detector import ActionDetector
    from vidoubt.models.action_observer import ActionObserver, Meter

    videos = with_stored_flow(data.open(), flow_folder, [split]).videos[split]
    detectors = [load_network(ActionDetector, path, code) for path in checkpoints]
    observe = ActionObserver(*detectors, suppression=nms, **sampling)
    meter = Meter(observe, sampling.get("trials", 1))
    shown = {(video.name, n) for video in videos[: films.videos] for n in _stills(video, films)}
    stills: list[tuple[str, int, bytes]] = []
    linked = TableWriter(folder / "tubes.parquet")

    def loop(video: CameraVideo, numbers: Sequence[int]) -> Iterator[Step[Observation]]:
        observe.restart()
        flows = video.flows(numbers)
        pooler = FramePooler(
            frames=observe.frames,
            score_floor=nms.score_floor,
            tubelet_iou=tubelet_iou,
            most=nms.most,
            box_iou=nms.nms_iou,
        )
        host = ActionHost(pooler, TubeLinker(frames=observe.frames, **tubes))
        steps = camera.steer(
            camera.frames(video, numbers),
            lambda image: meter(image, next(flows)),
            classes=len(detectors[0].classes),
            fps=video.fps,
        )
        for number, step in zip(numbers, host.receive(steps), strict=True):
            if (video.name, number) in shown:
                stills.append((video.name, number, _jpeg(step.capture.picture)))
            yield step
        found = host.tubes()
        frames = np.asarray(numbers, np.int64)[found.pop("time")]
        linked.append(found.assign(video=video.name, frame=frames).astype({"video": "string"}))

    with linked:
        record(folder, loop, videos, camera, films)
    write_table(folder / "stills.parquet", pd.DataFrame(stills, columns=["video", "frame", "jpeg"]))
    write_record(folder / "costs.json", meter.costs())


def _stills(video: CameraVideo, films: Films) -> list[int]:
    """Choose the frames that the report shows, evenly over the film."""
    filmed = video.numbers[: films.frames]
    return [filmed[at] for at in np.linspace(0, len(filmed) - 1, _STILLS).astype(int).tolist()]


def _jpeg(image: RGBImage) -> bytes:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=90)
    return file.getvalue()
