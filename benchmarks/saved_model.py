"""Score a saved meta model on later frames of a video, which took no part in making it.

Run as `python benchmarks/saved_model.py MODEL METASEG_FOLDER FRAMES_TO_SKIP`.
"""

import sys

import pandas as pd

from vidoubt.data.softmax import read_metaseg
from vidoubt.monitor import Monitor
from vidoubt.scores.meta import calibration_scores, meta_scores
from vidoubt.segments import measure


def predicted_rows(monitor, video):
    for time, number in enumerate(video.numbers):
        frame = video.read(number)
        verdict = monitor.update(frame.probs)
        measured = measure(frame.probs, target=frame.target).columns
        names = ("p_false_positive", "predicted_iou", "iou_low", "iou_high")
        yield pd.DataFrame({name: getattr(verdict, name) for name in names}).assign(
            iou=measured["iou"][measured["S_in"] > 0], time=time, unit=0
        )


def main(model, root, skipped):
    (video,) = read_metaseg(root=root, classes=None, ignore=[255], class_axis=2).videos
    rows = pd.concat(predicted_rows(Monitor(model), video.part(int(skipped), None))).dropna()
    rows = rows.assign(p_calibrated=rows["p_false_positive"], is_false=rows["iou"] == 0)
    scores = meta_scores(rows) | calibration_scores(rows)
    print(f"{len(rows)} segments in {rows['time'].nunique()} frames")
    for name in ("auroc", "r2", "ece", "interval_coverage", "interval_width"):
        print(f"{name}: {scores[name].value:.3f}")
    frames = rows.groupby("time")[["p_calibrated", "is_false"]].sum()
    agreement = frames.corr("spearman").iloc[0, 1]
    print(f"rank correlation of a frame's expected and true false segments: {agreement:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
