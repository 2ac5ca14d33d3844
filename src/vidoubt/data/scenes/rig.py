"""How cameras are held: on the car, or by someone who stands in the road."""

import numpy as np

from vidoubt.data.scenes.camera import Viewpoint
from vidoubt.data.scenes.motion import Drive, Pose, Wobble

FOCAL_WIDTHS = 1.4  # A long lens, so that people are more than a few pixels wide.
AIM_RAD = (0.08, 0.22)
SWAY_RAD, SWAY_PERIOD_S = 0.03, 7.0
BUMP_SHARE = 0.15

STAND_X_M, STAND_AIM_RAD, STAND_PITCH_RAD = -1.8, 0.2, -0.1
# The most that a handheld camera strays at full motion.
OFF_CENTRE_RAD, PAN_RAD, TILT_RAD, ZOOM_STOPS, SHAKE_RAD = 0.06, 0.17, 0.05, 0.35, 0.02
SWEEP_PERIOD_S, SHAKE_PERIOD_S = 2.5, 0.35
SHUTTER_S = 1 / 40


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


class Handheld:
    """Stays in one place. It pans, tilts, zooms and shakes in proportion to `motion`."""

    def __init__(self, rng: np.random.Generator, *, z: float, motion: float) -> None:
        self.rest = Pose(STAND_X_M, z, rng.uniform(-STAND_AIM_RAD, STAND_AIM_RAD))
        self._off_centre = rng.uniform(-OFF_CENTRE_RAD, OFF_CENTRE_RAD)
        self._sweeps = [Wobble(rng, period=SWEEP_PERIOD_S) for _ in range(3)]
        self._shakes = [Wobble(rng, period=SHAKE_PERIOD_S) for _ in range(2)]
        self._motion = motion

    def view(self, time_s: float) -> Viewpoint:
        pan, tilt, zoom = (sweep(time_s) for sweep in self._sweeps)
        sideways, upwards = (SHAKE_RAD * shake(time_s) for shake in self._shakes)
        heading = self.rest.heading + self._motion * (self._off_centre + PAN_RAD * pan + sideways)
        pitch = STAND_PITCH_RAD + self._motion * (TILT_RAD * tilt + upwards)
        focal = FOCAL_WIDTHS * 2 ** (self._motion * ZOOM_STOPS * zoom)
        return Viewpoint(self.rest._replace(heading=heading), pitch, focal)

    def smear(self, time_s: float) -> tuple[float, float]:
        """Picture widths right and down that the view's centre moves during one exposure."""
        opens, closes = self.view(time_s - SHUTTER_S / 2), self.view(time_s + SHUTTER_S / 2)
        right, down = opens.pose.heading - closes.pose.heading, closes.pitch - opens.pitch
        return opens.focal * right, opens.focal * down
