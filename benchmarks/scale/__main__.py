"""Time every feature at a usual size and at ten times that, with peak memory. Runs on Linux.

python benchmarks/scale [WORD...]

With words, only the rows that hold one of them run. Each size of each case gets a new process.
An API case leaves out imports, compilation and its inputs: its memory is what the work adds. A
command's figures are those of its whole process, with an empty cache. All data are generated.
"""

import sys
from importlib import import_module

from harness import CASES

AREAS = ["readers", "segments", "boxes", "scores", "networks", "reports", "commands"]
HEADS = ["Feature", "Interface", "Size at 1x", "s", "s at 10x", "Ratio", "MB", "MB at 10x", "Ratio"]
LEAST_MB = 1  # Less than this is noise, and would make a ratio of it.


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main(words: list[str]) -> None:
    for area in AREAS:
        import_module(area)
    cases = [case for case in CASES if any(map(case.is_about, words or [""]))]
    if not cases:
        sys.exit(f"No row holds {' or '.join(words)}.")
    print_row(HEADS)
    print_row(["---"] * 3 + ["--:"] * 6)
    for case in cases:
        usual, large = case.measure(case.size), case.measure(10 * case.size)
        seconds = usual.seconds, large.seconds
        megabytes = max(usual.megabytes, LEAST_MB), max(large.megabytes, LEAST_MB)
        print_row([*case.labels, *growth(*seconds, ".2f"), *growth(*megabytes, ",.0f")])


def growth(usual: float, large: float, style: str) -> list[str]:
    return [f"{usual:{style}}", f"{large:{style}}", f"{large / usual:.1f}"]


if __name__ == "__main__":
    main(sys.argv[1:])
