import re

import numpy as np
import pytest

from vidoubt.errors import InputError
from vidoubt.segments import measure

PROBS = np.full((4, 20, 30), 0.25)
HEATMAP = np.zeros((20, 30))
TARGET = np.zeros((20, 30), int)


def spoil(array, value):
    """A copy with `value` at row 18, column 7, in class 2 if it has classes."""
    array = array.copy()
    array[(2, 18, 7)[-array.ndim :]] = value
    return array


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"probs": spoil(PROBS, np.nan)}, "nan at class 2, row 18, column 7"),
        ({"probs": spoil(PROBS, np.inf)}, "inf at class 2, row 18, column 7"),
        ({"probs": spoil(PROBS, -np.inf).astype(np.float16)}, "-inf at class 2, row 18"),
        ({"probs": spoil(PROBS, 0.3)}, "sums to 1.05 at row 18, column 7"),
        ({"probs": np.log(PROBS)}, "logits"),
        ({"probs": PROBS * 9}, "logits"),
        ({"probs": np.array([1.5, -0.5]).reshape(2, 1, 1)}, "-0.5 at class 1"),
        ({"probs": PROBS.transpose(1, 2, 0)}, "sums to 1 over axis 2"),
        ({"probs": PROBS.transpose(1, 0, 2)}, "sums to 1 over axis 1"),
        ({"probs": PROBS.transpose(1, 2, 0), "target": TARGET}, "sums to 1 over axis 2"),
        ({"probs": np.full((256, 3, 4), 0.25)}, "sums to 1 over axis 2"),
        ({"probs": np.ones((1, 3, 3))}, "2 to 255 classes"),
        ({"probs": np.full((256, 3, 3), 1 / 256)}, "2 to 255 classes"),
        ({"probs": PROBS[None]}, "(classes, rows, columns)"),
        ({"probs": PROBS[:, :0]}, "(classes, rows, columns)"),
        ({"probs": PROBS.astype(int)}, "must hold floats"),
        ({"heatmaps": {"C1": spoil(HEATMAP, np.nan)}}, "'C1' holds nan at row 18, column 7"),
        ({"heatmaps": {"C1": spoil(HEATMAP, -np.inf)}}, "'C1' holds -inf at row 18, column 7"),
        ({"heatmaps": {"C1": spoil(HEATMAP, 1e300)}}, "'C1' holds inf at row 18, column 7"),
        ({"heatmaps": {"C1": HEATMAP.T}}, "'C1' has shape (30, 20)"),
        ({"heatmaps": {"C1": HEATMAP + 1j}}, "real numbers"),
        ({"heatmaps": {1: HEATMAP}}, "non-empty string"),
        ({"heatmaps": {"E": HEATMAP}}, "clashes with the column 'E'"),
        ({"heatmaps": {"P3": HEATMAP}}, "clashes with the column 'P3'"),
        ({"heatmaps": {"iou": HEATMAP}}, "clashes with the column 'iou'"),
        ({"heatmaps": {"A_in": HEATMAP, "A": HEATMAP}}, "'A' clashes with the column 'A_in'"),
        ({"target": spoil(TARGET, 4)}, "4 at row 18, column 7"),
        ({"target": spoil(TARGET, -1)}, "-1 at row 18, column 7"),
        ({"target": spoil(TARGET, 256)}, "256 at row 18, column 7"),
        ({"target": TARGET[1:]}, "target has shape (19, 30)"),
        ({"target": HEATMAP}, "must hold integers"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        measure(**{"probs": PROBS} | arguments)
