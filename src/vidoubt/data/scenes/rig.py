"""How the paired cameras are mounted on the car."""

import numpy as np

from vidoubt.data.scenes.camera import Viewpoint
from vidoubt.data.scenes.motion import Drive, Wobble

FOCAL_WIDTHS = 1.4  # A long lens, so that people are more than a few pixels wide.
AIM_RAD = (0.08, 0.22)
SWAY_RAD, SWAY_PERIOD_S = 0.03, 7.0
BUMP_SHARE = 0.15


class Gimbal:
    """Looks towards one pavement, and takes out the car's swerves and most of its bumps."""

    def __init__(self, rng: np.random.Generator, drive: Drive) -> None:
        self.aim = float(rng.choice([-1, 1]) * rng.uniform(*AIM_RAD))
        self._sway = Wobble(rng, period=SWAY_PERIOD_S)
        self._drive = drive

    def view(self, time_s: float) -> Viewpoint:
        heading = self.aim + SWAY_RAD * self._sway(time_s)
        pose = self._drive.pose(time_s)._replace(heading=heading)
        return Viewpoint(pose, BUMP_SHARE * self._drive.pitch(time_s), FOCAL_WIDTHS)
