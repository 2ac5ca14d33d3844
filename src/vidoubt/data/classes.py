"""Map the ids in label files to classes, and merge rare classes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import MAX_CLASSES, UNLABELLED, Labels
from vidoubt.errors import InputError

UNNAMED = "class "
"""The prefix of the names that classes get when `data.classes` is only a count."""

_UNKNOWN = -1


def class_names(classes: int | Sequence[str]) -> list[str]:
    """The names that `data.classes` gives, as a count or as a list."""
    count = classes if isinstance(classes, int) else len(classes)
    if not 2 <= count <= MAX_CLASSES:
        raise InputError(f"data.classes: there must be 2 to {MAX_CLASSES} classes, not {count}.")
    if isinstance(classes, int):
        return [f"{UNNAMED}{index}" for index in range(count)]
    return as_names(classes)


def as_names(classes: Sequence[object]) -> list[str]:
    """Refuse names such as no, null and 1.10, which YAML and Hydra have turned into values."""
    for name in classes:
        if not isinstance(name, str | int) or isinstance(name, bool):
            raise InputError(f"data.classes: a name was read as {name!r}. Put it in quotes.")
    return [str(name) for name in classes]


class IdTable:
    """A look-up table from id to class. Without a `mapping`, an id is its own class."""

    def __init__(
        self, *, classes: int, ignore: Collection[int], mapping: Mapping[Any, int] | None = None
    ) -> None:
        class_of = {
            int(id_): to for id_, to in (mapping or dict(enumerate(range(classes)))).items()
        }
        for id_, to in class_of.items():
            if to not in range(classes) and to != UNLABELLED:
                raise InputError(f"data.mapping sends {id_} to {to}, beyond {classes} classes.")
        # 255 is ignored by default, so a mapping that names it is the deliberate setting.
        class_of |= {id_: UNLABELLED for id_ in ignore if id_ != UNLABELLED or id_ not in class_of}
        self.classes, self.mapping = classes, class_of
        # One spare entry at each end catches the ids that lie beyond it.
        self._lowest = min(0, *class_of) - 1
        self._table = np.full(max(class_of) - self._lowest + 2, _UNKNOWN, dtype=np.int16)
        self._table[np.array(list(class_of)) - self._lowest] = list(class_of.values())

    def apply(self, ids: NDArray[np.generic], source: Path) -> Labels:
        """Raises `InputError`, which names `source`, for an id that has no class."""
        whole = ids.astype(np.intp)
        labels = self._table.take(whole - self._lowest, mode="clip")
        if (unknown := (labels == _UNKNOWN) | (whole != ids)).any():
            row, col = np.argwhere(unknown)[0]
            raise InputError(
                f"{source}: label {ids[row, col]} at row {row}, column {col} is out of range for "
                f"{self.classes} classes. Check data.classes and data.ignore. {self._advise(ids)}"
            )
        return labels.astype(np.uint8)

    def _advise(self, ids: NDArray[np.generic]) -> str:
        """Suggest a mapping if the frame has one id for each class, such as 0, 128 and 255."""
        if len(found := np.unique(ids).tolist()) != self.classes or ids.dtype.kind not in "iu":
            return "For other ids, set data.mapping."
        guess = ",".join(f"{id_}:{to}" for to, id_ in enumerate(found))
        return f"If each of its ids is a class, set 'data.mapping={{{guess}}}'."


@dataclass(frozen=True)
class ClassMerge:
    """The names of the dataset's classes (`sources`), and the model's class for each."""

    sources: Sequence[str]
    targets: Sequence[int]

    @classmethod
    def of_rarest(
        cls, names: Sequence[str], pixels: Sequence[int], merge_to: int | None
    ) -> ClassMerge:
        """Keep the commonest classes, in their order, and make the rest one last class."""
        if merge_to is None or merge_to >= len(names):
            return cls(list(names), list(range(len(names))))
        by_size = sorted(range(len(names)), key=lambda index: -pixels[index])
        kept = {source: target for target, source in enumerate(sorted(by_size[: merge_to - 1]))}
        return cls(list(names), [kept.get(source, merge_to - 1) for source in range(len(names))])

    @property
    def names(self) -> list[str]:
        name_of: dict[int, str] = {}
        for name, target in zip(self.sources, self.targets, strict=True):
            name_of[target] = "misc" if target in name_of else name
        return [name_of[target] for target in sorted(name_of)]

    def apply(self, labels: Labels) -> Labels:
        table = np.full(UNLABELLED + 1, UNLABELLED, dtype=np.uint8)
        table[: len(self.targets)] = self.targets
        return table[labels]
