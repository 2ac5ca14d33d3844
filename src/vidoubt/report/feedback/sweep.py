"""A feedback sweep's jobs, and what each is compared with."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from vidoubt.report.feedback.outcome import ActionOutcome, LoopOutcome
from vidoubt.report.job import Job
from vidoubt.report.sweep import Finished, Sweep, group_by
from vidoubt.scores.resampling import Estimate
from vidoubt.scores.uncertainty import UNCERTAINTIES

_SAMPLING_KEYS = {"uncertainty", "dropout", "trials", "merge", "cluster_iou"}


class Score(NamedTuple):
    key: str
    title: str
    scale: int = 100
    decimals: int = 1


SCORES = {
    score.key: score
    for score in (
        Score("map", "mAP %"),
        *(Score(f"video_map_{iou}0", f"video mAP@0.{iou} %") for iou in (2, 5)),
        Score("mota", "MOTA %"),
        Score("idf1", "IDF1 %"),
        Score("hota", "HOTA %"),
        Score("mbps", "Mbps", 1, 2),
        *(Score(count, count.upper(), 1, 0) for count in ("tp", "fp", "fn")),
        Score("sampled_map", "sampled mAP %"),
        Score("entropy", "entropy", 1, 3),
        Score("entropy_tp", "entropy, TP", 1, 3),
        Score("entropy_fp", "entropy, FP", 1, 3),
        Score("information", "information", 1, 4),
        Score("box_sigma", "box σ", 1, 2),
        Score("box_sigma_tp", "box σ, TP", 1, 2),
        Score("box_sigma_fp", "box σ, FP", 1, 2),
        Score("entropy_auroc", "entropy AUROC %"),
        Score("information_auroc", "information AUROC %"),
        Score("box_sigma_auroc", "box σ AUROC %"),
        Score("score_auroc", "score AUROC %"),
        Score("quality_auroc", "quality AUROC %"),
        Score("mbps_error", "worst Mbps error %"),
        Score("gflops_once", "GFLOPs once", 1, 2),
        Score("gflops_trial", "GFLOPs a trial", 1, 3),
        Score("ms_once", "ms once", 1, 1),
        Score("ms_trial", "ms a trial", 1, 2),
    )
}


class Result(Finished[LoopOutcome]):
    def likeness(self, other: Result) -> int:
        return len(self.settings.items() & other.settings.items())

    def estimate(self, key: str) -> Estimate:
        """On the scale at which it is shown."""
        value, replicates = self.outcome.estimate(key)
        return Estimate(value * SCORES[key].scale, replicates * SCORES[key].scale)


Comparison = tuple[Result, Result]
"""A result, and the one that it is measured from."""


class FeedbackSweep(Sweep):
    ACCURACIES: tuple[str, ...] = ("map", "mota", "idf1", "hota")
    """The first two are plotted."""
    ACCURACY_NOTE = "TP, FP, FN and the tracks count detections from the host's threshold up."
    HOST_GAINS: tuple[str, ...] = ("map", "mota", "hota", "mbps")
    SENSOR_GAINS: tuple[str, ...] = ("sampled_map", "entropy_auroc")
    RESAMPLED = "blocks of time"

    def __init__(self, name: str, jobs: Sequence[Job]) -> None:
        super().__init__(name, jobs)
        self.results = [
            Result(self.settings(job), job.outcome)
            for job in jobs
            if isinstance(job.outcome, LoopOutcome)
        ]
        self.sampling_axes = [axis for axis in self.axes if axis in _SAMPLING_KEYS]
        self.has_apart = any(job.overrides.get("dropout") == "apart" for job in jobs)
        policy_axes = [axis for axis in self.axes if axis.partition(".")[0] == "policy"]
        self._varied = [axis for axis in self.axes if not axis.endswith("seed")] or self.axes
        self.compared = policy_axes or self._varied[-1:]
        """The keys along which differences are taken."""

    @property
    def provenance(self) -> str:
        rules = " or ".join(dict.fromkeys(each.outcome.ap_rule for each in self.results))
        return f"{self.source} Held-out videos; {rules}."

    @property
    def uncertainties(self) -> list[str]:
        names = ("entropy", "box_sigma")
        by_outcome = self.defined(*(f"{name}_{kind}" for name in names for kind in ("tp", "fp")))
        return [*(by_outcome or names), *(f"{name}_auroc" for name in (*names, "score", "quality"))]

    def defined(self, *keys: str) -> list[str]:
        """Those scores that some job has. Without labels, most are undefined."""
        metrics = [each.outcome.metrics for each in self.results]
        return [key for key in keys if any(each.get(key) is not None for each in metrics)]

    def lines(self, along: Sequence[str]) -> dict[str, list[Result]]:
        """The results that differ only `along` these keys, by what they share."""
        others = [axis for axis in self.axes if axis not in along]
        return group_by(self.results, lambda each: each.label(others))

    def numeric_axes(self) -> list[str]:
        values = pd.DataFrame([each.settings for each in self.results])
        return [a for a in self._varied if pd.to_numeric(values[a], errors="coerce").notna().all()]

    def comparisons(self, policy: str) -> list[Comparison]:
        """Each result against the most similar one of its line that has this policy.

        The first of a line without any confidence policy stands in for that one.
        """
        pairs = []
        for line in self.lines(self.compared).values():
            bases = [each for each in line if each.outcome.policy == policy]
            if policy == "confidence" and len(bases) in (0, len(line)):
                bases = line[:1]
            for result in line:
                if bases and result not in bases:
                    pairs.append((result, max(bases, key=result.likeness)))
        return [(result, base) for result, base in pairs if result.outcome.pairs_with(base.outcome)]


class ActionSweep(FeedbackSweep):
    ACCURACIES = ("map", "video_map_50", "video_map_20")
    ACCURACY_NOTE = "mAP is frame mAP. TP, FP and FN count boxes from the host's threshold up."
    HOST_GAINS = ("map", "video_map_50", "mbps")
    SENSOR_GAINS = ("sampled_map", *UNCERTAINTIES)
    RESAMPLED = "clips"

    @property
    def provenance(self) -> str:
        outcomes = (each.outcome for each in self.results)
        flows = [each.flow for each in outcomes if isinstance(each, ActionOutcome) and each.flow]
        if len(set(flows)) > 1:
            flows = ["stored images without feedback or noise, and otherwise from DIS"]
        return super().provenance + (f" Flow from {flows[0]}." if flows else "")

    @property
    def uncertainties(self) -> list[str]:
        return [*UNCERTAINTIES, *(f"{name}_auroc" for name in (*UNCERTAINTIES, "score"))]
