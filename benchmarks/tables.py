"""Time the fits of tables 1 and 2 against a plain loop, on 38,000 segments of generated streets.

Run as `python benchmarks/tables.py`. The default slice is table 1 at 4 cell states and table 2 at
a history of 6, on the first two of the paper's ten splits. Its rows span 4 frames on average, and
those of the whole grid 3.6. `--cell-states` or `--histories` with no value leaves out that table.
`--full` takes hours.

vidoubt runs `evaluate` with a worker for each core, and so also measures importance and
calibrates. The plain loop only fits and predicts, and its libraries have a thread for each core.
Imports and starting the workers, which a sweep pays once, are timed on neither side.
"""

from argparse import ArgumentParser
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from hydra import compose, initialize_config_module
from joblib import Parallel, cpu_count, delayed
from sklearn.metrics import r2_score, roc_auc_score
from tables_baseline import fit_and_test
from tables_rows import CLASSES, HEATMAPS, measure_streets
from threadpoolctl import threadpool_info

from vidoubt.cli.config import plain
from vidoubt.meta.evaluation import evaluate
from vidoubt.meta.model import Task
from vidoubt.meta.splits import Split
from vidoubt.segments.features import FeatureSpec
from vidoubt.studies.building import build
from vidoubt.studies.segment_quality.fit import read_examples

MODELS = ["linear", "boosting", "mlp", "lstm"]


def run_vidoubt(name, meta, windows, iou, splits, groups, *, cores):
    """Each side gives the test predictions by task, then split."""
    result = evaluate(build(meta), windows, iou, splits, groups=groups, seed=0, workers=cores)
    return [own[task] for task in Task for _, own in result.predictions.groupby("split")]


def run_loop(name, meta, windows, iou, splits, groups, *, processes, threads):
    settings = {key: value for key, value in meta.items() if key != "_target_"}
    return Parallel(processes)(
        delayed(fit_and_test)(name, settings, task, windows, iou, split, seed, threads)
        for task in Task
        for seed, split in enumerate(splits.each)
    )


def read_point(folder, cell_states, history, split):
    features = FeatureSpec(
        CLASSES, [], HEATMAPS[:cell_states], False, None, history, {}
    ).feature_groups
    names = [name for _, group in features for name in group]
    examples = read_examples(folder, folder, names, history)
    groups = {title: [names.index(name) for name in group] for title, group in features}
    return examples.windows, examples.rows["iou"].to_numpy(), split(*examples.places), groups


def warm_up(sides, metas, windows, iou, splits, groups):
    few = splits._replace(each=[Split(*(rows[:200] for rows in splits.each[0]))] * cpu_count())
    for (name, meta), run in product(metas.items(), sides.values()):
        run(name, meta, windows, iou, few, groups)


def describe_scores(predictions, iou, splits):
    """The mean and the deviation among splits, in percent."""
    described, remaining = {}, iter(predictions)
    for task, title, score in zip(Task, ("AUROC", "R²"), (roc_auc_score, r2_score), strict=True):
        each = [100 * score(task.target(iou[split.test]), next(remaining)) for split in splits.each]
        described[title] = f"{np.mean(each):.2f} ± {np.std(each, ddof=1):.2f}"
    return described


def main(arguments, folder):
    with initialize_config_module("vidoubt.conf"):
        metas = {name: plain(compose("config", [f"meta={name}"]).meta) for name in arguments.models}
        config = compose("config", ["split=paper", f"split.count={arguments.splits}"])
    if not (folder / "track_ids.parquet").exists():
        folder.mkdir(parents=True, exist_ok=True)
        measure_streets(folder, plain(config.tracker))
    split, cores = build(plain(config.split)), cpu_count()
    sides = {"plain": partial(run_loop, processes=1, threads=cores)}
    if arguments.joblib:
        sides["joblib"] = partial(run_loop, processes=cores, threads=1)
    sides["vidoubt"] = partial(run_vidoubt, cores=cores)
    warm_up(sides, metas, *read_point(folder, 0, 1, split))

    points = [(count, 0) for count in arguments.cell_states]
    points += [(len(HEATMAPS), history) for history in arguments.histories]
    lines, seconds = [], defaultdict(lambda: defaultdict(float))
    for cell_states, history in points:
        windows, iou, splits, groups = read_point(folder, cell_states, history, split)
        for (name, meta), (side, run) in product(metas.items(), sides.items()):
            start = perf_counter()
            predictions = run(name, meta, windows, iou, splits, groups)
            took = perf_counter() - start
            seconds[side][name] += took
            place = {"cell states": cell_states, "history": history, "model": name, "side": side}
            lines.append(place | {"seconds": took} | describe_scores(predictions, iou, splits))

    totals = pd.DataFrame(seconds)
    totals.loc["total"] = totals.sum()
    ratios = totals.drop(columns="vidoubt").div(totals["vidoubt"], axis=0).add_suffix(" / vidoubt")
    rows = sum(map(len, splits.each[0]))
    print(f"\n{rows:,} rows of generated scenes, {arguments.splits} splits, {cores} cores.")
    kernels = {each["architecture"] for each in threadpool_info() if "scipy" in each["prefix"]}
    print("BLAS kernels of NumPy and SciPy:", *kernels, end="\n\n")
    print(pd.DataFrame(lines).round(1).to_string(index=False), end="\n\n")
    print(totals.round(1).join(ratios.round(2)).rename_axis(columns="seconds").to_string())


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cell-states", type=int, nargs="*", default=[4], help="of table 1, with no history")
    add("--histories", type=int, nargs="*", default=[6], help="of table 2, with 9 cell states")
    add("--splits", type=int, default=2, choices=range(2, 11))
    add("--models", nargs="+", default=MODELS, choices=MODELS)
    add("--full", action="store_true", help="all 21 settings, on ten splits")
    add("--joblib", action="store_true", help="also time the loop with a process for each core")
    add("--rows", type=Path, help="a folder that keeps the measured segments for the next run")
    arguments = parser.parse_args()
    if arguments.full:
        arguments.cell_states, arguments.histories, arguments.splits = range(10), range(11), 10
    with TemporaryDirectory() as scratch:
        main(arguments, arguments.rows or Path(scratch))
