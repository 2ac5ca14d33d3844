"""Small videos whose every frame shows its own number, and the presets that read them."""

from importlib.resources import files
from itertools import chain

import av
import numpy as np
import yaml
from PIL import Image

from vidoubt.studies.building import build

STEP = 8


def settings_of(preset):
    return yaml.safe_load((files("vidoubt.conf") / "data" / f"{preset}.yaml").read_text())


def read(preset, root, **settings):
    dataset = build(settings_of(preset) | {"root": str(root)} | settings, "data")
    # Files are opened on first use, which in a launch is the stage that prepares them.
    for video in chain(*dataset.videos.values()):
        _ = video.targets, video.read(video.numbers[0])
    return dataset


def only_video(root, preset="video", **settings):
    (video,) = read(preset, root, **settings).videos["held_out"]
    return video


def names(dataset):
    return {split: [video.name for video in videos] for split, videos in dataset.videos.items()}


def shown(picture):
    return round(picture.mean() / STEP)


def write_video(path, count=6, size=(32, 48), *, pictures=None, codec="libx264", options=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    pictures = pictures or [np.full(size, STEP * (at + 1), np.uint8) for at in range(count)]
    is_deep = pictures[0].dtype == np.uint16
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, rate=25)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape
        stream.codec_context.pix_fmt = "gray16le" if is_deep else "yuv420p"
        for picture in pictures:
            frame = av.VideoFrame.from_ndarray(picture, format="gray16le" if is_deep else "gray")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_frames(folder, numbers=range(1, 7), size=(32, 48), name="{:06d}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        Image.fromarray(np.full(size, STEP * number % 256, np.uint8)).save(
            folder / name.format(number)
        )
    return folder


def write_rows(path, *rows, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
    return path
