"""Pick a data set's sequences by the lists in `data.sequences`."""

from collections.abc import Callable, Collection, Mapping, Sequence

from vidoubt.data.records import ROLES
from vidoubt.errors import InputError

Listed = Mapping[str, Sequence[int | str]] | Sequence[int | str] | None
"""Names by role, or names to share out, or None to share out all."""


def pick_sequences(
    listed: Listed, found: Collection[str], name_of: Callable[[object], str] = str
) -> dict[str, str | None]:
    """The role of each sequence in use; None leaves it to `data.shares`."""
    if listed is None:
        return dict.fromkeys(found)
    by_role: Mapping = listed if isinstance(listed, Mapping) else {None: listed}
    roles: dict[str, str | None] = {}
    for role, names in by_role.items():
        key = f"data.sequences.{role}" if role else "data.sequences"
        if role not in (*ROLES, None):
            raise InputError(f"{key}: the roles are {', '.join(ROLES)}.")
        for name in map(name_of, [names] if isinstance(names, int | str) else names or []):
            if name not in found:
                raise InputError(
                    f"{key} lists {name}, but data.root holds only {', '.join(found)}. "
                    f"{_advice(next(iter(found)), by_role=role is not None)}"
                )
            if roles.setdefault(name, role) != role:
                raise InputError(f"data.sequences: {name} is in both {roles[name]} and {role}.")
    if not roles:
        raise InputError(f"data.sequences lists none of {', '.join(found)}.")
    return roles


def _advice(example: str, *, by_role: bool) -> str:
    lists = (
        f"data.sequences.train=[] data.sequences.validation=[] data.sequences.held_out=[{example}]"
    )
    return (
        f"List yours, as in {lists if by_role else f'data.sequences=[{example}]'}, "
        "or share them all out with data.sequences=null."
    )
