"""A user's own policy and sensor in `run_loop`, and the arrays that public functions take."""

import pickle

import numpy as np
import pytest
from detectors import detections, picture
from numba.core.dispatcher import Dispatcher

from vidoubt.boxes import Sort, box_iou, kernels
from vidoubt.boxes.detections import Detections, Observation
from vidoubt.boxes.features import BoxFeatures
from vidoubt.boxes.linking import TubeLinker
from vidoubt.boxes.merging import NMS, DetectionSamples, merge_by_cluster
from vidoubt.boxes.own import OwnObserver
from vidoubt.boxes.pooling import FramePooler
from vidoubt.boxes.tubelets import Proposals, tubelet_iou
from vidoubt.boxes.tubes import Tube, tube_iou
from vidoubt.camera import budget
from vidoubt.camera.budget import Budget
from vidoubt.camera.film import draw
from vidoubt.camera.loop import run_loop
from vidoubt.camera.policies import Policy
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import NO_REGIONS, BitCosts, Capture, Regions, Sensor
from vidoubt.errors import InputError

BOXES = np.array([[0, 0, 20, 20], [2, 0, 22, 20], [40, 30, 90, 60]], float)
TUBELETS = np.stack([BOXES, BOXES + 2], axis=1)
SCORES = np.array([[0.75, 0.125], [0.5, 0.25], [0.125, 0.625]])


class RegionsOnly:
    """Sends nothing but the regions, and keeps them all in one image."""

    def __init__(self):
        self.image = np.zeros((64, 96, 3), np.uint8)

    def capture(self, frame, regions):
        is_read = np.zeros((64, 96), bool)
        for x1, y1, x2, y2 in np.rint(regions.boxes).clip(0).astype(int):
            is_read[y1:y2, x1:x2] = True
        self.image[is_read] = frame["rgb"][is_read]
        return Capture(self.image, 24 * is_read.sum(), regions)

    def bit_costs(self, size):
        return BitCosts(floor=0, background=0, full=24 * size[0] * size[1])


class Sends:
    def __init__(self, answer):
        self.capture = lambda *_: answer


def first_only(found):
    return [row == 0 for row in range(len(found))]


def steps(sensor=None, policy=first_only, frames=3, **more):
    return list(
        run_loop(
            [{"rgb": picture(time)} for time in range(frames)],
            sensor=sensor or RegionsOnly(),
            observer=lambda _: Observation(*[detections(BOXES)] * 2),
            policy=policy,
            predictor=RegionPredictor(margin=0),
            **more,
        )
    )


def test_the_loop_and_the_film_need_only_the_protocols():
    first, second, third = steps()
    assert [step.capture.bits for step in (first, second, third)] == [0, 400 * 24, 400 * 24]
    assert not first.capture.picture.any()
    np.testing.assert_array_equal(second.capture.picture[:20, :20], picture(1)[:20, :20])
    assert draw(third, 0.3, "").shape == (448, 672, 3)


def test_a_budget_holds_an_own_sensor_that_says_its_costs():
    held = steps(policy=lambda found: found.scores, frames=60, budget=Budget(2, fps=30))
    assert np.mean([step.capture.bits for step in held]) * 30 == pytest.approx(2e6, rel=0.02)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"policy": lambda found: found.scores}, "one bool for each of the 3 detections"),
        ({"policy": lambda found: [0, 1, 2]}, "not int64"),
        ({"policy": lambda found: [True]}, r"shape \(1,\)"),
        ({"sensor": Sends(picture())}, r"Sends.capture must return Capture\("),
        ({"sensor": Sends(Capture(picture()[::2], 1, NO_REGIONS))}, "frame's shape"),
        ({"sensor": Sends(Capture(picture() / 255, 1, NO_REGIONS))}, "uint8"),
        ({"sensor": Sends(Capture(picture(), None, NO_REGIONS))}, "count its bits"),
        (
            {"sensor": Sends(Capture(picture(), 1, NO_REGIONS)), "budget": Budget(2, fps=30)},
            "bit_costs",
        ),
    ],
)
def test_a_wrong_answer_is_named(parts, message):
    with pytest.raises(InputError, match=message):
        steps(**parts)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def cast(dtype):
    """Only floats, and only where no value changes."""
    return lambda a: a.astype(dtype) if a.dtype == float and (a.astype(dtype) == a).all() else a


