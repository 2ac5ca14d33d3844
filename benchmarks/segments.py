"""Time `measure` against two NumPy pipelines, and the tracker against `measure`, on one thread.

Run as `python benchmarks/segments.py`.
"""

from functools import partial
from timeit import repeat

import numpy as np
from scipy.ndimage import distance_transform_edt
from segments_baseline import classify_by_plane, classify_plainly, measure_with_numpy

from vidoubt.segments import SegmentTracker, measure

CLASSES, HEATMAPS, FRAMES = 17, 9, 8
ROUNDS, REPEATS = 4, 4

CASES = [
    # Rows, columns, regions, share of pixels that take a random class.
    (256, 512, 115, 0),
    (256, 512, 115, 0.028),
    (256, 512, 115, 0.107),
    (90, 120, 40, 0.005),
    (1024, 2048, 400, 0.002),
]


def make_video(rows, cols, regions, speckle, seed=0):
    """Frames of (probs, heatmaps, target): a panning mosaic, misplaced by a little and speckled."""
    rng = np.random.default_rng(seed)
    shape = (rows, cols + 2 * FRAMES)
    empty = np.ones(shape, bool)
    empty.flat[rng.choice(empty.size, regions)] = False
    nearest = distance_transform_edt(empty, return_distances=False, return_indices=True)
    mosaic = rng.integers(CLASSES, size=shape, dtype=np.uint8)[tuple(nearest)]
    for frame in range(FRAMES):
        target = mosaic[:, 2 * frame : 2 * frame + cols].copy()
        labels = np.roll(target, 2, axis=1)
        labels[:, :2] = target[:, :2]
        noisy = rng.random(labels.shape) < speckle
        labels[noisy] = rng.integers(CLASSES, size=noisy.sum())
        target[-rows // 16 :] = 255

        scores = rng.random((CLASSES, rows, cols), np.float32)
        np.put_along_axis(scores, labels[None], rng.uniform(2, 60, labels.shape), axis=0)
        heatmaps = {f"C{i + 1}": rng.random(labels.shape, np.float32) for i in range(HEATMAPS)}
        yield scores / scores.sum(axis=0), heatmaps, target


def best_milliseconds(*functions):
    """Each function's best time. They take turns, so that a busy spell hits all alike."""
    rounds = [[min(repeat(f, number=1, repeat=REPEATS)) for f in functions] for _ in range(ROUNDS)]
    return 1e3 * np.min(rounds, axis=0)


def track(video, **settings):
    tracker = SegmentTracker(**settings)
    for segments in video:
        tracker.update(segments)


def check_agreement(segments, ids, columns):
    row = np.empty(len(segments), int)
    row[segments.ids] = ids
    np.testing.assert_array_equal(row[segments.ids], ids)
    assert columns.keys() == segments.columns.keys()
    for name, values in segments.columns.items():
        np.testing.assert_allclose(values, columns[name][row], rtol=1e-4, atol=1e-5, err_msg=name)


def run_case(rows, cols, regions, speckle):
    video = []
    for probs, heatmaps, target in make_video(rows, cols, regions, speckle):
        video.append(measure(probs, heatmaps=heatmaps, target=target))
    ours = partial(measure, probs, heatmaps=heatmaps, target=target)
    plain, tuned = (
        partial(measure_with_numpy, probs, heatmaps, target, classify=classify)
        for classify in (classify_plainly, classify_by_plane)
    )
    check_agreement(video[-1], *plain())
    check_agreement(video[-1], *tuned())

    trackers = partial(track, video), partial(track, video, track_all=True)
    ours_ms, plain_ms, tuned_ms, *video_ms = best_milliseconds(ours, plain, tuned, *trackers)
    cells = [f"{rows}x{cols}", f"{len(video[-1]):,}", f"{ours_ms:.2f}"]
    for ms in (plain_ms, tuned_ms, *np.divide(video_ms, FRAMES)):
        cells.append(f"{ms:.1f} ({ms / ours_ms:.1f}x)")
    print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    print(f"Milliseconds a frame (multiple of measure); {CLASSES} classes, {HEATMAPS} heatmaps.\n")
    print("| Frame | Segments | `measure` | Plain NumPy | Tuned NumPy | Tracker | `track_all` |")
    print("|---" * 7 + "|")
    for case in CASES:
        run_case(*case)
