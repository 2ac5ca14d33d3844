"""Opening a dataset and reading all of it."""

from collections.abc import Mapping
from itertools import chain

import files
import h5py
from harness import case
from inputs import CLASSES, drain, settings, softmax_clip

from vidoubt.data import CameraVideo
from vidoubt.studies.building import build

ONE_VIDEO = "data.videos={train:0,validation:0,held_out:1}"


def reading(overrides):
    """Made-up clips repeat, so label readers need `data.stills=false` to take them for video."""
    data = settings("data", overrides)

    def read_all():
        videos = build(data).videos
        for video in chain(*videos.values()) if isinstance(videos, Mapping) else videos:
            drain(map(video.read, video.numbers))
            if isinstance(video, CameraVideo):
                _ = video.targets

    return read_all


@case("Read label PNGs", 200, "frames of 256x512")
def label_pngs(frames):
    files.write_labels(frames)
    return reading(f"data=folder data.root=data data.classes={CLASSES} data.stills=false")


@case("Read softmax, npy", 50, "frames of 11x256x512")
def npy(frames):
    files.write_softmax(frames)
    files.write_labels(frames)
    return reading("data=npy data.root=data data.stills=false")


@case("Read softmax, MetaSeg", 50, "frames of 11x256x512")
def metaseg(frames):
    def save(path, frame):
        with h5py.File(path, "w") as file:
            file["probabilities"], file["ground_truths"] = frame[0].transpose(1, 2, 0), frame[1]

    files.write_frames([f"data/probs_{n}.hdf5" for n in range(frames)], softmax_clip(), save)
    return reading("data=metaseg data.root=data data.stills=false")


@case("Read CAMEL", 200, "JPEGs of 256x336")
def camel(frames):
    return reading(f"experiment=feedback {files.write_camel(frames)}")


@case("Read MOT", 50, "boxes a frame, in 300 frames")
def mot(objects):
    columns = "frame track x y w h one one one"
    files.write_sequence("data/a/img1", "data/a/gt/gt.txt", columns, 300, objects)
    return reading("experiment=feedback data=mot data.root=data data.height=null")


@case("Read a video file", 200, "frames of 256x336")
def video(frames):
    files.write_video("video.mp4", frames)
    return reading("experiment=feedback data=video data.root=video.mp4")


@case("Read action clips", 20, "clips of 10 JPEGs")
def act(clips):
    files.write_actions(clips, frames=10)
    return reading("experiment=action_feedback data=act data.root=data data.pickle=truth.pkl")


@case("Generate label scenes", 50, "frames of 96x192")
def scenes(frames):
    return reading(f"{ONE_VIDEO} data.frames={frames} data.seed={frames}")


@case("Generate paired scenes", 10, "frames of 256x336")
def paired_scenes(frames):
    return reading(f"experiment=feedback {ONE_VIDEO} data.frames={frames} data.seed={frames}")


@case("Generate action scenes", 24, "frames of 160x208")
def action_scenes(frames):
    return reading(
        f"experiment=action_feedback {ONE_VIDEO} data.frames={frames} data.seed={frames}"
    )