VIEWS = {
    "reversed": lambda a: a[..., ::-1].copy()[..., ::-1],
    "strided": lambda a: a.repeat(2, axis=0)[::2],
    "fortran": np.asfortranarray,
    "read_only": read_only,
    "float32": cast(np.float32),
    "uint16": cast(np.uint16),
}


class Fixed:
    classes = ("cat", "dog")

    def __init__(self, boxes, scores):
        self.answer = boxes, scores

    def __call__(self, image):
        return self.answer


def public_answers(view):
    boxes, tubelets, scores, image = map(view, (BOXES, TUBELETS, SCORES, picture()))
    window, linker = Proposals(tubelets, scores), TubeLinker(frames=2, min_frames=1)
    linker.update(window)
    found = Detections(
        boxes=boxes,
        labels=view(np.arange(3)),
        scores=scores[:, 0],
        entropy=scores[:, 1],
        variance=boxes,
    )
    sensor, zeros = Sensor(modalities=["rgb"], spatial=2, temporal=2), view(np.zeros(3, int))
    sensor.capture({"rgb": image}, Regions(boxes, zeros))
    capture = sensor.capture({"rgb": image[::-1]}, Regions(boxes, zeros, live=boxes[:1]))
    probs = view(np.array([np.c_[1 - SCORES.sum(axis=1), SCORES]] * 2))
    samples = DetectionSamples(probs, view(TUBELETS.swapaxes(0, 1).copy()))
    return [
        box_iou(boxes, boxes),
        tubelet_iou(tubelets, tubelets),
        tube_iou(Tube(0, boxes), Tube(1, boxes)),
        Sort().update(boxes),
        vars(FramePooler(frames=2).update(window)),
        linker.finish().to_numpy(),
        vars(OwnObserver(Fixed(boxes, scores))(image).sampled),
        vars(merge_by_cluster(samples, NMS(), 0.5)),
        BoxFeatures().update(found),
        Policy(name="thrifty", classes=3).worth(found),
        RegionPredictor().update(boxes, zeros),
        capture[:2],
        Budget(2, fps=30).choose(sensor, capture, boxes, scores[:, 0]),
    ]


def compiled():
    found = {name: each for module in (kernels, budget) for name, each in vars(module).items()}
    return {name: len(k.signatures) for name, k in found.items() if isinstance(k, Dispatcher)}


@pytest.mark.parametrize("view", VIEWS)
def test_any_view_gives_the_same_answers_and_compiles_nothing(view):
    expected, before = public_answers(np.array), compiled()
    np.testing.assert_equal(public_answers(VIEWS[view]), expected)
    assert compiled() == before
    assert sum(before.values()) >= 6


def test_objects_go_on_after_pickling_as_they_would_have():
    def advance(sort, pooler, linker, sensor, observer, policy, predictor, held):
        linker.update(window := Proposals(TUBELETS, SCORES))
        parts = {"observer": observer, "policy": policy.worth, "predictor": predictor}
        *_, step = run_loop([{"rgb": picture()}] * 2, sensor=sensor, budget=held, **parts)
        tubes = linker.finish().to_numpy()
        return [sort.update(BOXES), vars(pooler.update(window)), tubes, step.capture]

    objects = [
        Sort(),
        FramePooler(frames=2),
        TubeLinker(frames=2, min_frames=1),
        Sensor(modalities=["rgb"], spatial=2, temporal=3),
        OwnObserver(Fixed(BOXES, SCORES)),
        Policy(name="thrifty", classes=3),
        RegionPredictor(),
        Budget(2, fps=30),
    ]
    advance(*objects)
    copies = pickle.loads(pickle.dumps(objects))
    np.testing.assert_equal(advance(*copies), advance(*objects))


def test_a_policy_or_sensor_that_edits_its_input_changes_neither_data_nor_detections():
    class Corner:
        classes = ("person",)

        def __call__(self, image):
            return [[0, 0, 4, 4]], [[0.9]]

    class Blanking:
        def capture(self, frame, regions):
            frame["rgb"][:] = 0
            return Capture(frame["rgb"], 0, regions)

    def padding(detections):
        detections.boxes[:, 2:] += 3
        return detections.scores > 0

    frame = {"rgb": np.ones((8, 8, 3), np.uint8)}
    parts = {"observer": OwnObserver(Corner()), "predictor": RegionPredictor()}
    (step,) = run_loop([frame], sensor=Blanking(), policy=padding, **parts)
    assert step.sight.plain.boxes.tolist() == [[0, 0, 4, 4]]
    assert frame["rgb"].all()
