import numpy as np
import pytest
from segments.frames import one_hot

from vidoubt.errors import InputError
from vidoubt.segments import measure, pool
from vidoubt.segments.features import OwnFeatures
from vidoubt.segments.names import heatmap_columns

LABELS = np.array([[0, 1, 0, 0, 0]])
PROBS = one_hot(LABELS, 2)


def added(features):
    return OwnFeatures(features).update(measure(PROBS, target=LABELS), PROBS)


def test_own_features_never_see_the_target_and_cannot_spoil_the_measurements():
    def meddle(frame):
        assert measure(PROBS, target=LABELS).columns.keys() - frame.segments.columns == {"iou"}
        frame.segments.ids[:] = 0
        for array in (frame.probs, frame.segments.columns["S"]):
            with pytest.raises(ValueError, match="read-only"):
                array[:] = 0
        return {"x": [True, False, True]}

    segments = added(meddle)
    assert segments.ids.tolist() == [[0, 1, 2, 2, 2]]
    assert segments.columns["x"].tolist() == [1, 0, 1]


def test_own_columns_pool_as_means_by_size_even_if_named_like_a_heatmaps():
    names = heatmap_columns("x")
    columns = added(lambda frame: dict.fromkeys(names, np.array([8, 100, 4]))).columns
    pooled = pool(columns, [0, -1, 0], means=names)[1]
    assert [pooled[name][0] for name in names] == [(8 + 3 * 4) / 4] * 5


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (np.zeros(3), "must return a dict"),
        ({}, "must return a dict"),
        ({"x": [1, 2]}, r"'x' must be 3 numbers, one per segment; got int64 of shape \(2,\)"),
        ({"x": list("abc")}, "'x' must be 3 numbers"),
        ({"x": [1, np.nan, 2]}, "'x' holds nan for segment 1"),
        ({"x": [1, 2, 1e300]}, "'x' holds inf for segment 2"),
        *(({name: [1, 2, 3]}, f"'{name}', whose name is taken") for name in ("E", "time", "iou")),
    ],
)
def test_bad_columns_are_named(returned, message):
    with pytest.raises(InputError, match=message):
        added(lambda frame: returned)


def test_every_frame_must_have_the_same_columns():
    names = iter("xy")
    own = OwnFeatures(lambda frame: {next(names): [1, 2, 3]})
    own.update(measure(PROBS), PROBS)
    with pytest.raises(InputError, match=r"\['y'\], where \['x'\] are expected"):
        own.update(measure(PROBS), PROBS)
    with pytest.raises(InputError, match="must be an object"):
        OwnFeatures(dict)
