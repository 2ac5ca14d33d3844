from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from detectors import detections, lively_act, texture
from samples import save_png

from vidoubt.boxes.linking import TubeLinker
from vidoubt.boxes.pooling import FramePooler
from vidoubt.boxes.tubelets import ActionObservation, Proposals
from vidoubt.camera.host import ActionHost
from vidoubt.camera.loop import Step, run_loop
from vidoubt.camera.policies import Policy
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import Sensor
from vidoubt.data.archive import open_camera_archive, write_camera_archive
from vidoubt.data.footage.flow import flow_image
from vidoubt.data.footage.records import TARGET_COLUMNS, CameraSet, CameraVideo
from vidoubt.data.footage.stored_flow import with_stored_flow
from vidoubt.data.windows import WholeWindows, WindowCrops, Windows
from vidoubt.models.action_observer import ActionObserver
from vidoubt.models.multibox import IGNORED, PADDING
from vidoubt.studies.action_feedback.prepare import thinned


def box_at(time):
    return [20 + 3 * time, 20, 50 + 3 * time, 44]


def walker(numbers=range(12), acting=range(12)):
    """A red box on blue, three pixels further right in each frame."""

    def read(number):
        picture = np.full((64, 112, 3), (0, 0, 255), np.uint8)
        x1, y1, x2, y2 = box_at(number)
        picture[y1:y2, x1:x2] = (255, 0, 0)
        return {"rgb": picture}

    rows = [(number, 1, 1, *box_at(number), False) for number in acting]
    truth = pd.DataFrame(rows, columns=list(TARGET_COLUMNS)).astype(TARGET_COLUMNS)
    return CameraVideo("walker", numbers, read, fps=30, read_targets=truth.copy)


def crops(video, stream="rgb", key_frames=4):
    windows = Windows([video], frames=4, stream=stream)
    settings = {"count": 40, "size": (64, 96), "zoom": [0.8, 1.2], "seed": [0]}
    samples = WindowCrops(windows, key_frames=key_frames, **settings)
    return [samples[index] for index in range(len(samples))]


def loop(shots, observer):
    return run_loop(
        shots,
        sensor=Sensor(modalities=["rgb"], spatial=2, temporal=3),
        observer=observer,
        policy=Policy(name="confidence", classes=3, th_conf=0.02),
        predictor=RegionPredictor(margin=0),
    )


def test_windows_span_no_gap_and_ignore_an_action_that_starts_in_them():
    video = walker([0, 1, 2, 3, 4, 5, 6, 9, 10], acting=range(4, 12))
    whole = WholeWindows(Windows([video], frames=3, stream="rgb"), count=99)
    samples = [whole[index] for index in range(len(whole))]
    assert [each.labels[0] for each in samples] == [PADDING, PADDING, IGNORED, IGNORED, 1, 1]
    assert samples[4].boxes[0].tolist() == [*box_at(4), *box_at(5), *box_at(6)]
    assert samples[5].boxes[0].tolist() == [*box_at(9), *box_at(9), *box_at(10)]
    np.testing.assert_array_equal(samples[4].image, [video.read(n)["rgb"] for n in (4, 5, 6)])


def test_each_box_of_a_cropped_tubelet_lies_on_its_own_frames_actor():
    errors = []
    for sample in crops(walker()):
        for frame, box in zip(sample.image, sample.boxes[0].reshape(4, 4), strict=True):
            rows, columns = np.nonzero(frame[..., 0] > frame[..., 2].astype(int) + 30)
            if sample.labels[0] == 1:
                seen = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
                errors.append(np.abs(box - seen).max())
    # The others are frames that the sensor held.
    assert np.mean(np.less(errors, 2)) > 0.75
    assert max(errors) > 3
    assert crops(walker(), key_frames=2)[0].image.shape == (2, 64, 96, 3)


def test_stored_flow_is_archived_and_then_mirrored_and_zoomed_with_the_crop(tmp_path):
    # Downwards too, which the actor never moves: so it shows which samples used stored flow.
    flow = flow_image(np.full((64, 112, 2), (3, 5), np.float32))
    write_camera_archive(
        tmp_path / "a.h5", {"train": [replace(walker(), read_flow=lambda _: flow)]}
    )
    with open_camera_archive(tmp_path / "a.h5") as videos:
        samples = crops(videos["train"][0], "flow")
    pairs = [
        ((each.image[-1, 32, 48, -3:-1] - 128.0) / 16, np.diff(each.boxes[0, ::2]))
        for each in samples
    ]
    stored = [(motion[0], edges) for motion, edges in pairs if motion[1] > 3.5]
    assert 10 < len(stored) < 30
    assert {np.sign(rightwards) for rightwards, _ in stored} == {-1, 1}
    for rightwards, edges in stored:
        # From one frame's left edge to the next one's, unless the crop cuts it off.
        steps = edges[:-1:2] + edges[1::2]
        assert np.abs(steps - rightwards).min() < 0.1 or not steps.any()


