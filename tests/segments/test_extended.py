import numpy as np
import pytest
from hypothesis import given
from segments.frames import assert_columns_close, blocky_labels, generators, one_hot, random_frame
from segments.plain_metrics import as_columns

from vidoubt.errors import InputError
from vidoubt.segments import Hindsight, measure, pool
from vidoubt.segments.names import HINDSIGHT


def plain_context(segments, probs):
    labels, columns = probs.argmax(axis=0), segments.columns
    padded = np.pad(segments.ids, 1, constant_values=-1)
    sides = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
    entropy, rows = columns["E"][segments.ids], np.indices(labels.shape)[0]
    for row, label in enumerate(columns["label"]):
        own, kin = segments.ids == row, labels == label
        across = np.concatenate([side[own] for side in sides])
        classes = columns["label"][across[(across != row) & (across >= 0)]]
        yield {
            **{f"N{c}": np.sum(classes == c) / max(len(classes), 1) for c in range(len(probs))},
            "kin_size": np.log(kin.sum()),
            "kin_share": np.log(own.sum() / kin.sum()),
            "kin_count": np.sum((columns["label"] == label) & (columns["S_in"] > 0)),
            "kin_wins": kin.sum() / probs[label].sum(),
            "kin_E": entropy[kin].mean(),
            "kin_E_offset": entropy[own].mean() - entropy[kin].mean(),
            "kin_row_offset": rows[own].mean() - rows[kin].mean(),
        }


@given(generators)
def test_extended_columns_match_their_definitions_and_change_no_others(rng):
    frame = random_frame(rng)
    paper, extended = measure(**frame), measure(**frame, extended=True)
    added = {name: v for name, v in extended.columns.items() if name not in paper.columns}
    assert_columns_close(added, as_columns(list(plain_context(paper, frame["probs"]))))
    for name, values in paper.columns.items():
        np.testing.assert_array_equal(extended.columns[name], values)


def plain_hindsight(labels, ids, old_labels, seen):
    old = measure(one_hot(old_labels, 3), target=seen[-1])
    old_iou = np.where(old_labels == labels, old.columns["iou"][old.ids], np.nan)
    for row in range(ids.max() + 1):
        own = ids == row
        known = old_iou[own & ~np.isnan(old_iou)]
        yield {
            "earlier_iou": known.mean() if len(known) else -0.2,
            **{f"held_{n}": np.log1p((seen[-n:] == labels).all(0)[own].sum()) for n in (1, 2, 4)},
        }


@given(generators)
def test_hindsight_judges_the_earlier_forecast_of_the_last_seen_frame(rng):
    size, horizon, context = tuple(rng.integers(1, 12, 2)), rng.integers(1, 4), rng.integers(1, 6)
    forecasts = [blocky_labels(rng, size, 3) for _ in range(4)]
    hindsight = Hindsight(horizon)
    for time, labels in enumerate(forecasts):
        seen = np.stack([blocky_labels(rng, size, 4) for _ in range(context)])
        seen[seen == 3] = 255
        segments = hindsight.update(measure(one_hot(labels, 3)), seen)
        old = forecasts[time - horizon] if time >= horizon else labels
        expected = as_columns(list(plain_hindsight(labels, segments.ids, old, seen)))
        assert_columns_close({name: segments.columns[name] for name in HINDSIGHT}, expected)


def test_extended_columns_pool_as_means_by_size():
    columns = measure(one_hot(np.array([[0, 1, 0, 0, 0, 2]]), 3), extended=True).columns
    pooled = pool(columns, [0, -1, 0, -1])[1]
    assert pooled["N2"] == pytest.approx([(1 * 0 + 3 * 0.5) / 4])
    assert list(pooled) == list(columns)


def test_bad_input_is_named():
    probs, seen = one_hot(np.eye(4, dtype=int), 2), np.zeros((2, 4, 4), int)
    segments, hindsight = measure(probs), Hindsight()
    hindsight.update(segments, seen)
    for arguments, message in [
        ((segments, seen[0]), r"shape \(frames, 4, 4\)"),
        ((segments, seen * 1.0), "integer labels"),
        ((segments, seen - 1), "must hold 0 to 255"),
        ((segments.select([True, False]), seen), "every segment"),
        ((measure(probs[:, :3]), seen[:, :3]), "call reset"),
    ]:
        with pytest.raises(InputError, match=message):
            hindsight.update(*arguments)
    with pytest.raises(InputError, match="clashes with the column 'N1'"):
        measure(probs, heatmaps={"N1": probs[0]}, extended=True)
