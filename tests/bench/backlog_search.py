"""How many frames a second a switch can make wait.

A switch that is short of CPU leaves frames in the generator's ring, where they cost it nothing. So a rate limit is
raised until frames no longer wait behind it, and only those that did wait are counted.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from comparison import Target, add_ratio
from report import Report, progress
from testbed import TestbedError

STEPS = 6
MOSTLY = 0.9
ALIKE = 1.15  # two unlimited rates within this factor are taken to come from one state of the machine
MAX_STEPS = 10 * STEPS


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


@dataclass
class Bisection:
    """One subject's steps in one state of the machine."""
    unlimited_mpps: list[float] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    low: float = 0
    high: float = 1

    @property
    def share(self) -> float:
        return (self.low + self.high) / 2

    def add(self, unlimited_mpps: float, trial: Trial) -> None:
        self.low, self.high = (self.share, self.high) if trial.share_held_back >= MOSTLY else (self.low, self.share)
        self.unlimited_mpps.append(unlimited_mpps)
        self.trials.append(trial)


def are_alike(first_mpps: float, second_mpps: float) -> bool:
    return 1 / ALIKE < first_mpps / second_mpps < ALIKE


def bisect(subjects: Sequence[Subject]) -> list[Bisection]:
    """A virtual machine's speed can halve for some seconds, so each of its states has a search of its own, and the
    first to have all its steps counts. The first subject's unlimited rate shows the state, before and after a step."""
    searches: dict[float, list[Bisection]] = {}
    after = subjects[0].unlimited()
    for _ in range(MAX_STEPS):
        before = after
        state = next((known for known in searches if are_alike(known, before)), before)
        bisections = searches.setdefault(state, [Bisection() for _ in subjects])
        runs = []
        for subject, bisection in zip(subjects, bisections):
            unlimited = before if subject is subjects[0] else subject.unlimited()
            trial = subject.limited(bisection.share * max([unlimited, *bisection.unlimited_mpps]))
            progress(f"  {subject.limited_name}: unlimited {unlimited:.2f} Mpps; limit {trial.limit_mpps:.2f}: "
                     f"{trial.mpps:.2f} delivered, {trial.share_held_back:.1%} held back")
            runs.append((unlimited, trial))
        after = subjects[0].unlimited()
        if not are_alike(state, after):
            continue
        for bisection, run in zip(bisections, runs):
            bisection.add(*run)
        if len(bisections[0].trials) == STEPS:
            return bisections
    raise TestbedError(f"the machine's speed changed too often to measure {subjects[0].limited_name}")


@dataclass
class Findings:
    """By name, a figure for each round: the best of its runs."""
    figures: dict[str, list[float]] = field(default_factory=dict)
    trials: dict[str, list[list[Trial]]] = field(default_factory=dict)

    def add(self, subject: Subject, result: Bisection) -> None:
        self.figures.setdefault(subject.limited_name, []).append(max(each.held_back_mpps for each in result.trials))
        self.figures.setdefault(subject.unlimited_name, []).append(max(result.unlimited_mpps))
        self.trials.setdefault(subject.limited_name, []).append(result.trials)

    def compare(self, report: Report, work: str, measured: str, baseline: str, target: Target | None) -> None:
        if min(self.figures[baseline]) == 0:
            raise TestbedError(f"{work}: in one round, no run of {baseline} held frames back without losing any")
        record = add_ratio(report, work, self.figures, measured, baseline, target)
        for key, name in (("trials", measured), ("baseline_trials", baseline)):
            if name in self.trials:
                record[key] = [[asdict(trial) for trial in trials] for trials in self.trials[name]]


def search(work: str, rounds: int, *subjects: Subject) -> Findings:
    findings = Findings()
    for number in range(1, rounds + 1):
        progress(f"round {number}/{rounds}: {work}")
        for subject, result in zip(subjects, bisect(subjects)):
            findings.add(subject, result)
    return findings
