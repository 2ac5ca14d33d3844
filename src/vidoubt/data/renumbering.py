"""Tell labels that are numbered otherwise than a network's classes from a weak network.

A weak network blurs classes, misses them or merges them. Only other numbering makes ids coincide
with classes that are not their own, while those classes' own ids lie elsewhere.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vidoubt.arrays import UNLABELLED
from vidoubt.data.classes import IdTable
from vidoubt.errors import InputError

# Correlations between where an id lies and where a class is predicted.
_FAINT, _CLEAR, _STRIKING = 0.25, 0.5, 0.75
# Shares of all pixels.
_TOO_RARE, _LARGE, _MOST = 0.002, 0.05, 0.85
_MOST_NAMED = 3


class _Id(NamedTuple):
    """A label id, and the predicted class that it coincides with best."""

    number: int
    given: int | None
    """The class that the settings give it."""
    found: int
    correlation: float
    share: float
    recall: float
    """The part of its pixels that is predicted as the `given` class."""


def check_numbering(pixels: Mapping[tuple[int, int], int], table: IdTable) -> None:
    """Refuse shifted or swapped ids. `pixels` counts pairs of a label id and a predicted class."""
    ids = _compare(pixels, table) if pixels else []
    matched = [each for each in ids if each.given != UNLABELLED and each.correlation >= _FAINT]
    moved = [each for each in matched if each.found != each.given]
    if not moved:
        return
    ((offset, count),) = Counter(each.number - each.found for each in moved).most_common(1)
    shifted = [each for each in moved if (each.number - each.found - offset) % table.classes == 0]
    if len(moved) == len(matched) and count >= 2 and _cover(shifted, ids) > 1 / 2:
        cause = f"are shifted by {offset:+} against the softmax's classes"
        mapping = _shifted(ids, offset, table.classes)
    elif not _is_untrained(matched, ids) and (moved := [e for e in moved if _displaces(e, ids)]):
        cause = "are in another order than the softmax's classes"
        is_closed = {each.given for each in moved} == {each.found for each in moved}
        mapping = table.mapping | {each.number: each.found for each in moved} if is_closed else {}
    else:
        return
    moved.sort(key=lambda each: -each.correlation)
    examples = ", ".join(f"id {each.number} on class {each.found}" for each in moved[:_MOST_NAMED])
    guess = ",".join(f"{number}:{to}" for number, to in sorted(mapping.items())) or "ID:CLASS,..."
    raise InputError(
        f"The label ids {cause}: the pixels put {examples}. Give each id its class, as in "
        f"'data.mapping={{{guess}}}'. If the network really errs so, set data.check_ids=false."
    )


def _compare(pixels: Mapping[tuple[int, int], int], table: IdTable) -> list[_Id]:
    numbers, classes = sorted({number for number, _ in pixels}), range(table.classes)
    counts = np.array([[pixels.get((number, to), 0) for to in classes] for number in numbers])
    joint = counts / counts.sum()
    labelled, predicted = joint.sum(1, keepdims=True), joint.sum(0)
    variances = labelled * (1 - labelled) * predicted * (1 - predicted)
    correlations = (joint - labelled * predicted) / np.sqrt(variances.clip(1e-12))
    ids = []
    for number, shares, row in zip(numbers, joint, correlations, strict=True):
        given, found, recall = table.mapping.get(number), int(row.argmax()), 0.0
        if given is not None and given != UNLABELLED:
            recall = shares[given] / shares.sum()
            # An id stays with its own class for as long as it has a fair claim to it.
            found = given if row[given] >= row[found] / 3 else found
        ids.append(_Id(number, given, found, row[found], shares.sum(), recall))
    return [each for each in ids if each.share >= _TOO_RARE]


def _cover(matched: Collection[_Id], ids: Collection[_Id]) -> float:
    """The part of all labelled pixels that the `matched` ids hold, counting one id to a class."""
    largest = {each.found: each.share for each in sorted(matched, key=lambda each: each.share)}
    return sum(largest.values()) / sum(each.share for each in ids if each.given != UNLABELLED)


def _is_untrained(matched: Collection[_Id], ids: Collection[_Id]) -> bool:
    """Such a network sorts pixels by their look, so some ids meet a class, but rarely their own."""
    return sum(each.found == each.given for each in matched) < 2 and _cover(matched, ids) < _MOST


def _displaces(moved: _Id, ids: Collection[_Id]) -> bool:
    """Whether the class that an id lies on has ids of its own, which all lie elsewhere."""
    owners = [each for each in ids if each.given == moved.found]
    if not owners or any(each.recall > 1 / 3 for each in owners):
        return False
    # The network may not know the other class of a swap, so one id can be evidence enough.
    if moved.correlation >= _STRIKING and moved.share >= _LARGE:
        return True
    return all(
        each.found != each.given
        and min(moved.correlation, each.correlation)
        >= (_FAINT if each.found == moved.given else _CLEAR)
        for each in owners
    )


def _shifted(ids: Sequence[_Id], offset: int, classes: int) -> dict[int, int]:
    """The mapping that undoes a shift, which may have wrapped around: 0 minus 1 is 255."""
    seen = {each.number for each in ids}
    mapping = {to + offset: to for to in range(classes) if to + offset >= min({0, *seen})}
    return mapping | {
        each.number: each.found
        for each in ids
        if each.number not in mapping
        and each.found + offset not in seen
        and each.correlation >= _CLEAR
    }
