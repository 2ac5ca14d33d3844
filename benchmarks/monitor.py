"""Time the extended features against `measure`, and a whole monitor, on one thread.

Run as `python benchmarks/monitor.py`.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from segments import CASES, CLASSES, FRAMES, best_milliseconds, make_video

from vidoubt.meta.boosting import Boosting
from vidoubt.meta.fitted import FittedModel
from vidoubt.meta.model import Rows
from vidoubt.monitor import Monitor
from vidoubt.segments import Hindsight, measure
from vidoubt.segments.features import FeatureSpec

TREES, DEPTH = 300, 5


def make_monitor(size, history):
    """Its trees are as many and deep as a real fit's. What they learnt does not affect the time."""
    classes, tracker = list(map(str, range(CLASSES))), {"track_all": False}
    spec = FeatureSpec(classes, [size], [], True, None, history, tracker)
    names = [name for _, group in spec.feature_groups for name in group]
    rng = np.random.default_rng(0)
    windows = rng.random((300, history + 1, len(names) + bool(history)), np.float32)
    rows = Rows(windows, (windows[:, 0, 0] - 0.3).clip(0))
    boosting = Boosting(iterations=TREES, depth=DEPTH, border_count=8, rsm=0.05)
    model = FittedModel.fit(boosting, rows, rows, features=names, seed=0, about=spec._asdict())
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.npz"))
        return Monitor(path)


def time_features(video):
    probs, heatmaps, _ = video[-1]
    seen, hindsight = np.stack([target for *_, target in video[:-1]]), Hindsight()
    plain, extended, forecast, with_hindsight = best_milliseconds(
        lambda: measure(probs),
        lambda: measure(probs, extended=True),
        lambda: measure(probs, heatmaps=heatmaps),
        lambda: hindsight.update(measure(probs, heatmaps=heatmaps, extended=True), seen),
    )
    return [
        f"{after:.1f} ms ({after / before:.2f}x)"
        for before, after in ((plain, extended), (forecast, with_hindsight))
    ]


def watch(monitor, video, draws):
    monitor.reset()
    for probs, *_ in video:
        verdict = monitor.update(probs)
        if draws:
            verdict.overlay()


def time_monitors(video, monitors):
    single, with_history = monitors
    ways = [(single, False), (single, True), (with_history, True)]
    times = best_milliseconds(*(partial(watch, monitor, video, draws) for monitor, draws in ways))
    return [f"{1e3 * FRAMES / ms:.0f}" for ms in times]


if __name__ == "__main__":
    cases = [case for case in CASES if case[:2] == (256, 512)]
    monitors = [make_monitor([256, 512], history) for history in (0, 5)]
    print(f"256x512, {CLASSES} classes. Time of `measure` (multiple of the paper's features),")
    print("then the monitor's frames a second.\n")
    print("| Segments | Extended | With hindsight | Monitor | With overlay | And `history=5` |")
    print("|--:" * 6 + "|")
    for case in cases:
        video = list(make_video(*case))
        cells = [f"{len(measure(video[-1][0])):,}", *time_features(video)]
        print("|", " | ".join(cells + time_monitors(video, monitors)), "|")
