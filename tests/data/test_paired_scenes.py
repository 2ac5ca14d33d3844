import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pandas as pd
import pytest
from footage_samples import settings_of

from vidoubt.arrays import XYXY
from vidoubt.boxes import Sort, box_iou
from vidoubt.data.footage.generated import generate_footage
from vidoubt.data.footage.records import MODALITIES
from vidoubt.data.scenes import shapes
from vidoubt.data.scenes.camera import Viewpoint, paint, project
from vidoubt.data.scenes.filmed import PairedScene, boxes
from vidoubt.data.scenes.sensors import CONDITIONS, Conditions
from vidoubt.data.scenes.textures import locate
from vidoubt.data.scenes.things import Kind, Pose, Thing
from vidoubt.studies.building import build

SIZE = (128, 192)
CLEAR = CONDITIONS["clear"]


def streets(count=4, **changes):
    videos = {"train": count, "validation": 0, "held_out": 0}
    settings = {"seed": 0, "videos": videos, "frames": 3, "size": SIZE, **changes}
    return generate_footage(**settings).videos["train"]


def board(thing_id, kind=Kind.CAR, *, x=0.0, z):
    """An upright square, two metres a side."""
    return Thing(thing_id, kind, shapes.rigid(shapes.box((-1, 1), (0, 2), (0, 0))), Pose(x, z))


@cache
def contrasts(conditions):
    """For each object, its frame and how far it stands out from its surroundings, in grey levels.

    Averaging over blocks leaves out the noise. Medians leave out lights and engines.
    """
    rows = []
    for seed, frame in np.ndindex(8, 3):
        scene = PairedScene(seed=seed, size=SIZE, conditions=conditions)
        shot, ids = scene.render(25 * frame, MODALITIES), scene.instances(25 * frame)
        smooth = [cv2.blur(picture.astype(float), (3, 3)) for picture in shot.values()]
        for box in scene.boxes(25 * frame):
            if not box.ignored:
                inside = ids == box.track
                around = (cv2.dilate(inside.astype(np.uint8), np.ones((7, 7))) > 0) & ~inside
                gaps = [abs(p[inside] - np.median(p[around], axis=0)).max(axis=1) for p in smooth]
                rows.append((f"{seed} {frame}", *map(np.median, gaps)))
    return pd.DataFrame(rows, columns=["frame", *MODALITIES])


def test_the_config_opens_without_drawing_anything(monkeypatch):
    monkeypatch.delattr(PairedScene, "_layout")
    dataset = build(settings_of("paired_scenes"))
    assert (dataset.classes, dataset.modalities) == (("person", "car"), MODALITIES)
    for videos in dataset.videos.values():
        assert [video.name for video in videos[:2]] == ["street 00 clear", "street 01 night"]
        assert {video.name.split()[-1] for video in videos} == set(CONDITIONS)


def test_frames_do_not_depend_on_order_thread_or_process():
    frames = [0, 1, 2, 700, 90, 10**9]
    for index, video in enumerate(pickle.loads(pickle.dumps(streets()))):
        with ThreadPoolExecutor(2) as pool:
            backwards = list(pool.map(video.read, frames[::-1]))
        np.testing.assert_equal(backwards[::-1], [streets()[index].read(f) for f in frames])


def test_seeds_and_splits_differ():
    counts = {"train": 1, "validation": 1, "held_out": 1}
    sets = [generate_footage(seed=seed, videos=counts, frames=1, size=SIZE) for seed in (0, 1)]
    assert len({v.read(0)["rgb"].tobytes() for s in sets for (v,) in s.videos.values()}) == 6


@pytest.mark.parametrize("modality", MODALITIES)
def test_narrowing_changes_neither_pixels_nor_truth(modality):
    for both, one in zip(streets(), streets(modalities=[modality]), strict=True):
        np.testing.assert_equal(one.read(2), {modality: both.read(2)[modality]})
        assert one.targets.equals(both.targets)


def test_truth_does_not_depend_on_the_conditions():
    first, *others = (streets(1, conditions=[name])[0].targets for name in CONDITIONS)
    assert len(first)
    assert all(first.equals(other) for other in others)


def test_a_part_keeps_the_truth_and_an_empty_video_its_columns():
    (video,) = streets(1)
    assert video.part(1, 2).targets.equals(video.targets)
    assert replace(video, read_targets=None).targets is None
    assert list(video.targets) == ["frame", "track", "label", *XYXY, "ignored"]
    (empty,) = streets(1, frames=1, size=(1, 1))
    assert empty.targets.empty
    assert empty.targets.dtypes.equals(video.targets.dtypes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(1, 1), (33, 71), (256, 336)])
def test_any_size_gives_pictures(size):
    for video in streets(size=size, frames=1):
        shot = video.read(0)
        assert {(p.shape, p.dtype.name) for p in shot.values()} == {((*size, 3), "uint8")}
        assert not np.ptp(shot["thermal"], axis=2).any()
        assert (video.targets[["y2", "x2"]].to_numpy() <= size).all()


