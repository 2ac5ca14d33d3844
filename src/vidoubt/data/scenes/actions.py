"""Each action as a posture at any time. Time is 0 in the middle of the clip."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vidoubt.data.scenes.figure import SHIN_M, SIDES, THIGH_M, Bone, Posture


class Manner(NamedTuple):
    """How one person does whatever they do."""

    tempo: float
    """Strides or jumps a second."""
    phase: float
    """In [0, 1)."""
    vigour: float
    """Scales the joints' travel; 1 is average."""
    hand: int
    """-1 for left, 1 for right."""

    def angle(self, time_s: float) -> float:
        return math.tau * (self.tempo * time_s + self.phase)


Action = Callable[[float, Manner], Posture]


def _walk(time_s: float, manner: Manner) -> Posture:
    angle, reach = manner.angle(time_s), 0.33 * manner.vigour
    swing = reach * SIDES * math.sin(angle)
    # A knee folds while its leg swings through, and is straight while it bears the weight.
    fold = np.maximum(SIDES * math.cos(angle + 0.4), 0) ** 2
    stride_m = 4 * (THIGH_M + SHIN_M) * math.sin(reach)
    return Posture(
        thigh=Bone(swing + 0.3 * fold),
        shin=Bone(swing - 0.6 * fold),
        upper_arm=Bone(-swing, 0.1),
        forearm=Bone(0.35 - 1.3 * swing, 0.1),
        lean=0.05,
        advance=stride_m * manner.tempo * time_s,
    )


def _crouch(time_s: float, manner: Manner) -> Posture:
    done = 0.5 + 0.75 * manner.tempo * time_s + 0.3 * (manner.phase - 0.5)
    depth = manner.vigour * math.sin(math.pi / 2 * min(max(done, 0), 1)) ** 2
    # The trunk and arms go forwards to keep the weight over the feet.
    return Posture(
        thigh=Bone(1.5 * depth, 0.2 * depth),
        shin=Bone(-0.65 * depth),
        upper_arm=Bone(0.8 * depth, 0.1),
        forearm=Bone(0.25 + 1.2 * depth, 0.1),
        lean=0.6 * depth,
    )


def _wave(time_s: float, manner: Manner) -> Posture:
    raised, angle = manner.hand == SIDES, 2 * manner.angle(time_s)
    # The hand goes round an oval, so it moves when seen from the side too.
    nod, sway = 0.35 * manner.vigour * math.cos(angle), 0.55 * manner.vigour * math.sin(angle)
    return Posture(
        upper_arm=Bone(np.where(raised, 2.2, 0.0), np.where(raised, 0.8, 0.1)),
        forearm=Bone(np.where(raised, 2.8 + nod, 0.25), np.where(raised, 0.2 + sway, 0.1)),
    )


def _star_jump(time_s: float, manner: Manner) -> Posture:
    angle = manner.angle(time_s)
    spread = manner.vigour * (1 - math.cos(angle)) / 2
    # The feet land when they are together and when they are widest apart.
    leg = Bone(0.0, 0.05 + 0.35 * spread)
    return Posture(
        thigh=leg,
        shin=leg,
        upper_arm=Bone(0.0, 0.3 + 2.1 * spread),
        forearm=Bone(0.0, 0.35 + 2.5 * spread),
        lift=0.12 * abs(math.sin(angle)),
    )


def _rewound(action: Action) -> Action:
    """The same postures in the opposite order, so that no single frame tells the two apart."""
    return lambda time_s, manner: action(-time_s, manner)


ACTIONS: dict[str, Action] = {
    "walk_forwards": _walk,
    "walk_backwards": _rewound(_walk),
    "crouch_down": _crouch,
    "stand_up": _rewound(_crouch),
    "wave": _wave,
    "star_jump": _star_jump,
}
