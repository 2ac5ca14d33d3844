import cv2
import numpy as np
import pandas as pd
import pytest
from samples import label_video
from scipy.ndimage import gaussian_filter

from vidoubt.data.leaks import Content
from vidoubt.data.neighbours import grow_chains, sketch
from vidoubt.data.records import Video
from vidoubt.errors import InputError
from vidoubt.meta.splits import VideoSplit

FILM, OTHER, THIRD = (label_video(100, seed, size=(48, 64)) for seed in range(3))
SHUFFLE = np.random.default_rng(0).permutation(100)


def video(name, frames, first=0, **kind):
    return Video(name, range(first, first + len(frames)), lambda at: frames[at - first], **kind)


def content(**by_split):
    videos = [each for split in by_split.values() for each in split]
    return Content(by_split, (sketch(each.read(at)) for each in videos for at in each.numbers))


def cut(moments, **kind):
    return [video(f"part {at}", FILM[each], **kind) for at, each in enumerate(moments)]


def pan(seed, frames=30):
    strip = gaussian_filter(np.random.default_rng(seed).normal(size=(96, 256, 3)), (6, 6, 0))
    strip = (128 + 800 * strip).clip(0, 255).astype(np.uint8)
    return [{"rgb": strip[:, 2 * at : 2 * at + 128].copy()} for at in range(frames)]


@pytest.mark.parametrize(
    ("moments", "is_stills"),
    [
        (np.arange(100).reshape(20, 5)[SHUFFLE[SHUFFLE < 20]], False),
        ([SHUFFLE], False),
        ([SHUFFLE], True),
        (SHUFFLE[:, None], False),
        ([np.tile(np.arange(100), 2)], False),
        ([np.arange(70), np.arange(60, 100)], False),
    ],
    ids=["clips", "shuffled", "stills", "single frames", "played twice", "overlapping"],
)
def test_no_fold_fits_on_frames_near_its_test_frames(moments, is_stills):
    places = content(held_out=cut(moments, is_stills=is_stills)).places()
    moment = np.concatenate(moments)
    assert places["unit"].nunique() == 1
    split = VideoSplit(count=5, gap=10, validation=0.15)
    splits = split(pd.factorize(places["unit"])[0], places["position"].to_numpy())
    for train, validation, test in splits.each:
        assert np.abs(moment[[*train, *validation], None] - moment[test]).min() >= 5
    train, validation, _ = split.whole(np.zeros(len(moment), int), places["position"].to_numpy())
    assert np.abs(moment[train, None] - moment[validation]).min() >= 5


def test_a_shuffled_folder_of_several_videos_is_walked_one_video_at_a_time():
    frames, moment = np.vstack([FILM, OTHER, THIRD]), np.random.default_rng(0).permutation(300)
    places = content(held_out=[video("all", frames[moment])]).places()
    film = moment[places["position"].argsort()] // 100
    assert np.count_nonzero(np.diff(film)) < 15  # 2 at best, and 34 by a plain spanning tree


def test_long_chains_meet_only_at_their_ends():
    lines = [[at, at + 1] for at in [*range(29), *range(30, 59)]]
    assert grow_chains(np.array([*lines, [15, 45], [29, 30]])).tolist() == [*lines, [29, 30]]
    assert grow_chains(np.array([*lines, [15, 60]])).tolist() == [*lines, [15, 60]]


@pytest.mark.parametrize(
    ("moments", "warning"),
    [
        (
            np.arange(100).reshape(20, 5),
            "such as part 0, part 1, part 2 and 17 more. They count as 1",
        ),
        ([SHUFFLE], "The frames of part 0 are not in time order"),
        ([SHUFFLE[SHUFFLE < 30]], "The frames of part 0 are not in time order"),
    ],
    ids=["clips", "shuffled", "short and shuffled"],
)
def test_a_warning_tells_where_content_overrules_names(caplog, moments, warning):
    content(held_out=[video("a", FILM), video("b", OTHER)]).places()
    assert not caplog.messages
    content(held_out=cut(moments)).places()
    assert [warning in message for message in caplog.messages] == [True]


