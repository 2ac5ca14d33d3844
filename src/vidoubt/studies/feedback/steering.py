"""From a job's `policy` and `sensor` keys to its `Camera`, and the checks of a user's own classes.

A class gets only the keys that its constructor names, so that a user's need not accept ours.
"""

import traceback
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vidoubt.arrays import Size
from vidoubt.boxes.detections import Detections, Observation
from vidoubt.camera.budget import bit_costs, check_bandwidth
from vidoubt.camera.policies import PER_BIT, RANKING, THRESHOLDS, Policy
from vidoubt.camera.sensor import Sensor
from vidoubt.data.footage.records import MODALITIES, CameraSet
from vidoubt.errors import InputError
from vidoubt.store.cache import StageCache
from vidoubt.store.formats import read_record, read_table, write_record
from vidoubt.studies.building import ANY_ARGUMENT, check_node, named_arguments
from vidoubt.studies.config import Idle, Node, unknown_key
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.feedback.config import LoopConfig, PolicyConfig, SensorConfig
from vidoubt.studies.feedback.rollout import Camera

POLICY, SENSOR = (f"{each.__module__}.{each.__name__}" for each in (Policy, Sensor))

_THRESHOLDS = ("th_conf", "th_low", "th_high", "th_worth")
_OUR_KEYS = {"policy": PolicyConfig.__required_keys__, "sensor": SensorConfig.__required_keys__}
_DRY_RUN_DETECTIONS = (3, 0, 1, 3)


@dataclass(frozen=True)
class Part:
    """The config of a policy or a sensor, under `key`, and the arguments that its class names."""

    key: str
    config: Mapping[str, Any]
    names: Sequence[str]

    @property
    def target(self) -> str:
        return self.config["_target_"]

    @property
    def own_keys(self) -> list[str]:
        """Those that a user has added."""
        return [name for name in self.config if name not in _OUR_KEYS[self.key]]

    def takes(self, name: str) -> bool:
        is_open = ANY_ARGUMENT in self.names and name in self.own_keys
        return name in self.names or is_open or name.startswith("_")  # Hydra's, such as _partial_.

    def node(self, **more: Any) -> Node:
        return {name: each for name, each in {**self.config, **more}.items() if self.takes(name)}


