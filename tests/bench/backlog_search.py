"""How many frames a second a switch can make wait.

A switch that is short of CPU leaves frames in the generator's ring, where they cost it nothing. So a rate limit is
raised until frames no longer wait behind it, and only those that did wait are counted.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from comparison import Target, add_ratio
from report import Report, progress
from testbed import TestbedError

STEPS = 6
MOSTLY = 0.9


@dataclass(frozen=True)
class Trial:
    limit_mpps: float
    mpps: float
    share_held_back: float

    @property
    def held_back_mpps(self) -> float:
        return self.mpps * self.share_held_back


def trial_of(limit_mpps: float, held_back: int, result: Any) -> Trial:
    """`held_back` is a count of the switch's. A run that lost a frame counts for nothing."""
    share = min(1, max(0, held_back) / (result["warmup_sent"] + result["sent"])) if result["lost"] == 0 else 0
    return Trial(limit_mpps, result["frames_per_second"] / 1e6, share)


@dataclass(frozen=True)
class Subject:
    """A switch to search on. The names are those of its two figures."""
    limited_name: str
    unlimited_name: str
    limited: Callable[[float], Trial]
    unlimited: Callable[[], float]


class Search:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.trials: list[Trial] = []
        self.unlimited_mpps: list[float] = []
        self._low, self._high = 0.0, 1.0

    def step(self) -> None:
        """An unlimited run goes before each trial, so that both kinds have as many chances of a quiet machine."""
        unlimited = self.subject.unlimited()
        share = (self._low + self._high) / 2
        trial = self.subject.limited(share * unlimited)
        progress(f"  {self.subject.limited_name}: unlimited {unlimited:.2f} Mpps; limit {trial.limit_mpps:.2f}: "
                 f"{trial.mpps:.2f} delivered, {trial.share_held_back:.1%} held back")
        self._low, self._high = (share, self._high) if trial.share_held_back >= MOSTLY else (self._low, share)
        self.trials.append(trial)
        self.unlimited_mpps.append(unlimited)


@dataclass
class Findings:
    """By name, a figure for each round: the best of its runs."""
    figures: dict[str, list[float]] = field(default_factory=dict)
    trials: dict[str, list[list[Trial]]] = field(default_factory=dict)

    def add(self, search: Search) -> None:
        subject = search.subject
        self.figures.setdefault(subject.limited_name, []).append(max(each.held_back_mpps for each in search.trials))
        self.figures.setdefault(subject.unlimited_name, []).append(max(search.unlimited_mpps))
        self.trials.setdefault(subject.limited_name, []).append(search.trials)

    def compare(self, report: Report, work: str, measured: str, baseline: str, target: Target | None) -> None:
        if min(self.figures[baseline]) == 0:
            raise TestbedError(f"{work}: in one round, no run of {baseline} held frames back without losing any")
        record = add_ratio(report, work, self.figures, measured, baseline, target)
        for key, name in (("trials", measured), ("baseline_trials", baseline)):
            if name in self.trials:
                record[key] = [[asdict(trial) for trial in trials] for trials in self.trials[name]]


def search(work: str, rounds: int, *subjects: Subject) -> Findings:
    """The subjects take each step in turn, so that they meet the same state of the machine."""
    findings = Findings()
    for number in range(1, rounds + 1):
        progress(f"round {number}/{rounds}: {work}")
        searches = [Search(subject) for subject in subjects]
        for each in searches * STEPS:
            each.step()
        for each in searches:
            findings.add(each)
    return findings
