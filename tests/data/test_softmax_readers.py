import numpy as np
import pytest
from samples import save_png, softmax_video, write_metaseg, write_metaseg_frame, write_npy

from vidoubt.data.softmax import read_metaseg, read_npy, read_unlabelled
from vidoubt.errors import InputError


def metaseg(root, classes=None):
    return read_metaseg(root=root, classes=classes, ignore=[255], class_axis=2)


def npy(root, labels=None, class_axis=0):
    return read_npy(root=root, labels=labels, classes=None, ignore=[255], class_axis=class_axis)


def frames_of(data):
    return [video.read(number) for video in data.videos for number in video.numbers]


@pytest.mark.parametrize(("write", "read"), [(write_metaseg, metaseg), (write_npy, npy)])
def test_frames_come_back_in_order_with_classes_first(tmp_path, write, read):
    frames = frames_of(read(write(tmp_path, frames=12)))
    probs, truth = softmax_video(12)
    np.testing.assert_array_equal([frame.probs for frame in frames], probs)
    np.testing.assert_array_equal([frame.target for frame in frames], truth)


def test_picture_names_reveal_videos_and_gaps(tmp_path):
    (probs,), (truth,) = softmax_video(1)
    pictures = ["a/1.png", "a/2.png", "a/3.png", "a/9.png", "b/1.png"]
    for index, picture in enumerate(pictures):
        write_metaseg_frame(tmp_path / f"probs_{index}.hdf5", probs.T, truth.T, picture)
    assert [video.runs() for video in metaseg(tmp_path).videos] == [[[1, 2, 3], [9]], [[1]]]


@pytest.mark.parametrize("key", ["file_names", "image_path"])
@pytest.mark.parametrize("form", ["/data/{}_{:06}.png", "/data/{}/{}.jpg", r"D:\data\{}_{}.PNG"])
def test_every_version_of_metaseg_names_its_pictures(tmp_path, key, form):
    (probs,), (truth,) = softmax_video(1)
    for index, place in enumerate([("north", 0), ("south", 0), ("north", 1), ("south", 1)]):
        path = tmp_path / f"input{index}.hdf5"
        write_metaseg_frame(path, probs.T, truth.T, form.format(*place), key)
    for videos in (metaseg(tmp_path).videos, read_unlabelled(tmp_path, [])):
        found = [(video.name[-5:], video.runs()) for video in videos]
        assert found == [("north", [[0, 1]]), ("south", [[0, 1]])]


def test_labels_may_lie_in_a_folder_of_their_own(tmp_path):
    (probs,), (truth,) = softmax_video(1)
    np.save(tmp_path / "probs_4.npy", probs.transpose(1, 2, 0))
    save_png(tmp_path / "truth" / "gt_004.png", truth)
    (frame,) = frames_of(npy(tmp_path, labels=tmp_path / "truth", class_axis=-1))
    np.testing.assert_array_equal(frame.target, truth)


def test_labels_counted_from_1_beside_arrays_from_0_are_refused(tmp_path):
    write_npy(tmp_path, frames=3)
    (tmp_path / "0.png").rename(tmp_path / "3.png")
    with pytest.raises(InputError, match=r"0\.npy has no label PNG numbered 0"):
        npy(tmp_path)


def test_a_pickle_is_not_loaded(tmp_path):
    np.save(write_npy(tmp_path, frames=1) / "0.npy", np.array([{}]))
    with pytest.raises(InputError, match=r"0\.npy cannot be read"):
        npy(tmp_path)


def test_a_truncated_file_is_named(tmp_path):
    path = write_metaseg(tmp_path, frames=3) / "probs_1.hdf5"
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match=r"probs_1\.hdf5 cannot be read"):
        metaseg(tmp_path)


def test_a_wrong_class_count_is_named(tmp_path):
    with pytest.raises(InputError, match=r"has 4 classes, not the 5 of data\.classes"):
        frames_of(metaseg(write_metaseg(tmp_path, frames=1), classes=5))
