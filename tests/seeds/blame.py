"""Whether the findings name a fault that slowed a lab, and spare one that cost nothing."""

import re
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from dice import Map
from trials import KINDS, Trial

LEAST_NAMED = 0.95
LEAST_SPARED_BY_ESTIMATE = 0.97  # one run cannot tell what a fault cost from what it happened to gain elsewhere

# What a finding must say of each kind, besides where it was.
WORDS = {"down": "was down", "speed": "ran at", "loss": "lost", "duplicate": "duplicated", "reorder": "reordered",
         "delay": "delay", "drop": "lost", "receive_rate": "received at", "pause_storm": "storm|stopped receiving"}


def kind_of(fault: Map) -> str:
    return next(kind for kind in KINDS if kind in fault)


def names(finding: Map, fault: Map) -> bool:
    ends = fault["link"].split("-") if "link" in fault else [fault["host"]]
    place = "|".join({"-".join(ends), "-".join(reversed(ends))})
    says = re.search(rf"\b({place})\b", finding["text"]) and re.search(WORDS[kind_of(fault)], finding["text"])
    return bool(says and finding["fault"] and set(ends) <= set(finding["links"][0].split("-")))


def groups_of(trial: Trial) -> list[str]:
    """A lab with several kinds of workload counts for each."""
    setup = trial.case.setup
    transport = "edge" if setup.has_edge_transport else setup.transport
    patterns = {entry["pattern"] for entry in trial.case.lab["workload"]}
    return ["all", f"transport {transport}", f"fault {kind_of(trial.fault)}",
            *(f"workload {pattern}" for pattern in sorted(patterns))]


def describe(trial: Trial, complaint: str) -> str:
    """A lab file."""
    notes = [f"Seed {trial.case.lab['seed']}: {complaint}. Save this as lab.yaml, and run: weft sim lab.yaml",
             f"It ends at {trial.faulty['finish_us']} us, and with --set 'faults=[]' at {trial.healthy['finish_us']}."]
    return "".join(f"# {note}\n" for note in notes) + trial.case.text()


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
    slowed: Counter[str] = field(default_factory=Counter)
    named: Counter[str] = field(default_factory=Counter)
    unharmed: int = 0
    spared: int = 0
    # The same by the estimates from one run, which are all that a large lab may have.
    suspected: int = 0
    unsuspected: int = 0
    mistakes: list[str] = field(default_factory=list)

    def add(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            findings = trial.faulty["findings"]
            is_suspected = any(fault["estimated_cost_us"] > 0 for fault in trial.faulty["faults"])
            if trial.is_slowed:
                self.suspected += is_suspected
                self.slowed.update(groups_of(trial))
                if findings and names(findings[0], trial.fault):
                    self.named.update(groups_of(trial))
                else:
                    self.mistakes.append(describe(trial, "the first finding does not name the fault"))
            elif trial.is_unharmed:
                self.unharmed += 1
                self.unsuspected += not is_suspected
                if any(finding["fault"] for finding in findings):
                    self.mistakes.append(describe(trial, "a fault that cost nothing is blamed"))
                else:
                    self.spared += 1

    def rates(self) -> list[Rate]:
        return [*(Rate(group, "named first", self.named[group], self.slowed[group], LEAST_NAMED)
                  for group in sorted(self.slowed)),
                Rate("harmless faults", "not blamed", self.spared, self.unharmed, 1),
                Rate("costly, by estimate", "blamed", self.suspected, self.slowed["all"], LEAST_NAMED),
                Rate("harmless, by estimate", "not blamed", self.unsuspected, self.unharmed, LEAST_SPARED_BY_ESTIMATE)]

    def shortfalls(self) -> list[str]:
        return [rate.group for rate in self.rates() if rate.is_short]

    def report(self) -> None:
        for rate in self.rates():
            print(f"{rate.group:24} {rate.outcome:11} in {rate.right:4} of {rate.total:4}, "
                  f"{rate.right / max(rate.total, 1):6.1%}" + ", too few" * rate.is_short, file=sys.stderr)
