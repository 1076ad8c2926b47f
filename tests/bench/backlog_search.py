"""How many frames a second a switch can make wait.

A switch that is short of CPU leaves frames in the generator's ring, where they cost it nothing. So a rate limit is
raised until frames no longer wait behind it, and only those that did wait are counted.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from comparison import Target, add_ratio
from report import Report, progress

STEPS = 5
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
    share = min(1, held_back / (result["warmup_sent"] + result["sent"])) if result["lost"] == 0 else 0
    return Trial(limit_mpps, result["frames_per_second"] / 1e6, share)


def search(limited: Callable[[float], Trial], unlimited: Callable[[], float]) -> tuple[list[Trial], list[float]]:
    """An unlimited run goes before each trial, so that both kinds have as many chances of a quiet machine."""
    low, high = 0.0, 1.0
    trials, free = [], []
    for _ in range(STEPS):
        free.append(unlimited())
        share = (low + high) / 2
        trial = limited(share * free[-1])
        progress(f"  unlimited {free[-1]:.2f} Mpps; limit {trial.limit_mpps:.2f}: {trial.mpps:.2f} delivered, "
                 f"{trial.share_held_back:.1%} held back")
        low, high = (share, high) if trial.share_held_back >= MOSTLY else (low, share)
        trials.append(trial)
    return trials, free


def compare(report: Report, work: str, rounds: int, names: tuple[str, str], limited: Callable[[float], Trial],
            unlimited: Callable[[], float], target: Target) -> None:
    """`names` are those of the limited and the unlimited runs. A round's figures are the best of each."""
    searches = []
    for number in range(1, rounds + 1):
        progress(f"round {number}/{rounds}: {work}")
        searches.append(search(limited, unlimited))
    figures = {names[0]: [max(trial.held_back_mpps for trial in trials) for trials, _ in searches],
               names[1]: [max(free) for _, free in searches]}
    record = add_ratio(report, work, figures, *names, target)
    record["trials"] = [[asdict(trial) for trial in trials] for trials, _ in searches]
