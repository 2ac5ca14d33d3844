"""Whether a ± is as large as the real spread, and a 95% interval holds the true score that often.

One network runs once over a large pool of generated videos. Datasets are then drawn from the
pool, with videos of uneven length, and each is scored as a job would score it. The true score is
the mean over the datasets, and the real spread is their deviation.

Run as `python benchmarks/intervals.py FOLDER [DATASETS]`. The pools are cached in FOLDER.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from vidoubt.errors import InputError
from vidoubt.meta.evaluation import evaluate
from vidoubt.meta.linear import Linear
from vidoubt.meta.splits import VideoSplit
from vidoubt.scores.detection import detection_scores, match_detections
from vidoubt.scores.meta import meta_scores
from vidoubt.scores.significance import pool
from vidoubt.segments.features import paper_groups
from vidoubt.store.formats import read_record, read_table

FORECASTS = (
    "data.size=[64,128] model.context=4 trainer.epochs=4 trainer.steps_per_epoch=100 "
    "trainer.weak_epoch=1 features=paper cell_states=0 meta=linear baselines=[] split.count=2 "
    "data.videos={train:12,validation:2,held_out:200} data.frames=44"
)
DETECTIONS = (
    "-m experiment=quickstart_feedback policy=rgb_only,confidence data.videos.held_out=200 "
    "film.videos=0 uncertainty=none"
)
FIRST_DRAW = 200
"""The earlier draws served to choose the method, so they would flatter it."""
VIDEOS = (3, 5, 10, 20)
BLOCK = 10
RATES = ("acc", "auroc", "map")


def run(folder, name, command):
    """Each job's cache entries, by stage."""
    places = [f"cache_dir={folder / 'cache'}", f"hydra.run.dir={folder / name}", "logger=none"]
    vidoubt = [sys.executable, "-m", "vidoubt", *command.split(), *places]
    subprocess.run(vidoubt, check=True, stdout=subprocess.DEVNULL)
    jobs = [folder / name / str(n) for n in (0, 1)] if "-m" in command else [folder / name]
    stages = (json.loads((job / "provenance.json").read_text())["stages"] for job in jobs)
    return [{Path(place).parent.name: folder / "cache" / place for place in job} for job in stages]


def draw(frames, videos, seed):
    """A dataset's frames. Its videos keep from a quarter to all of theirs."""
    rng, by_video = np.random.default_rng([videos, seed]), frames.groupby("video").indices
    drawn = [by_video[name] for name in rng.choice(list(by_video), videos, replace=False)]
    if videos > 1:
        drawn = [times[: round(len(times) * rng.uniform(0.25, 1))] for times in drawn]
    return frames.iloc[np.concatenate(drawn)].reset_index(names="was").reset_index(names="time")


def within(rows, frames):
    rows = rows[rows["time"].isin(frames["was"])].rename(columns={"time": "was"})
    return frames[["was", "time", "video"]].merge(rows)


def segment_scores(rows, features, frames):
    rows = within(rows, frames)
    video, time = pd.factorize(rows["video"])[0], rows["time"].to_numpy()
    splits = VideoSplit(count=10, gap=10, validation=0.15)(video, time)
    model = Linear(penalties=[0.03, 0.01, 0.003, 0.001])

    def predictions(names):
        windows, iou = rows[names].to_numpy(np.float32)[:, None], rows["iou"].to_numpy()
        return evaluate(model, windows, iou, splits, groups={}, seed=0, workers=1).predictions

    try:
        tested = predictions(features)
    except InputError:  # Too few false segments: a job would refuse this dataset too.
        return None
    scores, entropy = meta_scores(tested), meta_scores(predictions(["E"]))
    blocks = meta_scores(tested.assign(unit=time[tested["row"]] // BLOCK))
    return {
        **scores,
        **{f"{name}, gain": scores[name].minus(entropy[name]) for name in ("auroc", "r2")},
        **{f"{name}, by blocks": blocks[name] for name in ("auroc", "r2")},
    }


def box_scores(loops, targets, frames):
    settings = {"classes": range(targets["label"].max() + 1), "threshold": 0.5, "rule": "trapezoid"}
    full, steered = (
        detection_scores(within(found, frames), within(targets, frames), frames, **settings)["map"]
        for found in loops
    )
    return {"map": full, "map, gain": steered.minus(full)}


def judge(score, frames, videos, count):
    """A row for each score."""
    seeds = range(FIRST_DRAW, FIRST_DRAW + count)
    results = Parallel(-1)(delayed(score)(draw(frames, videos, seed)) for seed in seeds)
    results = list(filter(None, results))
    for name in results[0]:
        summaries = [pool([each[name]]) for each in results]
        is_rate = name.removesuffix(", by blocks") in RATES
        table = pd.DataFrame(
            (s.value, s.deviation, *(s.rate_interval if is_rate else s.interval)) for s in summaries
        ).dropna()
        value, deviation, low, high = table.to_numpy().T
        yield {
            "score": name,
            "videos": videos,
            "datasets": len(table),
            "reported / real": np.sqrt(np.mean(deviation**2)) / value.std(ddof=1),
            "coverage %": 100 * np.mean((low <= value.mean()) & (value.mean() <= high)),
        }


def segments(folder, count):
    measured = run(folder, "forecasts", FORECASTS)[0]["measure_forecasts"]
    rows = read_table(measured / "segments.parquet").query("S_in > 0").dropna(subset="iou")
    classes = read_record(measured / "network.json")["classes"]
    features = [name for _, group in paper_groups(len(classes)) for name in group]
    rows, frames = rows[["time", "iou", *features]], read_table(measured / "frames.parquet")
    for videos in (1, *VIDEOS):
        yield from judge(lambda drawn: segment_scores(rows, features, drawn), frames, videos, count)


def boxes(folder, count):
    jobs = run(folder, "detections", f"{DETECTIONS} val_scores=false")
    held_out = jobs[0]["read_targets"]
    frames, targets = (read_table(held_out / f"{name}.parquet") for name in ("frames", "targets"))
    loops = [read_table(job["close_loop"] / "host.parquet") for job in jobs]
    loops = [f[["time", "label", "score"]].assign(hit=match_detections(f, targets)) for f in loops]
    for videos in VIDEOS:
        yield from judge(lambda drawn: box_scores(loops, targets, drawn), frames, videos, count)


def main(folder, count="200"):
    for study in (segments, boxes):
        table = pd.DataFrame(study(Path(folder).resolve(), int(count)))
        print(table.pivot(index="score", columns="videos").round(2).to_string(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
