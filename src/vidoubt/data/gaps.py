"""Tell from frame numbers where a video is broken."""

from collections.abc import Sequence
from itertools import groupby
from statistics import median_low


def find_joined(steps: Sequence[int]) -> list[bool]:
    """Whether each step from one frame number to the next joins its two frames.

    Steps near the median do, since timestamps jitter, and longer ones are gaps. A stretch of much
    shorter ones is a video of its own at a higher rate, which nothing else joins.
    """
    if not steps:
        return []
    usual = median_low(steps)
    is_short = [step <= usual / 2 and step < usual for step in steps]
    beside = [False, *is_short, False]
    is_usual = [
        abs(step - usual) < usual / 2 and not any(beside[at : at + 3])
        for at, step in enumerate(steps)
    ]
    joined: list[bool] = []
    for (short, regular), stretch in groupby(zip(is_short, is_usual, strict=True)):
        start, count = len(joined), len(list(stretch))
        if short:
            joined += find_joined(steps[start : start + count])
        else:
            # Where frames also come closer, a lone long step is a gap rather than a lower rate.
            joined += [regular and (count > 1 or not any(is_short))] * count
    return joined
