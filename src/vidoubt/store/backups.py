"""Make room in a folder without losing anything."""

import shutil
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from pathlib import Path

from vidoubt.errors import InputError

EARLIER = "earlier"
"""The subfolder for results that later ones have replaced."""


def refuse_to_replace(paths: Iterable[Path]) -> None:
    """Raise `InputError` if any of these paths exists."""
    if taken := [str(path) for path in paths if path.exists(follow_symlinks=False)]:
        raise InputError(
            f"This would overwrite what vidoubt did not write, or what was edited since: "
            f"{', '.join(taken)}. Move it, or choose another folder."
        )


def set_aside(
    folder: Path, name: str, files: Sequence[Path], needed: Collection[Path] = ()
) -> Path:
    """Move the `files`, in order, to the same places under `earlier/<name>`, which is returned.

    Those that are still `needed` are copied. A move that was killed goes on in the same place.
    """
    places = [path.relative_to(folder) for path in files]
    homes = (folder / EARLIER / (f"{name}_{n}" if n > 1 else name) for n in count(1))
    home = next(each for each in homes if not any((each / place).exists() for place in places))
    for path, place in zip(files, places, strict=True):
        (home / place).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copy2 if path.resolve() in needed else shutil.move)(path, home / place)
        if path.parent != folder and not any(path.parent.iterdir()):
            path.parent.rmdir()
    return home
