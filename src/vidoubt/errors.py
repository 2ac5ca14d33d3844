"""The one exception that users see without a traceback."""

from collections.abc import Callable, Iterable, Sequence


class InputError(ValueError):
    """A fault in the user's files or settings. The message names the file or key."""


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
