"""Box labels as CVAT, DarkLabel and VisDrone save them, and layouts taken for one another."""

import pytest
from footage_samples import only_video, read, write_frames, write_rows, write_video

from vidoubt.arrays import XYXY
from vidoubt.data.footage.tracks import read_mot_truth
from vidoubt.errors import InputError

BOX = (2, 3, 8, 20)
HELD_OUT = {"held_out": 1}


def labelled(folder, *rows, **settings):
    write_rows(write_frames(folder) / "gt.txt", *rows)
    return only_video(folder, labels="gt.txt", **settings)


def cvat_export(folder, *names):
    """Track i is of class i."""
    write_frames(folder / "img1")
    write_rows(folder / "gt/gt.txt", *[(1, at, *BOX, 1, at, 1.0) for at in (1, 2)])
    return write_rows(folder / "gt/labels.txt", *[[name] for name in names])


def test_visdrones_eighth_column_is_a_class(tmp_path):
    tails = [(1, 4, 0, 2), (1, 1, 1, 0), (0, 0, 0, 0)]  # The last is an ignored region.
    rows = [(1, at, *BOX, *tail) for at, tail in enumerate(tails)]
    video = labelled(tmp_path, *rows, classes=["person", "car"], ids={"person": 1, "car": 4})
    assert video.targets[["track", "label"]].to_numpy().tolist() == [[0, 1], [1, 0]]


def test_a_class_0_is_read_where_the_ids_have_one(tmp_path):
    settings = {"classes": ["car", "person"], "ids": {"person": 0, "car": 1}}
    assert labelled(tmp_path, (1, 1, *BOX, 1, 0, -1, -1), **settings).targets["label"].item() == 1


@pytest.mark.parametrize("place", [(-1, -1, -1), (0, 0, 0), (4.5, 1.5, 0), (7, 12, 0), (-7, 1, 0)])
def test_mot15s_place_in_the_world_is_no_class(tmp_path, place):
    truth = labelled(tmp_path, (1, 1, *BOX, 1, *place)).targets
    assert truth[["label", "ignored"]].to_numpy().tolist() == [[0, False]]


def test_cvats_lists_name_the_classes_of_each_sequence(tmp_path):
    lists = [
        cvat_export(tmp_path / "a", "car", "person"),
        cvat_export(tmp_path / "b", "dog", "car"),
    ]
    write_frames(tmp_path / "c/img1")
    write_rows(tmp_path / "c/gt/gt.txt", (1, 1, *BOX, 1, 1, 1))
    dataset = read("mot", tmp_path, shares=HELD_OUT)
    assert dataset.classes == ["car", "person", "dog"]
    labels = [video.targets["label"].tolist() for video in dataset.videos["held_out"]]
    assert labels == [[0, 1], [2, 0], [1]]
    assert set(lists) <= set(dataset.files)


def test_cvats_list_of_mots_own_classes_keeps_the_benchmarks_rules(tmp_path):
    cvat_export(tmp_path, "pedestrian", "person on vehicle", "car")
    assert only_video(tmp_path, "mot", shares=HELD_OUT).targets["ignored"].tolist() == [False, True]


@pytest.mark.parametrize(("names", "fault"), [([], "is empty"), (["a", "a"], "lists a twice")])
def test_a_faulty_list_of_classes_is_refused(tmp_path, names, fault):
    cvat_export(tmp_path, *names)
    with pytest.raises(InputError, match=rf"labels\.txt {fault}"):
        read("mot", tmp_path)


def test_cvats_list_gives_the_ids_of_a_video(tmp_path):
    listing = write_rows(tmp_path / "labels.txt", ["car"], ["person"])
    rows = [(1, at, *BOX, 1, at, 1.0) for at in (1, 2)]
    assert labelled(tmp_path, *rows).targets["track"].tolist() == [2]
    assert listing in read("video", tmp_path, labels="gt.txt").files
    with pytest.raises(InputError, match=r"dog is not in .*labels\.txt, which lists car, person"):
        labelled(tmp_path, *rows, classes=["dog"])


def test_ignore_drops_a_class_under_the_benchmarks_rules(tmp_path):
    rows = [(1, at, *BOX, 1, at, 1) for at in (1, 2, 7, 20)]
    assert labelled(tmp_path, *rows, ignore=[2, 20]).targets["track"].tolist() == [1, 7]


