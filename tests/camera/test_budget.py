import numpy as np
import pandas as pd
import pytest
from detectors import detections
from hypothesis import given, settings
from hypothesis import strategies as st

from vidoubt.boxes.detections import Observation
from vidoubt.camera.budget import Budget, worst_error
from vidoubt.camera.loop import run_loop
from vidoubt.camera.policies import Policy
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import Sensor
from vidoubt.errors import InputError

SIZE, FPS = (61, 83), 30
FULL = SIZE[0] * SIZE[1] * 24 * FPS / 1e6


def steps(frames, mbps, modalities=("rgb",), **sensor):
    found = iter(frames)
    return list(
        run_loop(
            [dict.fromkeys(modalities, np.zeros((*SIZE, 3), np.uint8))] * len(frames),
            sensor=Sensor(modalities=modalities, **sensor),
            observer=lambda _: Observation(None, next(found)),
            policy=Policy(name="confidence", classes=2).worth,
            predictor=RegionPredictor(),
            budget=Budget(mbps, fps=FPS),
        )
    )


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([(2, 1), (1, 3), (2, 3)]), st.floats(0.35, 0.95))
def test_the_bandwidth_holds_while_the_scene_empties_and_fills(seed, controls, share):
    rng, frames = np.random.default_rng(seed), []
    for count in rng.permutation([0, 2, 40, 0, 40]):
        near, sizes = rng.uniform(0, 50, (count, 2)), rng.uniform(3, 40, (count, 2))
        for _ in range(30):
            near += rng.normal(0, 1, near.shape)
            frames.append(detections(np.hstack([near, near + sizes]), rng.random(count)))
    spatial, temporal = controls
    bits = [s.capture.bits for s in steps(frames, share * FULL, spatial=spatial, temporal=temporal)]
    rates = np.convolve(bits, np.ones(2 * FPS), "valid") / 2e6
    assert np.abs(rates / (share * FULL) - 1).max() < 0.05


def test_the_threshold_rises_when_bits_are_short():
    boxes = [[x, 10, x + 20, 50] for x in (5, 30, 55)]
    frames = [detections(boxes, scores=[0.5, 0.9, 0.02])] * 20
    kept = [steps(frames, share * FULL, spatial=2)[-1].kept.tolist() for share in (0.47, 0.65, 0.9)]
    assert kept == [[False, True, False], [True, True, False], [True, True, True]]


@pytest.mark.parametrize(
    ("mbps", "sensor", "message"),
    [
        (0.9, {"spatial": 2}, "below the sensor's floor for this video, 0.94"),
        (4, {"spatial": 2}, "more than all of this video takes, 3.65"),
        (2, {}, "under spatial or temporal control"),
        (2, {"spatial": 2, "modalities": ["rgb", "thermal"]}, "in one modality"),
    ],
)
def test_a_bandwidth_that_cannot_be_held_is_refused(mbps, sensor, message):
    with pytest.raises(InputError, match=message):
        steps([detections([])], mbps, **sensor)


def test_the_error_is_that_of_the_worst_two_seconds_within_a_run():
    frames = pd.DataFrame({"run": [0] * 5 + [1] * 3, "fps": 2, "bits": [5, 5, 5, 5, 3, 0, 0, 0]})
    assert worst_error(frames, 1e-5, 1) == pytest.approx(0.1)
    assert worst_error(frames[5:], 1e-5, 1) is None
    bursts = pd.DataFrame({"run": 0, "fps": 2, "bits": [15, 0, 0] * 3})
    assert worst_error(bursts, 1e-5, 3) == pytest.approx(0)
