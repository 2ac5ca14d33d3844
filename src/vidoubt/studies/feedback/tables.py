"""A closed-loop sweep: which jobs are compared with which, and the tables of its report."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from vidoubt.report.job import Job
from vidoubt.report.sweep import Pooled, Sweep, error_note, group_by
from vidoubt.report.tables import Number, Row, Score, Table
from vidoubt.studies.feedback.outcome import LoopOutcome

_SAMPLING_KEYS = {"uncertainty", "dropout", "trials", "merge", "cluster_iou"}


COUNTS = ("tp", "fp", "fn")
SCORES = {
    score.key: score
    for score in (
        Score("map", "mAP %", is_rate=True),
        *(Score(f"video_map_{iou}0", f"video mAP@0.{iou} %", is_rate=True) for iou in (2, 5)),
        Score("mota", "MOTA %"),
        Score("idf1", "IDF1 %", is_rate=True),
        Score("hota", "HOTA %", is_rate=True),
        Score("mbps", "Mbps", 1, 2),
        *(Score(count, count.upper(), 1, 0) for count in COUNTS),
        Score("sampled_map", "sampled mAP %", is_rate=True),
        Score("entropy", "entropy", 1, 3),
        Score("entropy_tp", "entropy, TP", 1, 3),
        Score("entropy_fp", "entropy, FP", 1, 3),
        Score("information", "information", 1, 4),
        Score("box_sigma", "box σ", 1, 2),
        Score("box_sigma_tp", "box σ, TP", 1, 2),
        Score("box_sigma_fp", "box σ, FP", 1, 2),
        Score("entropy_auroc", "entropy AUROC %", is_rate=True),
        Score("information_auroc", "information AUROC %", is_rate=True),
        Score("box_sigma_auroc", "box σ AUROC %", is_rate=True),
        Score("score_auroc", "score AUROC %", is_rate=True),
        Score("quality_auroc", "quality AUROC %", is_rate=True),
        Score("mbps_error", "worst Mbps error %"),
        Score("gflops_once", "GFLOPs once", 1, 2),
        Score("gflops_trial", "GFLOPs a trial", 1, 3),
        Score("ms_once", "ms once", 1, 1),
        Score("ms_trial", "ms a trial", 1, 2),
    )
}


Result = Pooled[LoopOutcome]

Comparison = tuple[Result, Result]
"""A result, and the one that it is measured from."""


def number(result: Result, key: str) -> Number:
    return SCORES[key].number(result.summary(key))


def _likeness(one: Result, other: Result) -> int:
    return len(one.settings.items() & other.settings.items())


def _labels_note(results: Sequence[Result]) -> Iterator[str]:
    outcome = results[0].outcome
    score = outcome.estimate("map")
    if score.value > 0 and (count := len(score.evidence)) < len(score.replicates):
        lone = ", so it has no ± and no bold" if count == 1 else ""
        yield f"Accuracy rests on only {count} of them, as the others lack labels or boxes{lone}."


class FeedbackSweep(Sweep):
    """A line is a set of results that differ only in the `compared` keys."""

    ACCURACIES: tuple[str, ...] = ("map", "mota", "idf1", "hota")
    """The first two are plotted."""
    ACCURACY_NOTE = "Only mAP also counts the detections below the host's threshold."
    HOST_GAINS: tuple[str, ...] = ("map", "mota", "hota", "mbps")
    SENSOR_GAINS: tuple[str, ...] = ("sampled_map", "entropy_auroc")

    def __init__(self, name: str, jobs: Sequence[Job]) -> None:
        super().__init__(name, jobs)
        self.results: list[Result] = self.pooled()
        self.sampling_axes = [axis for axis in self.axes if axis in _SAMPLING_KEYS]
        self.has_apart = any(job.overrides.get("dropout") == "apart" for job in jobs)
        policy_axes = [axis for axis in self.axes if axis.partition(".")[0] == "policy"]
        self._varied = [axis for axis in self.axes if not axis.endswith("seed")] or self.axes
        self.compared = policy_axes or self._varied[-1:]
        """The keys along which differences are taken."""
        if self.is_sampled:  # Drawn settings seldom differ in one key alone.
            self.compared = self.axes

    @property
    def caption(self) -> str:
        rules = " or ".join(dict.fromkeys(each.outcome.ap_rule for each in self.results))
        current = [r for r in self.results if all(o.is_jackknifed for o in r.seeds.values())]
        notes = [
            self.data_note,
            f"Held-out videos; {rules}.",
            *([error_note(current), *_labels_note(current)] if current else []),
        ]
        if len(current) < len(self.results):
            notes.append("Jobs stored by vidoubt 0.3 or earlier get no ±: run their sweep again.")
        return " ".join(notes)

    @property
    def uncertainties(self) -> list[str]:
        names = ("entropy", "box_sigma")
        by_outcome = self.defined(*(f"{name}_{kind}" for name in names for kind in ("tp", "fp")))
        return [*(by_outcome or names), *(f"{name}_auroc" for name in (*names, "score", "quality"))]

    @property
    def gain_keys(self) -> list[str]:
        """The scores that the compared keys can change."""
        # With no feedback, the way of sampling changes only what the sensor side sees.
        is_unseen = self._is_open_loop and set(self.compared) <= set(self.sampling_axes)
        return self.defined(*(self.SENSOR_GAINS if is_unseen else self.HOST_GAINS))

    @property
    def headlines(self) -> list[str]:
        """The one or two scores that a grid shows."""
        if not self._is_open_loop:
            return self.defined("map", "mbps")
        return self.defined("sampled_map" if self.sampling_axes else "map", "entropy") or ["mbps"]

    @property
    def _is_open_loop(self) -> bool:
        return all(each.outcome.policy == "none" for each in self.results)

    def defined(self, *keys: str) -> list[str]:
        """Keep the scores that some job has. Without labels, most are undefined."""
        metrics = [each.metrics for result in self.results for each in result.seeds.values()]
        return [key for key in keys if any(each.get(key) is not None for each in metrics)]

    def lines(self, along: Sequence[str]) -> dict[str, list[Result]]:
        """Group the results that differ only `along` these keys, by a label of the others."""
        others = [axis for axis in self.axes if axis not in along]
        return group_by(self.results, lambda each: each.label(others))

    def numeric_axes(self) -> list[str]:
        """List the keys to plot test scores along. A search plots its own objective instead."""
        if self.is_sampled:
            return []
        values = pd.DataFrame([each.settings for each in self.results])
        return [a for a in self._varied if pd.to_numeric(values[a], errors="coerce").notna().all()]

    def comparisons(self, policy: str) -> list[Comparison]:
        """Pair each result with the most similar one of its line that has this policy.

        For `confidence`, a line in which all or none have it is paired with its first result.
        """
        pairs = []
        for line in self.lines(self.compared).values():
            bases = [each for each in line if each.outcome.policy == policy]
            if policy == "confidence" and len(bases) in (0, len(line)):
                bases = line[:1]
            for result in line:
                if bases and result not in bases:
                    pairs.append((result, max(bases, key=partial(_likeness, result))))
        return [(result, base) for result, base in pairs if result.pairs(base)]


def sweep_tables(sweep: FeedbackSweep) -> list[Table]:
    main = _scores(
        sweep,
        "table",
        "Accuracy at the host, and bandwidth",
        sweep.ACCURACY_NOTE,
        [*sweep.ACCURACIES, "mbps", "mbps_error", "tp", "fp", "fn"],
    )
    uncertainty = _scores(
        sweep,
        "uncertainty",
        "Uncertainty at the sensor",
        "Of the sampled detections from the host's threshold up: label uncertainty in nats, box σ "
        "in pixels, and how well each finds the false ones."
        + " With dropout=apart, they are the spatial ones."
        * sweep.has_apart,
        ["sampled_map", *sweep.uncertainties],
    )
    cost = _scores(
        sweep,
        "cost",
        "Cost of a frame at the sensor",
        "FLOPs are counted in convolutions and matrix products. A trial is one MC dropout "
        "sample, and its cost is all that sampling adds, over the number of samples.",
        ["gflops_once", "gflops_trial", "ms_once", "ms_trial"],
    )
    from_confidence = sweep.comparisons("confidence")
    # Unless the first comparison has made it already.
    from_full = [
        (result, base)
        for result, base in sweep.comparisons("none")
        if not any(base is known for _, known in from_confidence)
    ]
    gains = [_gains(sweep, "gains", from_confidence), _gains(sweep, "gains_over_none", from_full)]
    return [each for each in (main, *gains, uncertainty, cost) if each.has_values]


def _scores(sweep: FeedbackSweep, name: str, title: str, note: str, keys: Sequence[str]) -> Table:
    keys = sweep.defined(*keys)
    rows = [
        Row(list(result.settings.values()), [_cell(result, key) for key in keys])
        for result in sweep.results
    ]
    return Table(
        name=name,
        title=title,
        note=f"{note} {sweep.caption}",
        label_heads=sweep.axes,
        number_heads=[SCORES[key].title for key in keys],
        rows=rows,
    )


def _cell(result: Result, key: str) -> Number:
    """Show a score. A count gets no ±, as it estimates nothing about other videos."""
    cell = number(result, key)
    return Number(cell.value, decimals=0) if key in COUNTS else cell


def _gains(sweep: FeedbackSweep, name: str, pairs: Sequence[Comparison]) -> Table:
    def gain(key: str, result: Result, base: Result) -> Number:
        change = SCORES[key].change(result.change(key, base))
        return change._replace(decimals=max(change.decimals, 2))

    keys = sweep.gain_keys
    bases = " or ".join(dict.fromkeys(base.label(sweep.compared) for _, base in pairs))
    return Table(
        name=name,
        title=f"Change from {bases}",
        note=f"Changes are paired by seed and by video. {sweep.caption}",
        label_heads=sweep.axes,
        number_heads=[SCORES[key].title for key in keys],
        rows=[
            Row(list(result.settings.values()), [gain(key, result, base) for key in keys])
            for result, base in pairs
        ],
    ).corrected()