def test_different_videos_stay_apart_though_they_share_blank_frames():
    blank = np.zeros_like(FILM[:20])
    names = {"a": FILM, "b": OTHER, "c": THIRD}
    a, b, c = (video(name, np.vstack([blank, film, blank])) for name, film in names.items())
    found = content(train=[a], held_out=[b, c])
    assert found.bordering_frames() == {}
    places = found.places()
    assert places["unit"].tolist() == ["b"] * 140 + ["c"] * 140
    assert places["position"].tolist() == list(range(280))


def test_clips_that_name_one_source_are_one_unit():
    clips = [video("a", FILM, cut_from="film"), video("b", OTHER, cut_from="film")]
    places = content(held_out=[*clips, video("c", THIRD)]).places()
    assert places.groupby("video")["unit"].first().tolist() == ["film", "film", "c"]


@pytest.mark.parametrize("copy", [FILM, FILM[::2], FILM[:, ::2, ::2]], ids=["same", "rate", "size"])
def test_a_copied_video_is_refused_with_both_names(copy):
    with pytest.raises(InputError, match=r"c \(held_out\) is a copy of a \(held_out\)"):
        content(held_out=[video("a", FILM), video("b", OTHER), video("c", copy)])


def test_a_smaller_compressed_copy_of_camera_video_is_refused():
    def degraded(shot):
        _, data = cv2.imencode(".jpg", cv2.resize(shot["rgb"], (64, 48)), [1, 50])
        return {"rgb": cv2.imdecode(data, cv2.IMREAD_COLOR)}

    train = [video("a", pan(0)), video("b", pan(1))]
    assert content(train=train, held_out=[video("c", pan(2))]).bordering_frames() == {}
    with pytest.raises(InputError, match=r"c \(held_out\) is a copy of b \(train\)"):
        content(train=train, held_out=[video("c", list(map(degraded, pan(1))))])


@pytest.mark.parametrize("shared", [FILM[40:50], FILM[[5, 70]]], ids=["stretch", "scattered"])
def test_training_frames_that_are_also_held_out_are_refused(shared):
    with pytest.raises(InputError, match=r"a \(held_out\) shows the same moments as b \(train\)"):
        content(train=[video("b", np.vstack([OTHER, shared]))], held_out=[video("a", FILM)])


@pytest.mark.parametrize("name", ["a", "another name"])
def test_training_stops_ten_frames_before_the_held_out_part(name):
    found = content(train=[video("a", FILM[:60])], held_out=[video(name, FILM[60:], first=60)])
    assert found.bordering_frames() == {"train": [list(range(50, 60))]}


def test_the_gap_shrinks_to_leave_a_short_video_its_clips():
    found = content(train=[video("a", FILM[:8])], held_out=[video("a", FILM[8:], first=8)])
    assert found.bordering_frames(least_run=6) == {"train": [[6, 7]]}


def test_a_video_too_short_for_any_gap_is_warned_of(caplog):
    found = content(train=[video("a", FILM[:8])], held_out=[video("a", FILM[8:], first=8)])
    assert found.bordering_frames(least_run=8) == {"train": []}
    assert caplog.messages == ["The train frames are too few to leave a gap to the next split's."]


def test_clips_of_one_video_that_interleave_in_the_splits_are_refused():
    clips = cut(np.arange(100).reshape(20, 5))
    with pytest.raises(InputError, match=r"part 0 \(train\) and part 1 \(held_out\) are cut from"):
        content(train=clips[::2], held_out=clips[1::2]).bordering_frames()


def test_videos_that_are_all_blank_keep_their_names():
    blank = np.zeros_like(FILM[:2])
    places = content(held_out=[video("a", blank), video("b", blank)]).places()
    assert places[["unit", "position"]].values.tolist() == [["a", 0], ["a", 1], ["b", 2], ["b", 3]]


def test_a_training_still_that_is_also_held_out_is_left_out():
    stills = np.stack([label_video(1, seed, size=(48, 64))[0] for seed in range(60)])
    train, test = video("a", stills[:50], is_stills=True), video("b", stills[49:], is_stills=True)
    assert 49 in content(train=[train], held_out=[test]).bordering_frames()["train"][0]
