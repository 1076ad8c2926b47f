"""The highest rate at which a rate limit, and not the CPU, still holds frames back.

A switch that is short of CPU leaves frames in the generator's ring, where they cost it nothing. So the cost of making
them wait is found by raising the limit until they no longer do.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from comparison import Target, add_ratio
from report import Report, progress

STEPS = 6
HIGHEST_SHARE = 1.28  # of the unlimited rate, so that the last step is 2% of it


@dataclass(frozen=True)
class Trial:
    limit_mpps: float
    mpps: float
    held_back: bool
    evidence: str


def share_of_load(count: int, result: Any) -> float:
    """A count of the switch's, as a share of the frames that vhost-load sent once it had taught its addresses."""
    return float(count / (result["warmup_sent"] + result["sent"]))


def search(limited: Callable[[float], Trial], unlimited_mpps: float) -> list[Trial]:
    low, high = 0.0, HIGHEST_SHARE * unlimited_mpps
    trials = []
    for _ in range(STEPS):
        trial = limited((low + high) / 2)
        progress(f"  limit {trial.limit_mpps:.2f} Mpps: {trial.mpps:.2f} delivered, {trial.evidence}")
        low, high = (trial.limit_mpps, high) if trial.held_back else (low, trial.limit_mpps)
        trials.append(trial)
    return trials


def compare(report: Report, work: str, rounds: int, names: tuple[str, str], limited: Callable[[float], Trial],
            unlimited: Callable[[], float], target: Target) -> None:
    """`names` are those of the limited and the unlimited runs. A search in which no trial was held back gives 0."""
    searches, free = [], [unlimited()]
    for number in range(1, rounds + 1):
        progress(f"round {number}/{rounds}: {work}: {names[1]} {free[-1]:.2f}")
        searches.append(search(limited, free[-1]))
        free.append(unlimited())
    best = [max(trials, key=lambda trial: trial.mpps * trial.held_back) for trials in searches]
    # A search keeps its best run, so it is set against the better of the runs on either side of it.
    figures = {names[0]: [trial.mpps * trial.held_back for trial in best],
               names[1]: [max(before, after) for before, after in zip(free, free[1:])]}
    record = add_ratio(report, work, figures, *names, target)
    record["trials"] = [[asdict(trial) for trial in trials] for trials in searches]
    report.rows[-1]["In the last round"] = best[-1].evidence
