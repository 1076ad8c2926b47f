"""Whether the findings name a fault that slowed a lab, and spare one that cost nothing."""

import re
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from cases import Case
from crowds import Crowd
from dice import Map
from trials import AS_IF_LARGE, KINDS, Trial, lies_on

LEAST_NAMED = 0.95

# What a finding must say of each kind, besides where it was.
WORDS = {"down": "was down", "speed": "ran at", "loss": "lost", "duplicate": "duplicated", "reorder": "reordered",
         "delay": "delay", "drop": "lost", "receive_rate": "received at", "pause_storm": "storm|stopped receiving"}


def kind_of(fault: Map) -> str:
    return next(kind for kind in KINDS if kind in fault)


def names(finding: Map, fault: Map) -> bool:
    ends = fault["link"].split("-") if "link" in fault else [fault["host"]]
    place = "|".join({"-".join(ends), "-".join(reversed(ends))})
    says = re.search(rf"\b({place})\b", finding["text"]) and re.search(WORDS[kind_of(fault)], finding["text"])
    return bool(says and finding["fault"] and len(finding["links"]) == 1 and lies_on(fault, finding["links"][0]))


def names_first(result: Map, fault: Map) -> bool:
    return bool(result["findings"]) and names(result["findings"][0], fault)


def blames(result: Map) -> bool:
    return any(finding["fault"] for finding in result["findings"])


def groups_of(trial: Trial) -> list[str]:
    """A lab with several kinds of workload counts for each."""
    setup = trial.case.setup
    transport = "edge" if setup.has_edge_transport else setup.transport
    patterns = {entry["pattern"] for entry in trial.case.lab["workload"]}
    return ["all", f"transport {transport}", f"fault {kind_of(trial.fault)}",
            *(f"workload {pattern}" for pattern in sorted(patterns))]


def describe(case: Case, complaint: str, flags: Iterable[str]) -> str:
    """A lab file."""
    command = " ".join(["weft sim lab.yaml", *flags])
    return f"# Seed {case.lab['seed']}: {complaint}. Save this as lab.yaml, and run: {command}\n" + case.text()


@dataclass
class Rate:
    group: str
    outcome: str
    right: int
    total: int
    least: float

    @property
    def is_short(self) -> bool:
        return self.right < self.least * self.total


@dataclass
class Tally:
    # Labs by group: with a costly fault, and of those, whose first finding names it.
    slowed: Counter[str] = field(default_factory=Counter)
    named: Counter[str] = field(default_factory=Counter)
    # Labs by group: that may blame a harmless fault, and of those, that do not.
    tempted: Counter[str] = field(default_factory=Counter)
    spared: Counter[str] = field(default_factory=Counter)
    mistakes: list[str] = field(default_factory=list)

    def count_naming(self, groups: list[str], is_right: bool, case: Case, *flags: str) -> None:
        self.slowed.update(groups)
        if is_right:
            self.named.update(groups)
        else:
            self.mistakes.append(describe(case, "the first finding does not name the costly fault", flags))

    def count_sparing(self, group: str, is_right: bool, case: Case, *flags: str) -> None:
        self.tempted[group] += 1
        if is_right:
            self.spared[group] += 1
        else:
            self.mistakes.append(describe(case, "a fault that cost nothing is blamed", flags))

    def add(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            if trial.is_slowed:
                self.count_naming(groups_of(trial), names_first(trial.faulty, trial.fault), trial.case)
                self.count_naming(["large"], names_first(trial.as_if_large, trial.fault), trial.case, *AS_IF_LARGE)
            elif trial.is_unharmed:
                self.count_sparing("harmless", not blames(trial.faulty), trial.case)
                self.count_sparing("harmless, large", not blames(trial.as_if_large), trial.case, *AS_IF_LARGE)

    def add_crowds(self, crowds: Iterable[Crowd]) -> None:
        for crowd in crowds:
            if crowd.costly:
                self.count_naming(["large, several"], names_first(crowd.result, crowd.costly), crowd.case, *AS_IF_LARGE)
            self.count_sparing("harmless, large, several", not crowd.unfounded, crowd.case, *AS_IF_LARGE)

    def rates(self) -> list[Rate]:
        return [*(Rate(group, "named first", self.named[group], self.slowed[group], LEAST_NAMED)
                  for group in sorted(self.slowed)),
                *(Rate(group, "not blamed", self.spared[group], self.tempted[group], 1)
                  for group in sorted(self.tempted))]

    def shortfalls(self) -> list[str]:
        return [rate.group for rate in self.rates() if rate.is_short]

    def report(self) -> None:
        for rate in self.rates():
            print(f"{rate.group:24} {rate.outcome:11} in {rate.right:4} of {rate.total:4}, "
                  f"{rate.right / max(rate.total, 1):6.1%}" + ", too few" * rate.is_short, file=sys.stderr)
