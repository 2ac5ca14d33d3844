import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import cv2
import numpy as np
import pytest

from vidoubt.data.scenes import CLASSES, StreetScene, shapes
from vidoubt.data.scenes.camera import FOCAL_WIDTHS, paint, project
from vidoubt.data.scenes.street import SIGHT_M, Street, _back_to_front
from vidoubt.data.scenes.things import Drive, Kind, Pose, Route, Thing
from vidoubt.errors import InputError

SIZE = (96, 192)


@pytest.fixture(scope="module")
def drive():
    """Labels and instances of half a minute, at every third frame."""
    scene, frames = StreetScene(seed=0, size=SIZE), range(0, 300, 3)
    return np.array([*map(scene.labels, frames)]), np.array([*map(scene.instances, frames)])


def view(*things):
    """Each pixel's thing id, seen from the origin; -1 where there is none."""
    ordered = sorted(things, key=_back_to_front)
    owners = paint(project(ordered, car=Pose(0, 0), pitch=0), SIZE)
    return np.array([*(thing.id for thing in ordered), -1])[owners]


def board(thing_id, *, x=0.0, z):
    """An upright square, two metres a side."""
    return Thing(thing_id, Kind.SIGN, shapes.rigid(shapes.box((-1, 1), (0, 2), (0, 0))), Pose(x, z))


def test_frames_do_not_depend_on_order_thread_or_process():
    frames = [0, 1, 2, 700, 90, 5000]
    expected = [StreetScene(seed=[3, 1], size=SIZE).labels(frame) for frame in frames]
    scene = pickle.loads(pickle.dumps(StreetScene(seed=[3, 1], size=SIZE)))
    with ThreadPoolExecutor(2) as pool:
        backwards = list(pool.map(scene.labels, frames[::-1]))
    np.testing.assert_array_equal(backwards[::-1], expected)


def test_seeds_differ():
    seeds = [0, 1, 2, [0, 1], [1, 1]]
    assert len({StreetScene(seed=s, size=SIZE).labels(0).tobytes() for s in seeds}) == len(seeds)


def test_every_class_appears(drive):
    labels, _ = drive
    assert " ".join(CLASSES) == (
        "sky building pole road pavement tree sign fence car pedestrian cyclist"
    )
    assert labels.dtype == np.uint8
    assert np.unique(labels).tolist() == list(range(len(CLASSES)))


def test_a_seed_shows_one_world_at_every_size():
    small, large = (StreetScene(seed=4, size=size).labels(20) for size in [(32, 64), (288, 576)])
    assert small.shape == (32, 64)
    assert (small == large[4::9, 4::9]).mean() > 0.98


@pytest.mark.parametrize("depth", [8, 16, 32])
def test_size_falls_with_depth(depth):
    covered = view(board(0, z=depth)) == 0
    side = pytest.approx(2 * FOCAL_WIDTHS * SIZE[1] / depth, abs=1.5)
    assert (covered.any(axis=0).sum(), covered.any(axis=1).sum()) == (side, side)


def test_near_things_hide_far_ones():
    near, far = board(0, z=8), board(1, x=2, z=12)
    both = view(near, far)
    np.testing.assert_array_equal(both == 0, view(near) == 0)
    assert 0 < (both == 1).sum() < (view(far) == 1).sum()


def test_a_long_wall_hides_only_what_is_behind_it():
    wall = Thing(0, Kind.BUILDING, shapes.rigid(shapes.box((0, 9), (0, 9), (0, 40))), Pose(8, -5))
    assert set(view(wall, board(1, x=6, z=20), board(2, x=11, z=22)).flat) == {-1, 0, 1}


def test_a_car_hides_a_post_beside_its_near_end():
    car = Thing(0, Kind.CAR, shapes.car(np.random.default_rng(0)), Pose(3.4, 10))
    post = Thing(1, Kind.POLE, shapes.rigid(shapes.post(0.2, (0, 3))), Pose(4.7, 9.5))
    assert ((view(car) == 0) & (view(post) == 1)).any()
    np.testing.assert_array_equal(view(car, post) == 0, view(car) == 0)