@pytest.mark.parametrize("modality", MODALITIES)
def test_pictures_are_registered_with_the_instances(modality):
    scene = PairedScene(seed=2, size=SIZE, conditions=CLEAR)
    picture, ids = scene.render(5, [modality])[modality].astype(float), scene.instances(5)
    for axis in (0, 1):
        steps, edges = abs(np.diff(picture, axis=axis)).sum(axis=2), np.diff(ids, axis=axis) != 0
        assert max(range(-3, 4), key=lambda by: steps[np.roll(edges, by, axis)].mean()) == 0


def test_a_pixel_finds_its_point_on_the_thing():
    view, things = Viewpoint(Pose(0.5, 100, heading=0.2), 0.02, 1.4), [board(0, x=2, z=110)]
    owners = paint(project(things, car=view.pose, pitch=view.pitch, focal=view.focal), SIZE)
    surfaces = locate(things, owners, view)
    fields = (surfaces.spots.across, surfaces.spots.up, surfaces.x, surfaces.ahead)
    spans = [(field[owners == 0].min(), field[owners == 0].max()) for field in fields]
    np.testing.assert_allclose(spans, [(-1, 1), (0, 2), (1, 3), (10, 10)], atol=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_boxes_hold_their_instances(seed):
    scene, tight = PairedScene(seed=seed, size=SIZE, conditions=CLEAR), []
    for frame in range(0, 60, 10):
        ids = scene.instances(frame)
        for box in scene.boxes(frame):
            rows, cols = np.nonzero(ids == box.track)
            margins = cols.min() - box.x1, rows.min() - box.y1
            margins += box.x2 - cols.max() - 1, box.y2 - rows.max() - 1
            assert min(margins) >= 0
            if not box.ignored:
                tight.append(max(margins) == 0)
    assert np.mean(tight) > 0.4


def test_hidden_tiny_and_cut_off_objects_are_ignored_not_dropped():
    things = [
        board(0, x=-10, z=50),  # Tiny.
        board(1, z=20),  # Wholly behind the sign.
        board(2, x=1.3, z=15),  # Mostly behind it.
        board(3, Kind.CYCLIST, x=3.5, z=10),
        board(4, x=-6.8, z=10),  # Mostly out of the frame.
        board(5, Kind.SIGN, z=8),
    ]
    outlines = project(things, car=Pose(0, 0), pitch=0)
    found = {box.track: box for box in boxes(things, outlines, paint(outlines, SIZE))}
    assert {t: (b.label, b.ignored) for t, b in found.items()} == {
        0: (1, True),
        2: (1, True),
        3: (0, False),
        4: (1, True),
    }
    assert found[2].x2 - found[2].x1 == pytest.approx(found[2].y2 - found[2].y1, abs=1)


def test_objects_are_many_middling_and_trackable():
    for video in streets(3, frames=30):
        scored = video.targets[~video.targets.ignored]
        sides = np.maximum(scored.x2 - scored.x1, scored.y2 - scored.y1)
        assert len(scored) > 3 * 30
        assert sides.between(8, 60).mean() > 0.7
        tracks = [track[XYXY].to_numpy() for _, track in scored.groupby("track")]
        assert (
            np.concatenate([box_iou(t[:-1], t[1:]).diagonal() for t in tracks]) > 0.3
        ).mean() > 0.95
        sort = Sort()
        reported = sum(len(sort.update(now[XYXY])[0]) for _, now in scored.groupby("frame"))
        assert reported > 0.8 * len(scored)


@pytest.mark.parametrize(
    ("conditions", "defeated", "spared"),
    [
        (CONDITIONS["night"], "rgb", "thermal"),
        (Conditions(glare=CONDITIONS["glare"].glare), "rgb", "thermal"),
        (CONDITIONS["hot"], "thermal", "rgb"),
    ],
)
def test_a_condition_lowers_contrast_in_its_modality_alone(conditions, defeated, spared):
    clear, hard = contrasts(CLEAR), contrasts(conditions)
    assert (hard[defeated] < 0.5 * clear[defeated]).mean() > 0.25  # Glare covers only a part.
    assert hard[spared].equals(clear[spared])


def test_a_clear_day_is_easy_in_both():
    assert ((contrasts(CLEAR)[list(MODALITIES)] > 10).mean() > 0.8).all()


def test_under_a_low_sun_some_frames_need_both_modalities():
    objects = contrasts(CONDITIONS["glare"])
    only_rgb = objects.frame[(objects.rgb > 15) & (objects.thermal < 10)]
    only_thermal = objects.frame[(objects.thermal > 15) & (objects.rgb < 10)]
    assert set(only_rgb) & set(only_thermal)
