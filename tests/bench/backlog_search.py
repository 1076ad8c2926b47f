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
MOSTLY = 0.8
ALIKE = 1.25  # two unlimited rates within this factor are taken to come from one state of the machine
MAX_RUNS = 6 * STEPS


@dataclass(frozen=True)
class Trial:
    limit_mpps: float
    mpps: float
    share_held_back: float

    def held_back_mpps(self, unlimited_mpps: float) -> float:
        """The rate of the frames that waited, in the time that the others left. After a stall some always pass without
        waiting, and they take at least as long as they would with no limit."""
        others = self.mpps * (1 - self.share_held_back) / unlimited_mpps if self.share_held_back >= MOSTLY else 0
        return self.mpps * self.share_held_back / (1 - others)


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


@dataclass
class Bisection:
    """The steps that were taken in one state of the machine."""
    unlimited_mpps: list[float]
    trials: list[Trial] = field(default_factory=list)
    low: float = 0
    high: float = 1

    def fits(self, unlimited_mpps: float) -> bool:
        return 1 / ALIKE < unlimited_mpps / self.unlimited_mpps[0] < ALIKE


class Search:
    """A virtual machine's speed can halve for some seconds, so each of its states has a bisection of its own. The first
    to have all its steps counts."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.result: Bisection | None = None
        self._bisections: list[Bisection] = []
        self._unlimited_mpps = subject.unlimited()

    def step(self) -> None:
        """A trial counts only if the unlimited runs before and after it agree."""
        before = self._unlimited_mpps
        if not any(each.fits(before) for each in self._bisections):
            self._bisections.append(Bisection([before]))
        state = next(each for each in self._bisections if each.fits(before))
        share = (state.low + state.high) / 2
        trial = self.subject.limited(share * max(before, *state.unlimited_mpps))
        after = self._unlimited_mpps = self.subject.unlimited()
        progress(f"  {self.subject.limited_name}: unlimited {before:.2f} and {after:.2f} Mpps; limit "
                 f"{trial.limit_mpps:.2f}: {trial.mpps:.2f} delivered, {trial.share_held_back:.1%} held back")
        if not state.fits(after):
            return
        state.low, state.high = (share, state.high) if trial.share_held_back >= MOSTLY else (state.low, share)
        state.trials.append(trial)
        state.unlimited_mpps += [before, after]
        if len(state.trials) == STEPS:
            self.result = state


@dataclass
class Findings:
    """By name, a figure for each round: the best of its runs."""
    figures: dict[str, list[float]] = field(default_factory=dict)
    trials: dict[str, list[list[Trial]]] = field(default_factory=dict)

    def add(self, subject: Subject, result: Bisection | None) -> None:
        if result is None:
            raise TestbedError(f"the machine's speed changed too often to measure {subject.limited_name}")
        unlimited = max(result.unlimited_mpps)
        held_back = max(each.held_back_mpps(unlimited) for each in result.trials)
        self.figures.setdefault(subject.limited_name, []).append(held_back)
        self.figures.setdefault(subject.unlimited_name, []).append(unlimited)
        self.trials.setdefault(subject.limited_name, []).append(result.trials)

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
        for each in searches * MAX_RUNS:
            if each.result is None:
                each.step()
        for each in searches:
            findings.add(each.subject, each.result)
    return findings
