"""A feedback sweep's jobs, and what each is compared with."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from vidoubt.report.feedback.outcome import FeedbackOutcome
from vidoubt.report.job import Job
from vidoubt.report.sweep import Finished, Sweep, group_by
from vidoubt.scores.bootstrap import Estimate


class Score(NamedTuple):
    key: str
    title: str
    scale: int = 100
    decimals: int = 1


SCORES = {
    score.key: score
    for score in (
        Score("map", "mAP %"),
        Score("mota", "MOTA %"),
        Score("idf1", "IDF1 %"),
        Score("hota", "HOTA %"),
        Score("mbps", "Mbps", 1, 2),
        *(Score(count, count.upper(), 1, 0) for count in ("tp", "fp", "fn")),
        Score("sampled_map", "sampled mAP %"),
        Score("entropy", "entropy", 1, 3),
        Score("entropy_tp", "entropy, TP", 1, 3),
        Score("entropy_fp", "entropy, FP", 1, 3),
        Score("box_sigma", "box σ", 1, 2),
        Score("box_sigma_tp", "box σ, TP", 1, 2),
        Score("box_sigma_fp", "box σ, FP", 1, 2),
        Score("entropy_auroc", "entropy AUROC %"),
        Score("box_sigma_auroc", "box σ AUROC %"),
        Score("score_auroc", "score AUROC %"),
    )
}


class Result(Finished[FeedbackOutcome]):
    def likeness(self, other: "Result") -> int:
        return len(self.settings.items() & other.settings.items())

    def estimate(self, key: str) -> Estimate:
        """On the scale at which it is shown."""
        value, replicates = self.outcome.estimate(key)
        return Estimate(value * SCORES[key].scale, replicates * SCORES[key].scale)


Comparison = tuple[Result, Result]
"""A result, and the one that it is measured from."""


class FeedbackSweep(Sweep):
    def __init__(self, name: str, jobs: Sequence[Job]) -> None:
        super().__init__(name, jobs)
        self.results = [
            Result(self.settings(job), job.outcome)
            for job in jobs
            if isinstance(job.outcome, FeedbackOutcome)
        ]
        policy_axes = [axis for axis in self.axes if axis.partition(".")[0] == "policy"]
        self._varied = [axis for axis in self.axes if not axis.endswith("seed")] or self.axes
        self.compared = policy_axes or self._varied[-1:]
        """The keys along which differences are taken."""

    @property
    def provenance(self) -> str:
        rules = " or ".join(dict.fromkeys(each.outcome.ap_rule for each in self.results))
        return f"{self.source} Held-out videos; {rules}."

    def defined(self, *keys: str) -> list[str]:
        """Those scores that some job has. Without labels, most are undefined."""
        metrics = [each.outcome.metrics for each in self.results]
        return [key for key in keys if any(each[key] is not None for each in metrics)]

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
