import numpy as np
import pytest
from hypothesis import given
from segments.frames import assert_columns_close, generators, one_hot, random_frame
from segments.plain_metrics import as_columns, describe

from vidoubt.errors import InputError
from vidoubt.segments import measure, pool


@pytest.fixture
def columns():
    return measure(one_hot(np.array([[0, 1, 1, 0]]), 2)).columns


@given(rng=generators)
def test_equals_measuring_the_union(rng):
    frame = random_frame(rng)
    segments = measure(**frame)
    groups = 10 * segments.columns["label"] + rng.integers(2, size=len(segments))
    groups[1:][rng.random(len(segments) - 1) < 0.2] = -1

    group_ids, pooled = pool(segments.columns, groups)

    assert list(group_ids) == sorted(set(groups) - {-1})
    unions = [groups[segments.ids] == group for group in group_ids]
    rows = [describe(union, frame["probs"], frame["heatmaps"]) for union in unions]
    assert_columns_close(pooled, as_columns(rows))


@pytest.mark.parametrize("rows", [0, 3])
def test_no_groups_give_empty_columns(columns, rows):
    group_ids, pooled = pool({name: c[:rows] for name, c in columns.items()}, np.full(rows, -1))
    assert len(group_ids) == 0
    assert_columns_close(pooled, {name: [] for name in columns})


def test_foreign_columns_are_left_out(columns):
    _, pooled = pool(columns | {"frame": np.arange(3)}, [0, 1, 0])
    assert list(pooled) == list(columns)


@pytest.mark.parametrize("groups", [[0, 1], [0.0, 1.0, 2.0]])
def test_needs_an_integer_per_row(columns, groups):
    with pytest.raises(InputError, match="3 integers"):
        pool(columns, groups)
