"""Find the faults of many files in one go, so that they need not be mended one run at a time."""

from collections.abc import Callable, Iterable, Sequence

from vidoubt.errors import InputError


class Problems(InputError):
    """Reads as the first of `messages`."""

    def __init__(self, messages: Sequence[str]) -> None:
        super().__init__(messages)
        self.messages = messages

    def __str__(self) -> str:
        first, *others = self.messages
        return f"{first} `vidoubt check` lists {len(others)} more." if others else first


def try_all[Item, Result](
    attempt: Callable[[Item], Result], items: Iterable[Item]
) -> dict[Item, Result]:
    results, messages = {}, []
    for item in items:
        try:
            results[item] = attempt(item)
        except InputError as error:
            messages.append(str(error))
    if messages:
        raise Problems(messages)
    return results
