import av
import numpy as np
import pytest
import torch
from detectors import detections, lively, picture

from vidoubt.boxes import Sort
from vidoubt.boxes.detections import Observation
from vidoubt.camera.film import CONFIDENT, REGION, Film, draw
from vidoubt.camera.host import track_by_class
from vidoubt.camera.loop import run_loop
from vidoubt.camera.policies import Policy
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import Sensor
from vidoubt.models.observer import Observer

BOTH = ["rgb", "thermal"]


def find_white(sent):
    rows, columns = np.nonzero(sent[..., 0] == 255)
    boxes = [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]] if len(rows) else []
    return Observation(detections(boxes), detections(boxes))


def warm_walker(frames):
    """Seen only in thermal, and three pixels further right in each frame."""
    for time in range(frames):
        shot = {name: np.zeros((40, 120, 3), np.uint8) for name in BOTH}
        shot["thermal"][10:30, 3 * time : 3 * time + 30] = 255
        yield shot


def steps(shots, observer=find_white, policy="confidence", **sensor):
    return run_loop(
        shots,
        sensor=Sensor(modalities=BOTH, **sensor),
        observer=observer,
        policy=Policy(name=policy, classes=3),
        predictor=RegionPredictor(),
    )


@pytest.mark.parametrize("change_from", [0, 1, 4])
def test_no_capture_is_steered_by_its_own_frame_or_a_later_one(change_from):
    observer = Observer(lively(), trials=4)

    def captures(other_future):
        torch.manual_seed(0)
        seeds = [time + 50 * (other_future and time >= change_from) for time in range(7)]
        shots = [{"rgb": picture(seed), "thermal": picture(seed + 99)} for seed in seeds]
        return [step.capture for step in steps(shots, observer, "hybrid", spatial=2, temporal=2)]

    one, other = captures(False), captures(True)
    for time in range(change_from + 1):
        np.testing.assert_array_equal(one[time].regions.boxes, other[time].regions.boxes)
        np.testing.assert_array_equal(one[time].modalities, other[time].modalities)
        assert one[time].bits == other[time].bits
        assert np.array_equal(one[time].picture, other[time].picture) == (time < change_from)
    assert not np.array_equal(one[-1].regions.boxes, other[-1].regions.boxes)


def test_an_object_seen_only_in_thermal_keeps_a_thermal_region():
    with_feedback = list(steps(warm_walker(20)))
    assert [len(step.sight.plain) for step in with_feedback] == [0] + [1] * 19
    assert with_feedback[-2].sight.plain.boxes.tolist() == [[54, 10, 84, 30]]
    assert with_feedback[-2].capture.regions.modalities.tolist() == [1]
    assert [len(step.sight.plain) for step in steps(warm_walker(4), policy="floor")] == [0, 1, 0, 1]


def test_a_region_moves_ahead_outlives_one_miss_and_then_ends():
    predictor, nothing = RegionPredictor(margin=0), (np.empty((0, 4)), np.empty(0, int))
    for x in range(0, 25, 5):
        regions = predictor.update(np.array([[x, 0.0, x + 20, 20]]), np.array([1]))
    assert regions.boxes[0] == pytest.approx([25, 0, 45, 20], abs=0.1)
    assert predictor.update(*nothing).boxes[0] == pytest.approx([30, 0, 50, 20], abs=0.1)
    assert len(predictor.update(*nothing).boxes) == 0


def test_the_host_never_passes_a_track_to_another_class():
    sort, box = Sort(), np.array([[0.0, 5, 20, 25]])
    first, second = (track_by_class(sort, box, np.array([label])) for label in (0, 3))
    assert first.ids[0] != second.ids[0]
    assert (first.labels[0], second.labels[0]) == (0, 3)
    assert second.boxes == pytest.approx(box)


def test_the_film_shows_regions_boxes_and_their_extents(tmp_path):
    *_, step = steps(warm_walker(5))
    sure = draw(step, 0.3, "")
    step.sight.sampled.variance[:] = 1
    unsure = draw(step, 0.3, "")
    assert {REGION, CONFIDENT} <= set(map(tuple, sure.reshape(-1, 3).tolist()))
    zoom, reach = 672 / 120, 2 * np.sqrt(1.25)
    band = np.flatnonzero((sure != unsure).any(axis=(0, 2))) / zoom
    assert [band[0], band[-1]] == pytest.approx([12 - reach, 42 + reach], abs=0.3)

    film = Film(tmp_path / "sent.mp4", 29.97)
    for each in (sure, unsure, sure):
        film.add(each)
    film.close()
    with av.open(tmp_path / "sent.mp4") as video:
        assert [(f.height, f.width) for f in video.decode(video=0)] == [sure.shape[:2]] * 3