def test_instances_agree_with_labels(drive):
    labels, ids = drive
    assert ids.dtype == np.int32
    np.testing.assert_array_equal(ids == -1, np.isin(labels, [Kind.SKY, Kind.ROAD, Kind.PAVEMENT]))
    pairs = np.unique(ids[ids >= 0].astype(np.int64) * len(CLASSES) + labels[ids >= 0])
    assert len(pairs) == len(np.unique(pairs // len(CLASSES)))


@pytest.mark.parametrize("kind", [Kind.CAR, Kind.PEDESTRIAN, Kind.SIGN])
def test_objects_enter_and_leave_with_stable_ids(drive, kind):
    seen = [set(ids[labels == kind].tolist()) for labels, ids in zip(*drive, strict=True)]
    assert set().union(*seen) - seen[0] - seen[-1]
    assert sum(len(a & b) for a, b in pairwise(seen)) > 0.6 * sum(map(len, seen))


@pytest.mark.parametrize("seed", range(3))
def test_things_neither_jump_nor_pop_up_in_plain_sight(seed):
    street, step_s = Street(np.random.default_rng(seed)), 0.2
    times = np.arange(0, 60, step_s).tolist()
    poses = [{t.id: t.pose for t in street.things(time) if t.id >= 0} for time in times]
    for time, (before, after) in zip(times, pairwise(poses), strict=False):
        car_z = street.drive.distance(time)
        for thing_id in before.keys() ^ after.keys():
            assert not 0 < (before.get(thing_id) or after[thing_id]).z - car_z < SIGHT_M - 3
        assert all(abs(before[i].z - after[i].z) < 10 * step_s for i in before.keys() & after)


def test_a_route_walks_waits_and_turns():
    route = Route(0, 0, start_s=1).go(0, 4, speed=2).wait(1).go(3, 4, speed=1)
    assert route.at(0) == Pose(0, 0)
    assert route.at(2) == Pose(0, 2, heading=0, travelled=2)
    assert route.at(3.5) == Pose(0, 4, heading=0, travelled=4)
    assert route.at(99) == Pose(3, 4, heading=np.pi / 2, travelled=7)


def test_the_car_changes_speed_but_never_reverses():
    car = Drive(np.random.default_rng(0))
    speeds = np.diff([car.distance(time) for time in range(200)])
    assert 0 < 2 * speeds.min() < speeds.max()


@pytest.mark.parametrize("frame", [10**6, 10**9, 10**12])
def test_the_street_never_ends(frame):
    scene = StreetScene(seed=1, size=SIZE)
    labels = scene.labels(frame)
    assert len(np.unique(labels)) >= 8
    assert 0.7 < (labels == scene.labels(frame + 1)).mean() < 1
    assert scene.instances(frame).min() == -1


def test_bad_input_is_named():
    with pytest.raises(InputError, match="size"):
        StreetScene(seed=0, size=(0, 64))
    with pytest.raises(InputError, match="frame -1"):
        StreetScene(seed=0, size=SIZE).labels(-1)


def test_copying_the_last_frame_is_a_middling_forecast():
    scenes = [StreetScene(seed=seed, size=SIZE) for seed in range(6)]
    pairs = np.array([(s.labels(f), s.labels(f + 1)) for s in scenes for f in range(0, 200, 8)])
    ious, segments, lost = [], 0, 0
    for kind in Kind:
        masks = pairs == kind
        ious.append(masks.all(axis=1).sum() / masks.any(axis=1).sum())
        for now, then in masks.astype(np.uint8):
            _, ids = cv2.connectedComponents(now, connectivity=8)
            interior = cv2.erode(now, np.ones((3, 3), np.uint8), borderValue=0)
            with_interior = np.unique(ids[interior > 0])
            segments += len(with_interior)
            lost += np.isin(with_interior, ids[then > 0], invert=True).sum()
    assert 0.6 < np.mean(ious) < 0.75
    assert 20 < segments / len(pairs) < 40
    assert 0.05 < lost / segments < 0.12
