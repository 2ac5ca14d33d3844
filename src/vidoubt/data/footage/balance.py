"""Pick and order action clips, so that every part of them shows every action."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from zlib import crc32

from vidoubt.data.footage.tubes import Clip
from vidoubt.errors import InputError


def find_sources(clips: Iterable[Clip], pattern: str | None) -> dict[str, str]:
    """The video that each clip was cut from, by the clip's name."""
    if pattern is None:
        return {clip.name: clip.name for clip in clips}
    try:
        rule = re.compile(str(pattern))
    except re.error as error:
        raise InputError(f"data.source is not a regular expression: {error}.") from error
    sources = {}
    for clip in clips:
        if not ((match := rule.search(clip.name)) and match.groupdict().get("source")):
            raise InputError(
                f"data.source finds no (?P<source>...) in {clip.name}. "
                "With data.source=null, each clip is its own source video."
            )
        sources[clip.name] = match["source"]
    return sources


def pick_validation(
    clips: Sequence[Clip], source_of: Callable[[Clip], str], share: float
) -> set[str]:
    """Source videos that hold up to `share` of each action's clips, but never an action's last."""
    if not isinstance(share, int | float) or not 0 <= share < 1:
        raise InputError(f"data.validation must be at least 0 and below 1, not {share!r}.")
    held: dict[str, Counter[str]] = defaultdict(Counter)
    for clip in clips:
        held[source_of(clip)].update([*clip.tubes] or [clip.action])
    total: Counter[str] = Counter(action for each in held.values() for action in each.elements())
    taken: Counter[str] = Counter()
    picked = set()

    def take(source: str, most: float) -> None:
        after = {action: taken[action] + count for action, count in held[source].items()}
        if all(n <= round(most * total[each]) and n < total[each] for each, n in after.items()):
            taken.update(held[source])
            picked.add(source)

    # A checksum shuffles alike on every machine, whatever the seed or the list's order.
    shuffled = sorted(held, key=lambda source: (crc32(source.encode()), source))
    for source in shuffled:
        take(source, share)
    # An action whose sources are all above the share gives its smallest.
    for source in sorted(shuffled, key=lambda source: held[source].total()):
        if share and not all(taken[action] for action in held[source]):
            take(source, 1)
    return picked


def take_turns(clips: Iterable[Clip], group_of: Callable[[Clip], str]) -> list[Clip]:
    """Every group's first clip, then every group's second, and so on."""
    groups = defaultdict(list)
    for clip in clips:
        groups[group_of(clip)].append(clip)
    return [clip for turn in zip_longest(*groups.values()) for clip in turn if clip]