def test_a_window_ends_with_the_stored_flow_that_led_to_its_last_frame(tmp_path):
    for number in [1, 2, 3, 6, 7]:  # None leads out of a run. All are at twice the frames' size.
        motion = flow_image(np.full((128, 224, 2), (number, 0), np.float32))
        save_png(tmp_path / f"walker/{number:05}.png", motion)
    splits = {"train": [walker([1, 2, 3, 4, 6, 7, 8])], "validation": [], "held_out": []}
    footage = CameraSet(classes=list("abc"), modalities=["rgb"], videos=splits)
    write_camera_archive(tmp_path / "a.h5", with_stored_flow(footage, tmp_path, ["train"]).videos)
    with open_camera_archive(tmp_path / "a.h5") as videos:
        whole = WholeWindows(Windows(videos["train"], frames=3, stream="flow"), count=9)
        latest = [(whole[at].image[-1, 9, 9, ::3] - 128) / 8 for at in range(len(whole))]
    assert np.array(latest).tolist() == [[0, 0, 0, 1, 2], [0, 0, 1, 2, 3], [0, 0, 0, 6, 7]]


def test_thinning_keeps_whole_stretches_from_all_over_the_videos():
    videos = [walker(range(length)) for length in range(20, 200, 3)]
    assert [list(v.numbers) for v in thinned(videos, 10**6)] == [list(v.numbers) for v in videos]
    runs = [run for video in thinned(videos, 2200) for run in video.runs()]
    assert sum(map(len, runs)) == pytest.approx(2200, rel=0.2)
    assert min(map(len, runs)) >= 20
    assert 0.2 < np.mean([run[0] > 0 for run in runs]) < 0.9


def test_each_control_follows_its_own_detections():
    left, right = [0, 0, 20, 20], [40, 0, 60, 20]
    shots = [{"rgb": texture(seed=time)} for time in range(4)]
    sight = ActionObservation(None, detections([left]), detections([right]))
    first, held, _, fresh = (step.capture for step in loop(shots, lambda _: sight))
    assert held.bits == 10 * 10 * 24
    np.testing.assert_array_equal(held.picture[:, :40], first.picture[:, :40])
    np.testing.assert_array_equal(held.picture[1:20:2, 41:60:2], shots[1]["rgb"][:20:2, 40:60:2])
    assert fresh.bits == (64 * 96 / 4 + 20 * 20 * 3 / 4) * 24
    np.testing.assert_array_equal(fresh.picture[:20, :20], shots[3]["rgb"][:20, :20])


def test_no_capture_is_steered_by_its_own_frame_or_a_later_one():
    observer = ActionObserver(lively_act(), lively_act(stream="flow"), dropout="apart", trials=3)

    def regions(other_future):
        torch.manual_seed(0)
        observer.restart()
        shots = (
            {"rgb": texture(seed=time + 9 * (other_future and time >= 3))} for time in range(5)
        )
        return [(s.capture.bits, s.capture.regions.boxes.tolist()) for s in loop(shots, observer)]

    one, other = regions(False), regions(True)
    assert one[:4] == other[:4]
    assert one[4] != other[4]


@pytest.mark.parametrize("length", [1, 2, 3, 4, 9])
def test_the_host_gives_every_frame_its_own_box_however_short_the_video(length):
    def step(end):
        tubelet = [box_at(max(time, 0)) for time in range(end - 2, end + 1)]
        return Step(end, ActionObservation(Proposals([tubelet], [[0.9]]), detections([])), None)

    host = ActionHost(FramePooler(frames=3), TubeLinker(frames=3, min_frames=1))
    received = list(host.receive(map(step, range(length))))
    assert [each.capture for each in received] == list(range(length))
    assert [each.sight.plain.boxes.tolist() for each in received] == [
        [box_at(time)] for time in range(length)
    ]
    tubes = host.tubes()[["time", "x1"]].to_numpy().tolist()
    assert tubes == [[time, box_at(time)[0]] for time in range(length)]