@dataclass
class Steering:
    """What a job's config says of the camera."""

    config: LoopConfig
    cache: StageCache

    @cached_property
    def policy(self) -> Part:
        return self._part("policy", self.config.policy)

    @cached_property
    def sensor(self) -> Part:
        return self._part("sensor", self.config.sensor)

    @property
    def is_open_loop(self) -> bool:
        """`policy=none` is the baseline of any sweep: whole frames, whatever the classes."""
        return self.config.policy["name"] == "none"

    @property
    def has_own_part(self) -> bool:
        return (self.policy.target, self.sensor.target) != (POLICY, SENSOR)

    @property
    def ignores_name(self) -> bool:
        """Whether `policy.name` changes nothing, as the user's class does not take it."""
        is_read = self._is_ours or self.policy.takes("name")
        return not is_read and self.config.policy["name"] != "learned"

    @property
    def label(self) -> str:
        """The policy's name in reports. A user's class does not go by one of our names."""
        name = self.config.policy["name"]
        return name if name and (self._is_ours or name not in THRESHOLDS) else self.policy.target

    @property
    def mbps(self) -> float | None:
        """The bandwidth to hold. A baseline in the same sweep, which gives no region, has none."""
        can_hold = self._sensor_holds_mbps or self._gives_regions
        return self.config.policy["mbps"] if can_hold else None

    def check_settings(self) -> None:
        name = self.config.policy["name"]
        if self._is_ours:
            check_node({"_target_": POLICY, "name": name}, "policy", supplied=["classes"])
            if self._budget and name not in RANKING:
                raise InputError(
                    f"policy.mbps sets one threshold: use one of {', '.join(RANKING)}."
                )

    def modalities(self, available: Sequence[str]) -> list[str]:
        """List those that the sensor reads, in turn."""
        config = self.config
        first = config.policy["modality"] or config.sensor["modality"] or available[0]
        read = [first]
        if config.sensor["alternate"] and not self.is_open_loop:
            read += [name for name in MODALITIES if name != first]
        if missing := [name for name in read if name not in available]:
            cause = f"Reading {first}" if first in missing else "Modality control"
            raise InputError(
                f"{cause} needs {missing[0]} frames, and data has only {[*available]}."
            )
        return read

    def camera(self, available: Sequence[str]) -> Camera:
        """Leave out what this job does not read, so that jobs alike share their loop."""
        config, modalities = self.config, self.modalities(available)
        if self.is_open_loop:
            sensor = {"_target_": SENSOR, "modalities": modalities}
        else:
            sensor = self.sensor.node(modalities=modalities, mbps=self.mbps, **self._steps)
        if self._is_ours:
            reads = {key: self.policy.config[key] for key in ("name", *self._policy_reads)}
            policy = {"_target_": POLICY, **reads}
        else:
            policy = self.policy.node()
        return Camera(sensor, policy, config.regions, self._budget, config.noise, config.seed)

    def idle_keys(self) -> list[Idle]:
        return [*self._idle_policy_keys(), *self._idle_sensor_keys()]

    def _idle_policy_keys(self) -> Iterator[Idle]:
        by_policy = "with this policy", "policy policy.name"
        for name in (*_THRESHOLDS, "thrift", "scale"):
            is_unread, key = name not in self._policy_reads, f"policy.{name}"
            if not self._is_ours:
                yield Idle(is_unread, key, f"as {self.policy.target} does not take it")
            elif self._budget and name in _THRESHOLDS:
                yield Idle(True, key, "as policy.mbps takes its place")
            yield Idle(is_unread, key, *by_policy)
        yield Idle(not self._gives_regions, "regions", *by_policy)
        yield Idle(not (self._gives_regions or self._sensor_holds_mbps), "policy.mbps", *by_policy)
        yield Idle(self.ignores_name, "policy.name", "with your own policy", only_swept=True)
        own = ["_target_", *self.policy.own_keys]
        yield Idle(self.is_open_loop, " ".join(f"policy.{name}" for name in own), *by_policy)

    def _idle_sensor_keys(self) -> Iterator[Idle]:
        sensor, takes = self.sensor, self.sensor.takes
        controls = " ".join(f"sensor.{name}" for name in sensor.config if name != "modality")
        yield Idle(self.is_open_loop, controls, "with this policy", "policy policy.name")
        is_named = bool(self.config.policy["modality"])
        yield Idle(is_named, "sensor.modality", "as the policy names the modality", "policy")
        for kind in self._steps:
            is_off = not (sensor.config[kind] or takes(f"n_{kind}"))
            yield Idle(
                is_off, f"sensor.n_{kind}", f"without {kind} control", f"sensor sensor.{kind}"
            )
        reaches_as = {f"n_{kind}": kind for kind in self._steps}
        reaches_as |= dict.fromkeys(("alternate", "modality"), "modalities")
        for name in () if self.is_open_loop else sorted(_OUR_KEYS["sensor"]):
            is_unread = not (takes(name) or takes(reaches_as.get(name, name)))
            yield Idle(is_unread, f"sensor.{name}", f"as {sensor.target} does not take it")

    @property
    def _is_ours(self) -> bool:
        return self.is_open_loop or self.policy.target == POLICY

    @property
    def _gives_regions(self) -> bool:
        return not self._is_ours or self.config.policy["name"] not in ("none", "floor")

    @property
    def _sensor_holds_mbps(self) -> bool:
        return not self.is_open_loop and "mbps" in self.sensor.names

    @property
    def _budget(self) -> float | None:
        return None if self._sensor_holds_mbps else self.mbps

    @property
    def _policy_reads(self) -> list[str]:
        if not self._is_ours:
            return list(self.policy.node())
        thresholds = THRESHOLDS[name := str(self.config.policy["name"])]
        reads = [] if self._budget else list(thresholds)
        reads += ["scale"] * bool({"th_low", "th_high"} & {*thresholds})
        return reads + ["thrift"] * (name in PER_BIT)

    @property
    def _steps(self) -> dict[str, int]:
        """`spatial` and `temporal` as `Sensor` takes them: the step, or 1 without that control."""
        sensor = self.sensor.config
        return {k: sensor[f"n_{k}"] if sensor[k] else 1 for k in ("spatial", "temporal")}

    def _part(self, key: str, config: Mapping[str, Any]) -> Part:
        target = {"_target_": config["_target_"]}
        if config["_target_"] in (POLICY, SENSOR):
            return Part(key, config, named_arguments(target, key))
        listed = self.cache.run(list_arguments, node=target, key=key)
        return Part(key, config, read_record(listed / "arguments.json")["names"])


