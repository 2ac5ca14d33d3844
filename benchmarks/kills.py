"""Kill each study's sweep at random points, run it again, and compare with an undisturbed one.

python benchmarks/kills.py [KILLS_FOR_EACH_STUDY [SEED]]
"""

import json
import os
import pkgutil
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

COMMON = "-m debug=smoke logger=none trainer.epochs=5 trainer.steps_per_epoch=8"
SWEEPS = {
    "segment_quality": "data.size=[48,96] history=2 meta=linear,mlp",
    "feedback": "data.size=[64,96] policy=hybrid,confidence uncertainty=model",
    "action_feedback": "data.size=[64,96] policy=none,hybrid",
}
TRAINING_KILLS = 3
SUREST_SHARE = 0.7
"""Of a step's undisturbed time. A later kill may find it finished."""


def announced_run() -> None:
    """The sweep, which here says on stdout when each of its steps starts and ends."""
    from vidoubt.cli import main as cli
    from vidoubt.cli import summary
    from vidoubt.report.job import Job
    from vidoubt.store import cache
    from vidoubt.training.callbacks import EpochCheckpoint

    def announce(owner: Any, name: str, label: Callable[..., str]) -> None:
        function = getattr(owner, name)

        def run(*arguments: Any) -> Any:
            print("@start", label(*arguments), flush=True)
            result = function(*arguments)
            print("@end", label(*arguments), flush=True)
            return result

        setattr(owner, name, run)

    # Or most kills would land in an import.
    pkgutil.resolve_name("vidoubt.training.trainer")
    announce(cache, "_build_once", lambda folder, _: folder.parent.name)
    announce(Job, "save", lambda job, _: "job_folder" if job.outcome else "job_start")
    announce(summary, "write_report", lambda *_: "report")
    announce(EpochCheckpoint, "on_train_epoch_end", lambda own, *_: f"epoch_{len(own.epochs)}")
    cli.main()


class Sweep:
    def __init__(self, study: str, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        words = [f"experiment={study}", *COMMON.split()[1:], *SWEEPS[study].split(), "-m"]
        self.process = subprocess.Popen(
            [sys.executable, __file__, "child", *words],
            cwd=folder,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def events(self) -> Iterator[list[str]]:
        assert self.process.stdout
        return (line[1:].split() for line in self.process.stdout if line.startswith("@"))


def undisturbed(study: str, folder: Path) -> dict[str, float]:
    """The seconds of each step, the first time that it runs."""
    sweep, started, seconds = Sweep(study, folder), {}, {}
    for event, step in sweep.events():
        if event == "start":
            started[step] = time.perf_counter()
        elif not step.startswith(("epoch", "try", "describe", "job_start")):
            seconds.setdefault(step, time.perf_counter() - started[step])
    assert sweep.process.wait() == 0
    return seconds


def disturbed(study: str, folder: Path, plan: list[tuple[str, float]]) -> tuple[list[str], int]:
    """Where each kill landed, and how many saved epochs were trained again."""
    landed, saved = [], Counter[str]()
    for target, delay in [*plan, (None, 0)]:
        sweep, running = Sweep(study, folder), []
        for event, step in sweep.events():
            if step.startswith("epoch"):
                saved[step] += event == "end"
            elif event == "end":
                running.remove(step)
            else:
                running.append(step)
                # A step that slipped through before its kill hands it on to the report.
                if target and step in (target, "report"):
                    time.sleep(delay if step == target else 0.2)
                    os.killpg(sweep.process.pid, signal.SIGKILL)
                    target = None
        if sweep.process.wait():
            assert sweep.process.returncode == -signal.SIGKILL
            landed.append(running[-1] if running else "between steps")
    assert sweep.process.returncode == 0
    return landed, sum(count - 1 for count in saved.values() if count)


def outcome(folder: Path) -> tuple[list[dict[str, Any]], list[str]]:
    """The scores, without the timings among them, and the digests of the checkpoints."""
    results = pd.read_csv(max(folder.glob("outputs/*/*/results.csv")), dtype=str).fillna("")
    manifests = (json.loads(path.read_text()) for path in folder.glob("*/*/train*/*/manifest.json"))
    digests = [
        file["digest"] for each in manifests for name, file in each.items() if "ckpt" in name
    ]
    return results.filter(regex="^(?!ms_)").to_dict("records"), sorted(digests)


def main(kills: int = 10, seed: int = 0) -> None:
    chance, faults = random.Random(seed), 0
    for study in SWEEPS:
        with TemporaryDirectory() as scratch:
            whole, cut = Path(scratch, "whole"), Path(scratch, "cut")
            seconds = undisturbed(study, whole)
            training = next(step for step in seconds if step.startswith("train"))
            seconds[training] /= TRAINING_KILLS / 2
            steps = [*seconds, *[training] * (TRAINING_KILLS - 1)]
            steps += chance.choices(list(seconds), k=max(kills - len(steps), 0))
            steps = sorted(chance.sample(steps, kills), key=list(seconds).index)
            plan = [(step, chance.uniform(0, SUREST_SHARE * seconds[step])) for step in steps]
            landed, retrained = disturbed(study, cut, plan)
            scores, weights = (a == b for a, b in zip(outcome(whole), outcome(cut), strict=True))
        faults += retrained + (not scores) + (not weights)
        print(f"{study}: {len(landed)} kills, in {dict(Counter(landed))}")
        print(
            f"  same scores: {scores}; same checkpoint files: {weights}; epochs lost: {retrained}"
        )
    sys.exit(faults > 0)


if __name__ == "__main__":
    if sys.argv[1:2] == ["child"]:
        del sys.argv[1]
        announced_run()
    main(*map(int, sys.argv[1:]))
