import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from samples import label_video
from scipy.ndimage import convolve, distance_transform_edt

from vidoubt.data.classes import ClassMerge
from vidoubt.data.labels import fill_unlabelled, resize, smooth
from vidoubt.data.stills import animate

label_maps = arrays(
    np.uint8,
    array_shapes(min_dims=2, max_dims=2, max_side=12),
    elements=st.sampled_from([0, 1, 7, 255]),
)


@given(label_maps, st.sampled_from([1, 3, 5]))
def test_smoothing_is_the_argmax_of_box_filtered_indicators(labels, kernel):
    box = np.ones((kernel, kernel), int)
    present = np.unique(labels)
    votes = [convolve((labels == each).astype(int), box, mode="constant") for each in present]
    np.testing.assert_array_equal(smooth(labels, kernel), present[np.argmax(votes, axis=0)])


@given(label_maps.filter(lambda labels: (labels != 255).any()))
def test_filling_takes_a_nearest_label(labels):
    filled = fill_unlabelled(labels)
    nearest = distance_transform_edt(labels == 255)
    assert 255 not in filled
    for label in np.unique(filled):
        # OpenCV's distances are within 3% of Euclid's.
        assert (distance_transform_edt(labels != label) <= 1.03 * nearest)[filled == label].all()


def test_a_frame_with_no_label_is_filled_with_class_0():
    assert not fill_unlabelled(np.full((3, 3), 255, np.uint8)).any()


def test_resizing_samples_pixel_centres():
    labels = np.arange(54, dtype=np.uint8).reshape(6, 9)
    np.testing.assert_array_equal(resize(labels, (2, 3)), labels[1::3, 1::3])


def test_the_rarest_classes_become_misc():
    merge = ClassMerge.of_rarest(list("abcde"), [5, 90, 1, 70, 3], merge_to=3)
    assert merge.names == ["b", "d", "misc"]
    assert merge.apply(np.array([[0, 1, 2, 3, 4, 255]], np.uint8)).tolist() == [
        [2, 0, 2, 1, 2, 255]
    ]


def test_an_animated_still_moves_through_its_window():
    still = label_video(1, size=(80, 120))[0]
    rng = np.random.default_rng(0)
    clip = animate(still, frames=11, corner=(8, 12), size=(20, 30), things=[3], rng=rng)
    agreement = (clip == still[::2, ::2][8:28, 12:42]).mean(axis=(1, 2))
    assert agreement[5] > 0.7
    assert max(agreement[0], agreement[10]) < agreement[5] - 0.2
