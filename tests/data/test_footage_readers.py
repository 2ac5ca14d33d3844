import numpy as np
import pytest
from footage_samples import names, only_video, read, shown, write_frames, write_rows, write_video

from vidoubt.arrays import XYXY
from vidoubt.errors import InputError

ONLY_SEQ2 = {"train": [], "held_out": [2]}
BOX = (2, 4, 6, 8)


@pytest.fixture
def camel(tmp_path):
    """Seq2 has both cameras, thermal at half size; the others have only thermal."""
    write_video(tmp_path / "seq-2" / "Visual-seq2.mp4")
    write_video(tmp_path / "seq-2" / "IR-seq2.mp4", size=(16, 24))
    rows = [(1, 7, 1, *BOX), (2, 8, 18, *BOX), (3, 9, 3, *BOX)]
    write_rows(tmp_path / "seq-2" / "Seq2-IR.txt", *rows, separator="\t")
    write_rows(tmp_path / "seq-2" / "Seq2-Vis.txt", (1, 5, 1, *BOX), separator="\t")
    for folder in ("sequence_07", "Seq11"):
        write_frames(tmp_path / folder / "IR")
        write_rows(tmp_path / folder / f"{folder}-IR.txt")
    return tmp_path


def write_mot(folder, *, labelled=True):
    write_frames(folder / "img1", name="{:06d}.jpg")
    (folder / "seqinfo.ini").write_text("[Sequence]\nframeRate=14\n")
    if labelled:
        write_rows(folder / "gt" / "gt.txt", (1, 1, *BOX, 1, 1, 1), (1, 2, *BOX, 0, 8, 1))


def test_camel_pair(camel):
    data = read("camel", camel, sequences=ONLY_SEQ2)
    assert names(data) == {"train": [], "validation": [], "held_out": ["Seq2"]}
    assert data.modalities == ("rgb", "thermal")
    assert {path.name for path in data.files} == {"Visual-seq2.mp4", "IR-seq2.mp4", "Seq2-IR.txt"}
    (video,) = data.videos["held_out"]
    assert [shown(picture) for picture in video.read(4).values()] == [4, 4]
    assert [data.classes[label] for label in video.targets["label"]] == ["person", "dog", "car"]
    assert video.targets.loc[0, XYXY].tolist() == [4, 8, 16, 24]


def test_camel_label_file_follows_the_modality_and_falls_back(camel):
    def first_box(**settings):
        truth = only_video(camel, "camel", sequences=ONLY_SEQ2, **settings).targets
        return truth.loc[0, ["track", *XYXY]].tolist()

    assert first_box(modalities=["rgb"]) == first_box(labels_from="rgb") == [5, 2, 4, 8, 12]
    (camel / "seq-2" / "Seq2-IR.txt").unlink()
    assert first_box(modalities=["thermal"]) == [5, 1, 2, 4, 6]


def test_camel_classes_go_by_name_and_unknown_ids_are_reported(camel):
    write_rows(camel / "seq-2" / "Seq2-IR.txt", *[(1, id_, id_, *BOX) for id_ in (1, 3, 4)])
    with pytest.raises(InputError, match=r"Seq2-IR\.txt, line 3: class 4 .*data\.ignore=\[4\]"):
        read("camel", camel, sequences=ONLY_SEQ2)
    truth = only_video(camel, "camel", sequences=ONLY_SEQ2, classes=["car"], ignore=[4]).targets
    assert truth[["track", "label"]].to_numpy().tolist() == [[3, 0]]


def test_camel_shares_out_whole_sequences(camel):
    data = read("camel", camel, sequences=None)
    assert names(data) == {"train": ["Seq2"], "validation": ["Seq7"], "held_out": ["Seq11"]}
    assert data.modalities == ("thermal",)
    full, empty = (data.videos[split][0].targets for split in ("train", "held_out"))
    assert empty.empty
    assert empty.dtypes.equals(full.dtypes)


def test_one_sequence_is_cut_into_stretches(camel):
    data = read("camel", camel / "seq-2", sequences=None)
    stretches = [list(video.numbers) for (video,) in data.videos.values()]
    assert stretches == [[1, 2, 3, 4], [5], [6]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sequences": {"train": [1]}}, r"only Seq2, Seq7, Seq11.*data\.sequences\.held_out=\["),
        ({"sequences": {"train": [2], "held_out": ["Seq2"]}}, "Seq2 is in both train and held_out"),
        ({"sequences": {"test": [2]}}, "data.sequences.test is not"),
        ({"sequences": {"train": []}}, "lists none"),
        ({"modalities": ["rgb"]}, "Seq7 has no rgb"),
        ({"modalities": ["ir"]}, "data.modalities.* 'rgb' or 'thermal'"),
        ({"classes": ["horse"]}, "horse is none of"),
        ({"classes": 3}, "data.classes"),
        ({"height": 0}, "data.height"),
        ({"fps": 0}, "data.fps"),
        ({"shares": {"train": -1}}, "data.shares"),
    ],
)
def test_camel_names_a_bad_setting(camel, settings, message):
    with pytest.raises(InputError, match=message):
        read("camel", camel, **{"sequences": None} | settings)