def check_policy_names(jobs: Sequence[Steering]) -> None:
    """Refuse to run one class of the user's under the names of several of our policies."""
    names: dict[str, set[str]] = defaultdict(set)
    for job in jobs:
        if job.ignores_name and (name := job.config.policy["name"]) in THRESHOLDS:
            names[job.policy.target].add(str(name))
    for target, own in names.items():
        if len(own) > 1:
            raise InputError(
                f"The policies {', '.join(sorted(own))} would all run {target}. To set it beside "
                f"them, sweep 'policy={{name:confidence}},{{_target_:{target}}}'."
            )


def check_own_keys(parts: Sequence[Part]) -> None:
    """Refuse an added key that no class of a sweep takes. The others' jobs pass over it."""
    for part in parts:
        for name in part.own_keys:
            if not any(name in each.config and each.takes(name) for each in parts):
                known = {*_OUR_KEYS[part.key], *part.names} - {ANY_ARGUMENT}
                keys = [f"{part.key}.{each}" for each in known]
                raise unknown_key(f"{part.key}.{name}", keys, part.target)


def list_arguments(folder: Path, *, node: Node, key: str) -> None:
    """Stage: read a class's signature. Cached, so that a finished job need not import it."""
    write_record(folder / "arguments.json", {"names": named_arguments(node, key)})


def try_camera(folder: Path, *, camera: Camera, data: DataSource) -> None:
    """Stage: run a user's policy and sensor on a few frames, with made-up detections."""
    dataset: CameraSet = data.open()
    video, counts = dataset.videos["held_out"][0], iter(_DRY_RUN_DETECTIONS)
    frames = [video.read(video.numbers[0])] * len(_DRY_RUN_DETECTIONS)

    def observe(image: np.ndarray) -> Observation:
        detections = _made_up(next(counts), image.shape[:2])
        return Observation(detections, detections)

    try:
        list(camera.steer(frames, observe, classes=len(dataset.classes), fps=video.fps))
    except InputError:
        raise
    except Exception as error:
        places = traceback.extract_tb(error.__traceback__)
        raise InputError(
            f"A dry run of {camera.policy['_target_']} with {camera.sensor['_target_']} failed at "
            f"{places[-1].filename}:{places[-1].lineno}. {type(error).__name__}: {error}"
        ) from error


def _made_up(count: int, size: Size) -> Detections:
    corners = np.linspace(0.1, 0.6, count)[:, None]
    scores = np.linspace(0.9, 0.1, count)
    return Detections(
        boxes=(corners + np.array([0, 0, 0.2, 0.3])) * np.tile(size[::-1], 2),
        labels=np.zeros(count, np.int64),
        scores=scores,
        entropy=(1 - scores) / 2,
        variance=np.ones((count, 4)),
        information=(1 - scores) / 10,
        support=np.ones((count, 3)),
        quality=scores,
    )


def check_bandwidths(folder: Path, *, camera: Camera, mbps: float, frames: Path) -> None:
    """Stage: refuse a bandwidth that the sensor cannot hold on some video of `frames`."""
    videos = read_table(frames, ["video", "fps", "rows", "columns"]).drop_duplicates()
    for video, fps, rows, columns in videos.itertuples(index=False):
        check_bandwidth(mbps, bit_costs(camera.build_sensor(fps), (rows, columns)), fps, video)
