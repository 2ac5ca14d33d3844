"""The share of a frame's time that goes to the sensor, the policy, the predictor and SORT.

python benchmarks/camera.py THERMAL_VIDEO CHECKPOINT
"""

import sys
from pathlib import Path

from timing import Stopwatch

from vidoubt.boxes import Sort
from vidoubt.camera.host import track_by_class
from vidoubt.camera.loop import run_loop
from vidoubt.camera.policies import Policy
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import Sensor
from vidoubt.data.footage.frames import ImageReader
from vidoubt.models.detector import Detector
from vidoubt.models.observer import Observer

FRAMES = 300
CONTROLS = {"spatial": {"spatial": 2}, "temporal": {"temporal": 3}}


def main(path: str, checkpoint: str) -> None:
    video = ImageReader(Path(path), "thermal")
    frames = [{"thermal": video.read(n, video.size)} for n in video.frames.numbers[:FRAMES]]
    detector = Detector.load(Path(checkpoint))
    observer, threshold = Observer(detector), float(detector.threshold)
    observer(frames[0]["thermal"])
    policy = Policy(name="hybrid", classes=len(detector.classes) + 1)
    for control, steps in CONTROLS.items():
        watch, sort, predictor = Stopwatch(), Sort(), RegionPredictor()
        sensor = Sensor(modalities=["thermal"], **steps)
        sensor.capture = watch.timed("sensor", sensor.capture)
        predictor.update = watch.timed("predictor", predictor.update)
        for step in run_loop(
            frames,
            sensor=sensor,
            observer=watch.timed("detector", observer),
            policy=watch.timed("policy", policy),
            predictor=predictor,
        ):
            sure = step.sight.plain[step.sight.plain.scores >= threshold]
            watch.timed("SORT", track_by_class)(sort, sure.boxes, sure.labels)
        parts = ", ".join(
            f"{name} {1000 * s / len(frames):.2f}" for name, s in watch.seconds.items()
        )
        share = 1 - watch.seconds["detector"] / sum(watch.seconds.values())
        print(f"{control}: {share:.1%} outside the detector (ms a frame: {parts})")


if __name__ == "__main__":
    main(*sys.argv[1:])