@pytest.mark.parametrize(("first_frame", "frames"), [(None, [2, 4]), (1, [2, 4]), (0, [3, 5])])
def test_first_frame_says_how_labels_count(tmp_path, first_frame, frames):
    write_video(tmp_path / "walk.mp4")
    write_rows(tmp_path / "walk.txt", (2, 0, *BOX), (4, 0, *BOX))
    video = only_video(tmp_path, labels="*.txt", first_frame=first_frame)
    assert video.targets["frame"].tolist() == frames


def test_a_frame_0_shows_how_labels_count_even_in_a_class_that_is_dropped(tmp_path):
    rows = (0, 1, 3, *BOX), (2, 2, 1, *BOX)
    assert labelled(tmp_path, *rows, label_format="camel").targets["frame"].tolist() == [3]
    with pytest.raises(InputError, match=r"gt\.txt has a frame 0, but data\.first_frame is 1"):
        labelled(tmp_path, *rows, label_format="camel", first_frame=1)


def test_a_frame_0_in_one_file_leaves_the_others_in_doubt(tmp_path):
    for name, frame in {"a": 0, "b": 2}.items():
        write_rows(write_frames(tmp_path / name) / "gt.txt", (frame, 1, *BOX))
    with pytest.raises(InputError, match=r"a/gt\.txt has a frame 0, and .*b/gt\.txt has none"):
        read("video", tmp_path, labels="gt.txt")
    videos = read("video", tmp_path, labels="gt.txt", first_frame=0).videos["held_out"]
    assert [video.targets["frame"].item() for video in videos] == [1, 3]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"first_frame": 2}, "first_frame should be less than or equal to 1"),
        ({"first_frame": 0, "label_format": "corners"}, "first_frame has no effect"),
        ({"ids": {"person": 2}, "label_format": "corners"}, "ids has no effect"),
        ({"ignore": 3}, "ignore should be a list"),
    ],
)
def test_a_key_that_cannot_take_effect_is_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=f"data.{message}"):
        labelled(tmp_path, (1, 1, *BOX), **settings)


@pytest.mark.parametrize(
    ("row", "layout", "message"),
    [
        ((1, 1, 3, *BOX), "mot", "data.label_format=camel"),
        ((1, 1, *BOX, 1), "camel", "data.label_format=mot"),
        ((1, 1, *BOX, 1, -1, -1, -1), "camel", "found 10 values.*data.label_format"),
    ],
)
def test_another_layout_is_named(tmp_path, row, layout, message):
    with pytest.raises(InputError, match=rf"gt\.txt.*{message}"):
        labelled(tmp_path, row, label_format=layout)


@pytest.mark.parametrize(("step", "flag"), [(0, 1), (0, 0.9), (0, -1), (1, 100)])
def test_seven_columns_of_mot_are_not_taken_for_camel(tmp_path, step, flag):
    rows = [(frame, 1, 3 + step * frame, 3, 8, 20, flag) for frame in (1, 2)]
    assert labelled(tmp_path, *rows).targets["x1"].tolist() == [3 + step, 3 + 2 * step]


def test_no_real_camel_file_passes_for_mot(shared):
    paths = list(shared.glob("data/camel/*/*.txt"))
    assert paths
    for path in paths:
        with pytest.raises(InputError, match="label_format=camel"):
            read_mot_truth(path)


def test_track_truth_is_scaled_but_keeps_every_box_whole(tmp_path):
    write_frames(tmp_path / "img1")
    write_rows(tmp_path / "gt/gt.txt", (1, 1, -8, 0, 16, 8, 1, 1, 1), (1, 2, 0, 0, 8, 8, 0, 3, 1))
    video = only_video(tmp_path, "mot", shares=HELD_OUT, height=16)
    assert video.targets[["label", *XYXY]].to_numpy().tolist() == [[0, 0, 0, 4, 4]]
    whole = video.track_targets[["label", *XYXY]].to_numpy().tolist()
    assert whole == [[0, -4, 0, 4, 4], [-1, 0, 0, 4, 4]]


@pytest.mark.parametrize(
    ("folder", "name", "distracts"),
    [("MOT20-01", "", True), ("a", "MOT20-01", True), ("MOT20/MOT17-02", "", False)],
)
def test_a_pram_distracts_only_in_mot20(tmp_path, folder, name, distracts):
    write_frames(tmp_path / folder / "img1")
    write_rows(tmp_path / folder / "gt/gt.txt", (1, 1, *BOX, 0, 6, 1))
    write_rows(tmp_path / folder / "seqinfo.ini", ["[Sequence]"], [f"name={name}"])
    assert only_video(tmp_path, "mot", shares=HELD_OUT).targets["ignored"].any() == distracts
