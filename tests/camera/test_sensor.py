import math

import numpy as np
import pytest
from detectors import picture
from hypothesis import given
from hypothesis import strategies as st

from vidoubt.camera.sensor import NO_REGIONS, Regions, Sensor, add_noise

DEPTH = {"rgb": 24, "thermal": 8}


def plain_capture(before, time, frame, regions, modalities, spatial, temporal, live=None):
    """Pixel by pixel: the picture, and the bits that were read."""
    sent, bits = before.copy(), 0
    rows, columns, _ = before.shape

    def blocks_if_over(box, y, x):
        x1, y1 = (max(math.floor(edge / spatial), 0) for edge in box[:2])
        x2 = min(math.ceil(box[2] / spatial), math.ceil(columns / spatial))
        y2 = min(math.ceil(box[3] / spatial), math.ceil(rows / spatial))
        return (x1 <= x // spatial < x2 and y1 <= y // spatial < y2) * (x2 - x1) * (y2 - y1)

    for y, x in np.ndindex(rows, columns):
        awake = regions.boxes if live is None else live
        if time % temporal and not any(blocks_if_over(box, y, x) for box in awake):
            continue
        covering = []
        for box, modality in zip(regions.boxes, regions.modalities, strict=True):
            if blocks := blocks_if_over(box, y, x):
                covering.append((blocks, -len(covering), modalities[modality]))
        if covering:
            name = min(covering)[2]
            sent[y, x] = frame[name][y, x]
            bits += DEPTH[name]
        else:
            name = modalities[time // temporal % len(modalities)]
            sent[y, x] = frame[name][y - y % spatial, x - x % spatial]
            bits += DEPTH[name] * (y % spatial == x % spatial == 0)
    return sent, bits


@given(
    st.integers(0, 10**6),
    st.tuples(st.integers(1, 14), st.integers(1, 14)),
    st.sampled_from([["rgb"], ["thermal"], ["rgb", "thermal"], ["thermal", "rgb"]]),
    st.integers(1, 5),
    st.integers(1, 3),
    st.booleans(),
)
def test_the_sensor_follows_its_plain_statement(seed, size, modalities, spatial, temporal, apart):
    def some_boxes():
        near = rng.uniform(-4, 14, (rng.integers(4), 2))
        return np.hstack([near, near + rng.uniform(0.5, 8, near.shape)])

    rng = np.random.default_rng(seed)
    sensor = Sensor(modalities=modalities, spatial=spatial, temporal=temporal)
    expected = np.zeros((*size, 3), np.uint8)
    for time in range(5):
        frame = {name: picture(rng.integers(10**6), size) for name in DEPTH}
        boxes, live = some_boxes(), some_boxes() if apart else None
        regions = Regions(boxes, rng.integers(len(modalities), size=len(boxes)))
        expected, bits = plain_capture(
            expected, time, frame, regions, modalities, spatial, temporal, live
        )
        capture = sensor.capture(frame, regions._replace(live=live))
        np.testing.assert_array_equal(capture.picture, expected)
        assert capture.bits == bits


@pytest.mark.parametrize("spatial", [3, 7, 49])
def test_a_wide_frame_keeps_the_first_pixel_of_each_block(spatial):
    frame = {"rgb": picture(size=(50, 4000))}
    sent = Sensor(modalities=["rgb"], spatial=spatial).capture(frame, NO_REGIONS).picture
    kept = frame["rgb"][::spatial, ::spatial].repeat(spatial, 0).repeat(spatial, 1)
    np.testing.assert_array_equal(sent, kept[:50, :4000])


def test_a_full_colour_frame_costs_what_table_1_says():
    bits = Sensor(modalities=["rgb"]).capture({"rgb": picture(size=(256, 336))}, NO_REGIONS).bits
    assert bits * 30 / 1e6 == pytest.approx(61.93, abs=0.005)


def test_a_box_belongs_to_the_modality_that_showed_most_of_it():
    sensor = Sensor(modalities=["rgb", "thermal"], spatial=2)
    frame = dict.fromkeys(DEPTH, picture())
    capture = sensor.capture(frame, Regions(np.array([[10.0, 10, 30, 30]]), np.array([1])))
    boxes = np.array([[12.0, 12, 34, 28], [26, 12, 50, 28], [90, 60, 96, 64]])
    assert capture.modalities_under(boxes).tolist() == [1, 0, 0]


def test_noise_has_its_deviation_and_leaves_thermal_grey():
    grey = np.full((99, 99, 3), 128, np.uint8)
    noisy = add_noise(dict.fromkeys(DEPTH, grey), 0.05, np.random.default_rng(0))
    assert [each.std() for each in noisy.values()] == pytest.approx([12.75] * 2, rel=0.03)
    assert not np.ptp(noisy["thermal"], axis=2).any()
    assert np.ptp(noisy["rgb"], axis=2).any()
