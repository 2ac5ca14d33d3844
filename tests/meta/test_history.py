import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from vidoubt.meta.history import history_windows

sightings = st.sets(st.tuples(st.integers(0, 3), st.integers(0, 8)), min_size=1)


def test_an_absent_track_repeats_its_next_later_values():
    tracks = pd.DataFrame({"track": [7, 7, 8], "time": [1, 4, 3], "S": [10, 40, 99]})
    rows = pd.DataFrame({"track": [7], "time": [4], "S": [25]})
    (window,) = history_windows(rows, tracks, ["S"], history=4)
    assert window.tolist() == [[25, 0], [25, 1], [25, 1], [10, 0], [10, 1]]


@given(sightings, st.integers(1, 5))
def test_windows_match_a_plain_lookup(seen, history):
    tracks = pd.DataFrame([(k, t, 100 * k + t) for k, t in seen], columns=["track", "time", "S"])
    rows = tracks.assign(S=-1)
    windows = history_windows(rows, tracks, ["S"], history)
    for (track, time, value), window in zip(rows.to_numpy(), windows, strict=True):
        for lag in range(1, history + 1):
            is_present = (track, time - lag) in seen
            value = 100 * track + time - lag if is_present else value
            assert window[lag].tolist() == [value, not is_present]
    np.testing.assert_array_equal(windows[:, :1, :-1], history_windows(rows, None, ["S"], 0))
