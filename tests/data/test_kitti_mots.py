import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco
from samples import read, save_png

from vidoubt.data.kitti_mots import run_lengths
from vidoubt.data.labels import resize
from vidoubt.errors import InputError

# Runs of 3, 2, 1, 2, 4; of 0, 12; and of 11, 1, whose text begins with a semicolon.
ROWS = ["1 1001 1 3 4 32103", "1 10000 10 3 4 0<", "3 2001 2 3 4 ;1"]
EMPTY = [[0] * 4] * 3
FRAMES = [
    EMPTY,
    [[255, 1, 1, 255], [255, 1, 1, 255], [255] * 4],
    EMPTY,
    [[0] * 4, [0] * 4, [0, 0, 0, 2]],
]


def encode(mask):
    return coco.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()


def frames_of(root, text, size=(3, 4)):
    (root / "0000.txt").write_bytes(text.encode())
    (video,) = read("kitti_mots", root, sequences={}, size=size).videos["held_out"]
    return [video.read(number).tolist() for number in video.numbers]


@given(st.integers(0, 5000), st.lists(st.integers(1, 5000), min_size=1, max_size=30))
def test_runs_are_those_that_coco_encoded(first, others):
    lengths = [first, *others]
    column = np.repeat(np.arange(len(lengths)) % 2, lengths)[:, None]
    assert run_lengths(encode(column)).tolist() == lengths


def test_a_backslash_is_a_digit():
    assert run_lengths("\\1o0").tolist() == [12 + 32, 31]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(ROWS),
        "\n".join(ROWS[::-1]),
        "\ufeff" + " \r\n\r\n".join(ROWS) + "\r\n",
        "Sequence 0\nframe id class height width rle\n# checked\n" + "\n".join(ROWS),
        *("\n".join(ROWS).replace(" ", separator) for separator in ("\t", ",", ";", ", ", "  ")),
    ],
)
def test_frames_without_a_row_are_empty_and_objects_lie_over_ignored_regions(tmp_path, text):
    assert frames_of(tmp_path, text) == FRAMES


@pytest.mark.parametrize("stored", [(375, 1242), (370, 1224), (374, 1238), (40, 400)])
def test_pixels_are_those_of_resizing_the_whole_frame(tmp_path, stored):
    labels = np.random.default_rng(0).integers(3, size=stored, dtype=np.uint8)
    rows = [f"0 1 {label} {stored[0]} {stored[1]} {encode(labels == label)}" for label in (1, 2)]
    assert frames_of(tmp_path, "\n".join(rows), (96, 320)) == [resize(labels, (96, 320)).tolist()]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("4 1 1 3 4", " is not a row"),
        ("-1 1 1 3 4 0<", " is not a row"),
        ("4 1 3 3 4 0<", ": class 3 is none"),
        ("4 1 1 4 3 0<", " is 4x3, but"),
        ("4 1 1 0 0 0", ": a frame of 0x0"),
        ("4000000000 1 1 3 4 0<", ": frame 4000000000 is beyond"),
        ("4 1 1 3 4 321", ": the mask's 6 pixels do not make up 3x4"),
        ("4 1 1 3 4 0=", ": the mask's 13 pixels"),
        ("4 1 1 3 4 0a", ": the mask is cut short"),
        ("4 1 1 3 4 =O", ": the mask has a run of impossible length"),
        ("4 1 1 3 4 0 12", ": the mask is not COCO's"),
        ("4 1 1 3 4 0ü", ": the mask is not COCO's"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=rf"0000\.txt, line 4{message}"):
        frames_of(tmp_path, "\n".join([*ROWS, row]))


def test_an_empty_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"0000\.txt has no row"):
        frames_of(tmp_path, "\n")


@pytest.fixture
def full_set(tmp_path):
    (tmp_path / "instances_txt").mkdir()
    for number in range(21):
        save_png(tmp_path / f"instances/{number:04}/000000.png", [[0]])
        mask = np.ones((3 + number % 4, 8))
        row = f"{number} 1001 1 {len(mask)} 8 {encode(mask)}\n"
        (tmp_path / f"instances_txt/{number:04}.txt").write_text(row)
    return tmp_path


def test_all_21_videos_read_at_one_size(full_set):
    splits = read("kitti_mots", full_set).videos
    assert [int(video.name) for video in splits["train"]] == [0, 1, 4, 5, 12, 17, 19]
    assert [*map(len, splits.values())] == [7, 1, 13]
    for video in (video for videos in splits.values() for video in videos):
        assert video.runs() == [range(int(video.name) + 1)]
        np.testing.assert_array_equal(video.read(video.numbers[-1]), np.ones((96, 320)))


def test_a_list_of_held_out_videos_leaves_the_others_unused(full_set):
    data = read("kitti_mots", full_set, sequences={"train": ["0008"], "held_out": [2]})
    assert [[video.name for video in each] for each in data.videos.values()] == [
        ["0008"],
        [],
        ["0002"],
    ]


@pytest.mark.parametrize(
    ("sequences", "message"),
    [
        ({"train": [1], "validation": [1]}, "names video 1 twice"),
        ({"train": [21]}, "names video 21, which"),
    ],
)
def test_bad_sequences_are_refused(full_set, sequences, message):
    with pytest.raises(InputError, match=rf"data\.sequences {message}"):
        read("kitti_mots", full_set, sequences=sequences)


@pytest.mark.filterwarnings("ignore:__array__ implementation")
def test_real_frames_equal_cocos_decoding(shared):
    root = shared / "data/kitti-mots"
    videos = {v.name: v for each in read("kitti_mots", root).videos.values() for v in each}
    assert (len(videos), sum(len(video.numbers) for video in videos.values())) == (17, 6235)
    for name, video in videos.items():
        rows = [
            line.split() for line in (root / f"instances_txt/{name}.txt").read_text().splitlines()
        ]
        frame, _, _, height, width, _ = rows[len(rows) // 2]
        labels = np.zeros((int(height), int(width)), np.uint8)
        for row in (row for row in rows if row[0] == frame):
            mask = coco.decode({"size": labels.shape, "counts": row[5]})
            labels[mask > 0] = {"1": 1, "2": 2, "10": 255}[row[2]]
        np.testing.assert_array_equal(video.read(int(frame)), resize(labels, (96, 320)))
