"""Runs random labs through weft sim, and checks their invariants and that the findings blame the right fault."""

import argparse
import itertools
import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from blame import Tally
from cases import Case, make_case
from crowds import Crowd, crowds_of
from dice import Map
from invariants import INVARIANTS
from trials import PATIENCE, Trial, simulate, trials_of


@dataclass
class Verdict:
    case: Case
    applied: list[str] = field(default_factory=list)
    breaches: list[str] = field(default_factory=list)
    met: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        """A lab file."""
        notes = [f"Seed {self.case.lab['seed']}. Save this as lab.yaml, and run: weft sim lab.yaml --verify --json",
                 *"\n".join(self.breaches[:5]).splitlines()]
        return "".join(f"# {note}\n" for note in notes) + self.case.text()


def judge(case: Case, result: Map) -> Verdict:
    verdict = Verdict(case)
    for invariant in INVARIANTS:
        if invariant.applies(case, result):
            verdict.applied.append(invariant.name)
            verdict.breaches += [f"{invariant.name}: {breach}" for breach in invariant.breaches(case, result)]
    events = ("pauses", "credit_wait_us", "ecn_marked", "trims", "drops", "retransmits", "edge_retransmits")
    verdict.met = [event for event in events if result.get(event)]
    return verdict


def run_case(weft: Path, case: Case) -> Verdict:
    try:
        done = simulate(weft, case, "--verify")
    except subprocess.TimeoutExpired:
        return Verdict(case, breaches=[f"it was still running after {PATIENCE} s"])
    result = json.loads(done.stdout) if done.stdout.endswith("\n}\n") else None
    # A sanitiser's report at exit follows a whole result.
    if result is None or done.returncode != (result["flows_failed"] + result["verified"]["errors"] > 0):
        return Verdict(case, breaches=[f"weft ended with status {done.returncode}: {done.stderr}"])
    return judge(case, result)


def check_invariants(weft: Path, first: int, count: int, pool: ThreadPoolExecutor) -> bool:
    applied: Counter[str] = Counter()
    met: Counter[str] = Counter()
    failed = []
    seeds = range(first, first + count)
    for seed, verdict in zip(seeds, pool.map(lambda seed: run_case(weft, make_case(seed)), seeds)):
        applied.update(verdict.applied)
        met.update(verdict.met)
        if verdict.breaches:
            failed.append(seed)
            print(verdict, flush=True)
    for invariant in INVARIANTS:
        print(f"{invariant.name:22} applied to {applied[invariant.name]}", file=sys.stderr)
    print("labs with", ", ".join(f"{event} {times}" for event, times in met.most_common()), file=sys.stderr)
    print(f"{count - len(failed)} passed, {len(failed)} failed" + ":" * bool(failed), *failed, file=sys.stderr)
    return not failed


def try_faults(weft: Path, seed: int) -> tuple[list[Trial], list[Crowd]]:
    trials = list(trials_of(weft, seed))
    return trials, [crowd for trial in trials if trial.is_slowed for crowd in crowds_of(weft, trial)]


def check_findings(weft: Path, first: int, count: int, pool: ThreadPoolExecutor) -> bool:
    """It goes through the seeds until `count` of them have a fault that slows their lab."""
    tally = Tally()
    seeds = itertools.count(first)
    while (wanted := count - tally.slowed["all"]) > 0:
        for trials, crowds in pool.map(lambda seed: try_faults(weft, seed), itertools.islice(seeds, min(wanted, 100))):
            tally.add(trials)
            tally.add_crowds(crowds)
    if tally.shortfalls():
        print(*tally.mistakes, sep="\n", flush=True)
    print(f"findings of seeds {first} to {next(seeds) - 1}", file=sys.stderr)
    tally.report()
    return not tally.shortfalls()


CHECKS = {"invariants": check_invariants, "findings": check_findings}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev seeds", description=__doc__)
    parser.add_argument("--from", dest="first", metavar="N", type=int, default=0, help="the first seed (0)")
    parser.add_argument("--count", metavar="N", type=int, default=1000, help="how many labs each check judges (1000)")
    parser.add_argument("--only", choices=CHECKS, help="run one of the two checks")
    parser.add_argument("--jobs", metavar="N", type=int, default=len(os.sched_getaffinity(0)), help="how many at once")
    parser.add_argument("--print", action="store_true", help="print the first seed's lab for the invariants, and stop")
    options = parser.parse_args()
    if options.first < 0 or options.count < 1 or options.jobs < 1:
        parser.error("seeds begin at 0, and --count and --jobs at 1")
    if options.print:
        print(make_case(options.first).text(), end="")
        return 0

    weft = Path(os.environ.get("WEFT", "build/weft")).resolve()
    checks = [CHECKS[options.only]] if options.only else list(CHECKS.values())
    with ThreadPoolExecutor(options.jobs) as pool:
        return 0 if all(check(weft, options.first, options.count, pool) for check in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
