"""From a detector's boxes to tracks, tubes and the sensor's regions."""

import numpy as np
from files import picture_clip
from harness import case
from inputs import detected, drain, to_and_fro, true_boxes

from vidoubt.arrays import XYXY
from vidoubt.boxes import Sort
from vidoubt.boxes.linking import TubeLinker
from vidoubt.boxes.merging import NMS, DetectionSamples, merge_by_anchor, merge_by_cluster
from vidoubt.boxes.pooling import FramePooler
from vidoubt.boxes.tubelets import Proposals
from vidoubt.camera.sensor import Regions, Sensor


def box_video(frames, objects):
    return detected(true_boxes(frames, objects))[XYXY].to_numpy().reshape(frames, objects, 4)


def samples(count, anchors):
    rng = np.random.default_rng(0)
    boxes = box_video(1, anchors) + rng.normal(0, 0.3, (count, anchors, 4))
    return DetectionSamples(
        np.float32(rng.dirichlet([5, 1, 1], (count, anchors))), np.float32(boxes)
    )


def windows(frames, actors=10, classes=10):
    boxes, rng = box_video(frames + 5, actors), np.random.default_rng(0)
    return [
        Proposals(boxes[at : at + 6].swapaxes(0, 1), rng.dirichlet(np.ones(classes), actors))
        for at in range(frames)
    ]


@case("`Sort`", 1000, "frames of 10 boxes")
def sort_frames(frames):
    video = box_video(frames, 10)
    return lambda: drain(map(Sort().update, video))


@case("`Sort`", 30, "boxes a frame, in 300 frames")
def sort_boxes(objects):
    video = box_video(300, objects)
    return lambda: drain(map(Sort().update, video))


@case("Merge samples by anchor", 500, "candidates of 40 samples, in 50 frames")
def by_anchor(anchors):
    video = [samples(40, anchors)] * 50
    return lambda: drain(merge_by_anchor(each, NMS()) for each in video)


@case("Merge samples by cluster", 40, "samples of 200 candidates, in 5 frames")
def by_cluster(count):
    video = [samples(count, 200)] * 5
    return lambda: drain(merge_by_cluster(each, NMS(), 0.9) for each in video)


@case("`FramePooler`", 300, "windows of 10 tubelets and 10 classes")
def pooling(frames):
    video = windows(frames)
    return lambda: drain(map(FramePooler().update, video))


@case("`TubeLinker`", 300, "windows of 10 tubelets and 10 classes")
def linking(frames):
    video, linker = windows(frames), TubeLinker()
    return lambda: (drain(map(linker.update, video)), linker.finish())


@case("`Sensor`", 20, "regions, in 300 frames of 256x336")
def sensor(objects):
    capture = Sensor(modalities=["rgb", "thermal"], spatial=2, temporal=3).capture
    corners = box_video(1, objects)[0, :, :2] % 200
    regions = Regions(np.hstack([corners, corners + 30]), np.arange(objects) % 2)
    video = to_and_fro(picture_clip(), 300)
    return lambda: drain(capture({"rgb": each, "thermal": each}, regions) for each in video)
