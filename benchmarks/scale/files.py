"""Data sets in the readers' layouts. Frames repeat as hard links, so they take little disk."""

import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np
from inputs import made_up_rows, settings, softmax_clip, to_and_fro, true_boxes
from PIL import Image

from vidoubt.data.footage.generated import generate_footage
from vidoubt.meta.fitted import FittedModel
from vidoubt.meta.model import Rows
from vidoubt.segments.features import FeatureSpec
from vidoubt.studies.building import build

SHOT_SIZE = (256, 336)


def write_frames(
    names: Sequence[str], clip: Sequence[Any], save: Callable[[Path, Any], None]
) -> None:
    paths = [Path(name) for name in names]
    for index, (path, source) in enumerate(
        zip(paths, to_and_fro(range(len(clip)), len(paths)), strict=True)
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        if index == source:
            save(path, clip[index])
        else:
            path.hardlink_to(paths[source])


def save_picture(path: Path, pixels: np.ndarray) -> None:
    Image.fromarray(pixels).save(path)


def write_labels(frames: int) -> None:
    clip = [truth for _, truth in softmax_clip()]
    write_frames([f"data/{n}.png" for n in range(frames)], clip, save_picture)


def write_softmax(frames: int) -> None:
    clip = [probs for probs, _ in softmax_clip()]
    write_frames([f"data/{n}.npy" for n in range(frames)], clip, np.save)


def picture_clip(size: tuple[int, int] = SHOT_SIZE) -> list[np.ndarray]:
    splits = {"train": 0, "validation": 0, "held_out": 1}
    (video,) = generate_footage(seed=0, videos=splits, frames=5, size=size).videos["held_out"]
    return [video.read(number)["rgb"] for number in video.numbers]


def write_sequence(pictures: str, labels: str, columns: str, frames: int, objects: int) -> None:
    """A folder of JPEGs, and a label file with those `columns`."""
    names = [f"{pictures}/{n + 1:06}.jpg" for n in range(frames)]
    write_frames(names, picture_clip(), save_picture)
    rows = true_boxes(frames, objects).eval("frame = time + 1")
    rows = rows.assign(x=rows["x1"] % 300, y=rows["y1"] % 200, w=20, h=40, one=1)
    Path(labels).parent.mkdir(exist_ok=True)
    rows[columns.split()].to_csv(labels, header=False, index=False, float_format="%.1f")


def write_camel(frames: int) -> str:
    """Returns the overrides that read it."""
    write_sequence("data/Seq1/IR", "data/Seq1/Seq1-IR.txt", "frame track one x y w h", frames, 10)
    return "data=camel data.root=data data.sequences=null"


def write_video(path: str, frames: int) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "ultrafast"})
        stream.height, stream.width = SHOT_SIZE
        for picture in to_and_fro(picture_clip(), frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())


def write_actions(clips: int, frames: int) -> None:
    names = [f"walk/{n}" for n in range(clips)]
    pictures = [f"data/Frames/{name}/{n + 1:05}.jpg" for name in names for n in range(frames)]
    write_frames(pictures, picture_clip(), save_picture)
    tube = np.array([[n + 1, 10, 20, 59, 139] for n in range(frames)], np.float32)
    truth = {
        "labels": ["walk"],
        "train_videos": [names[::2]],
        "test_videos": [names[1::2]],
        "nframes": dict.fromkeys(names, frames),
        "resolution": dict.fromkeys(names, SHOT_SIZE),
        "gttubes": {name: {0: [tube]} for name in names},
    }
    Path("data/truth.pkl").write_bytes(pickle.dumps(truth))


def write_meta_model(history: int) -> str:
    """Its trees are as many and deep as a real fit's. What they learnt does not affect the time."""
    classes, *size = softmax_clip()[0][0].shape
    tracker = settings("tracker")
    recipe = FeatureSpec(list(map(str, range(classes))), [size], [], True, None, history, tracker)
    names = [name for _, group in recipe.feature_groups for name in group]
    rows = Rows(*made_up_rows(300, len(names) + bool(history), history + 1))
    trees = build(settings("meta", "meta.iterations=300 meta.border_count=8 meta.rsm=0.05"))
    model = FittedModel.fit(trees, rows, rows, features=names, seed=0, about=recipe._asdict())
    model.save("model.npz")
    return "model.npz"