def test_mot_tree(tmp_path):
    for name in ("02-DPM", "02-SDP", "04-SDP", "05-SDP"):
        write_mot(tmp_path / "train" / name)
    write_mot(tmp_path / "test" / "01-SDP", labelled=False)
    data = read("mot", tmp_path, height=16)
    expected = {"train": ["02-SDP"], "validation": ["04-SDP"], "held_out": ["01-SDP", "05-SDP"]}
    assert names(data) == expected
    unlabelled, video = data.videos["held_out"]
    assert (unlabelled.targets, video.fps, video.read(2)["rgb"].shape) == (None, 14, (16, 24, 3))
    assert video.targets[["x2", "ignored"]].to_numpy().tolist() == [[4, False], [4, True]]
    assert {"seqinfo.ini", "gt.txt", "000006.jpg"} <= {path.name for path in data.files}


def test_mot_sequence_without_frames(tmp_path):
    write_mot(tmp_path / "a")
    write_rows(tmp_path / "b" / "gt" / "gt.txt")
    with pytest.raises(InputError, match="b has no img1"):
        read("mot", tmp_path)
    assert only_video(tmp_path, "mot", sequences=["a"]).name == "a"
    assert only_video(tmp_path / "a", "mot").name == "a"


def test_videos_of_every_kind_find_their_own_labels(tmp_path):
    for name in ("walk.mp4", "walk_2.mp4", "run_RGB.mp4", "run_IR.mp4", "yard/V.mp4", "bare.mp4"):
        write_video(tmp_path / name)
    write_frames(tmp_path / "yard" / "LWIR")
    write_frames(tmp_path / "frames")
    write_frames(tmp_path, [1], name="thumbnail{}.jpg")
    labels = ["walk_gt.txt", "walk_2_gt.txt", "run.txt", "yard/gt.txt", "frames/gt.txt"]
    for track, name in enumerate(labels):
        write_rows(tmp_path / name, (1, track, *BOX))
    data = read("video", tmp_path, labels="*.txt")
    tracks = {
        video.name: None if video.targets is None else video.targets["track"].item()
        for video in data.videos["held_out"]
    }
    assert tracks == {"walk": 0, "walk_2": 1, "run": 2, "yard": 3, "frames": 4, "bare": None}
    assert data.modalities == ("rgb",)


def test_half_a_pair_keeps_its_modality(tmp_path):
    for name in ("a/visible.mp4", "a/thermal.mp4", "b/thermal.mp4"):
        write_video(tmp_path / name)
    assert read("video", tmp_path).modalities == ("thermal",)


@pytest.mark.parametrize(
    ("label_format", "rows", "labels"),
    [
        ("mot", [(2, 1, *BOX, 1, 2, 1)], [1]),
        ("camel", [(2, 1, 3, *BOX)], [1]),
        ("corners", [(0, 0, 0, 0), (2, 4, 8, 12), (0, 0, 0, 0)], [0]),
    ],
)
def test_label_formats(tmp_path, label_format, rows, labels):
    path = write_video(tmp_path / "a.mp4", 3)
    write_rows(tmp_path / "gt.txt", *rows)
    video = only_video(path, labels="gt.txt", label_format=label_format, classes=["person", "car"])
    assert video.targets[["frame", *XYXY]].to_numpy().tolist() == [[2, 2, 4, 8, 12]]
    assert video.targets["label"].tolist() == labels


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": "*.csv"}, "no video has a file like"),
        ({"labels": "*.txt"}, "both match data.labels"),
        ({"labels": "one.txt", "label_format": "corners"}, "1 rows for 6 frames"),
        ({"labels": "one.txt", "label_format": "yolo"}, "'mot', 'camel' or 'corners'"),
        ({"modality": "depth"}, "data.modality"),
    ],
)
def test_videos_name_a_bad_setting(tmp_path, settings, message):
    write_video(tmp_path / "a.mp4")
    for name in ("one.txt", "two.txt"):
        write_rows(tmp_path / name, BOX)
    with pytest.raises(InputError, match=message):
        read("video", tmp_path, **settings)


@pytest.mark.parametrize("preset", ["camel", "mot", "video"])
def test_an_empty_or_missing_root_is_named(tmp_path, preset):
    for root in (tmp_path, tmp_path / "missing"):
        with pytest.raises(InputError, match=root.name):
            read(preset, root)


def test_real_camel(shared):
    data = read("camel", shared / "data" / "camel")
    assert names(data)["held_out"] == ["Seq4", "Seq5", "Seq9"]
    for video in (video for videos in data.videos.values() for video in videos):
        rows = np.loadtxt(shared / "data" / "camel" / video.name / f"{video.name}-IR.txt")
        assert list(video.numbers) == np.unique(rows[:, 0]).tolist()
        assert len(video.targets) == len(rows)


def test_real_mot(shared):
    sequences = {"held_out": ["TUD-Campus"]}
    video = only_video(shared / "data" / "mot", "mot", sequences=sequences)
    assert (len(video.numbers), len(video.targets), video.fps) == (71, 359, 25)
    assert video.read(71)["rgb"].shape == (360, 480, 3)


@pytest.mark.parametrize("root", ["gtot", "gtot/Quarreling"])
def test_real_gtot(shared, root):
    video = only_video(shared / "data" / root, labels="*.txt", label_format="corners")
    assert (video.name, len(video.numbers), len(video.targets)) == ("Quarreling", 219, 219)
    assert [picture.shape for picture in video.read(219).values()] == [(296, 400, 3)] * 2
