"""How long the command takes when it has nothing to compute.

python benchmarks/launch.py [OVERRIDE...]

Overrides replace the sweep of 40 jobs that is repeated.
"""

import subprocess
import sys
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

REPEATS = 3
SWEEP = "debug=smoke cell_states=range(10) meta=linear,boosting strength=weak,strong"


def seconds(arguments: list[str], folder: str, fails: bool = False) -> float:
    start = perf_counter()
    command = [sys.executable, "-m", "vidoubt", *arguments]
    process = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert bool(process.returncode) == fails, process.stderr
    return perf_counter() - start


def main(*overrides: str) -> None:
    sweep = ["-m", *(overrides or SWEEP.split())]
    cases = {
        "--help": (["--help"], False),
        "A mistyped key": (["-m", "experiment=history", "histroy=1,2"], True),
        "A wrong value": (["history=-1"], True),
        "The sweep again, logger=none": ([*sweep, "logger=none"], False),
        "The sweep again, logged to wandb": (sweep, False),
    }
    with TemporaryDirectory() as folder:
        print(f"The sweep, the first time: {seconds([*sweep, 'logger=none'], folder):.1f} s")
        for name, (arguments, fails) in cases.items():
            taken = median(seconds(arguments, folder, fails) for _ in range(REPEATS))
            print(f"{name}: {taken:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
