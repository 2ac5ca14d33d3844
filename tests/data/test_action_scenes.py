import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pandas as pd
import pytest
from footage_samples import settings_of

from vidoubt.data.footage.generated import generate_actions
from vidoubt.data.scenes.actors import ACTIONS
from vidoubt.data.scenes.filmed import ActionScene
from vidoubt.studies.building import build

SIZE, FRAMES = (160, 208), 24


def clips(count=6, **changes):
    videos = {"train": count, "validation": 0, "held_out": 0}
    settings = {"seed": 0, "videos": videos, "frames": FRAMES, "size": SIZE, **changes}
    return generate_actions(**settings).videos["train"]


def scene(action="wave", *, seed=0, motion=0.0):
    return ActionScene(seed=seed, size=SIZE, action=action, frames=FRAMES, camera_motion=motion)


def picture(film, frame):
    return film.render(frame, ["rgb"])["rgb"].astype(np.float32)


def people(film, frame):
    return np.isin(film.instances(frame), [box.track for box in film.boxes(frame)])


def test_the_config_opens_without_drawing_anything(monkeypatch):
    monkeypatch.delattr("vidoubt.data.scenes.street.Street.things")
    dataset = build(settings_of("action_scenes"))
    assert (dataset.classes, dataset.modalities) == (tuple(ACTIONS), ("rgb",))
    for videos in dataset.videos.values():
        assert [video.name.split()[-1] for video in videos] == [*ACTIONS] * (len(videos) // 6)


def test_frames_depend_only_on_seed_and_number():
    frames = [0, 1, 23, 7]
    for index, video in enumerate(pickle.loads(pickle.dumps(clips(camera_motion=1)))):
        with ThreadPoolExecutor(2) as pool:
            backwards = list(pool.map(video.read, frames[::-1]))
        fresh = clips(camera_motion=1)[index]
        np.testing.assert_equal(backwards[::-1], [fresh.read(frame) for frame in frames])
    assert not np.array_equal(clips()[0].read(0)["rgb"], clips(seed=1)[0].read(0)["rgb"])


def test_tubes_span_the_clip_and_bear_its_action_at_every_camera_motion():
    for label, (still, moving) in enumerate(zip(clips(), clips(camera_motion=1), strict=True)):
        assert still.name == moving.name
        assert set(still.targets.label) == {label}
        assert still.targets.groupby("track").size().tolist() in ([FRAMES], [FRAMES] * 2)
        assert (still.targets.y2 - still.targets.y1).between(35, 120).all()
        columns = ["frame", "track", "label"]
        pd.testing.assert_frame_equal(still.targets[columns], moving.targets[columns])


@pytest.mark.parametrize("motion", [0, 1])
@pytest.mark.parametrize(("seed", "action"), list(enumerate(ACTIONS)))
def test_boxes_fit_the_drawn_pixels(seed, action, motion):
    film = scene(action, seed=seed, motion=motion)
    for frame in (0, 9, 23):
        ids, fits = film.instances(frame), []
        for box in film.boxes(frame):
            rows, cols = np.nonzero(ids == box.track)
            drawn = np.array([cols.min(), rows.min(), cols.max() + 1, rows.max() + 1])
            margins = (drawn - box[2:6]) * (1, 1, -1, -1)
            assert margins.min() >= 0
            fits.append(not margins.any())
        assert any(fits)  # Only the farther person can be partly hidden.


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("pair", [("walk_forwards", "walk_backwards"), ("crouch_down", "stand_up")])
def test_motion_only_pairs_show_the_same_frames_in_opposite_order(pair, seed):
    one, other = (scene(action, seed=seed) for action in pair)
    for frame in (0, 5, 11, 20):
        mirrored = FRAMES - 1 - frame
        np.testing.assert_array_equal(one.instances(frame), other.instances(mirrored))
        # The clouds and the sensor's noise run forwards in both.
        a, b = picture(one, frame), picture(other, mirrored)
        assert np.std((a - b * np.median(a / b.clip(1)))[people(one, frame)]) < 5
    assert (people(one, 0) != people(other, 0)).sum() > 100


def test_an_action_changes_nothing_outside_the_boxes():
    films = [scene(action, motion=1) for action in ACTIONS]
    busy = np.any([people(film, 3) for film in films], axis=0).astype(np.uint8)
    calm = cv2.dilate(busy, np.ones((21, 21))) == 0
    first, *others = (picture(film, 3)[calm] for film in films)
    assert all(abs(other - first).max() <= 1 for other in others)


@pytest.mark.parametrize("seed", range(3))
def test_the_background_moves_with_the_switch_and_not_without(seed):
    def changed_share(motion):
        film = scene(seed=seed, motion=motion)
        background = ~(people(film, 0) | people(film, 8))
        return (film.instances(0) != film.instances(8))[background].mean()

    assert changed_share(0) == 0
    assert 0 < changed_share(0.05) < changed_share(1)
    assert changed_share(1) > 0.1


def test_a_moving_camera_blurs(monkeypatch):
    def sharpness():
        film = scene(motion=1)
        return np.mean([np.diff(picture(film, frame), axis=1) ** 2 for frame in range(6)])

    blurred = sharpness()
    monkeypatch.setattr("vidoubt.data.scenes.camera.SHUTTER_S", 0)
    assert blurred < 0.9 * sharpness()
