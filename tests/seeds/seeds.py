"""Runs random labs through weft sim --verify, and prints the file of each that breaks an invariant."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from cases import Case, make_case
from dice import Map
from invariants import INVARIANTS

PATIENCE = 120  # seconds, for a lab that should take a tenth of one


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


def simulate(weft: Path, case: Case) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        print(case.text(), file=file, flush=True)
        return subprocess.run([weft, "sim", file.name, "--verify", "--json"], capture_output=True, errors="replace",
                              timeout=PATIENCE)


def run_case(weft: Path, case: Case) -> Verdict:
    try:
        done = simulate(weft, case)
    except subprocess.TimeoutExpired:
        return Verdict(case, breaches=[f"it was still running after {PATIENCE} s"])
    result = json.loads(done.stdout) if done.stdout.endswith("\n}\n") else None
    # A sanitiser's report at exit follows a whole result.
    if result is None or done.returncode != (result["flows_failed"] + result["verified"]["errors"] > 0):
        return Verdict(case, breaches=[f"weft ended with status {done.returncode}: {done.stderr}"])
    return judge(case, result)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev seeds", description=__doc__)
    parser.add_argument("--from", dest="first", metavar="N", type=int, default=0, help="the first seed (0)")
    parser.add_argument("--count", metavar="N", type=int, default=1000, help="how many to run (1000)")
    parser.add_argument("--jobs", metavar="N", type=int, default=len(os.sched_getaffinity(0)), help="how many at once")
    parser.add_argument("--print", action="store_true", help="print the first seed's lab, and run nothing")
    options = parser.parse_args()
    if options.first < 0 or options.count < 1 or options.jobs < 1:
        parser.error("seeds begin at 0, and --count and --jobs at 1")
    if options.print:
        print(make_case(options.first).text(), end="")
        return 0

    weft = Path(os.environ.get("WEFT", "build/weft")).resolve()
    applied: Counter[str] = Counter()
    met: Counter[str] = Counter()
    failed = []
    with ThreadPoolExecutor(options.jobs) as pool:
        seeds = range(options.first, options.first + options.count)
        for seed, verdict in zip(seeds, pool.map(lambda seed: run_case(weft, make_case(seed)), seeds)):
            applied.update(verdict.applied)
            met.update(verdict.met)
            if verdict.breaches:
                failed.append(seed)
                print(verdict, flush=True)
    for invariant in INVARIANTS:
        print(f"{invariant.name:22} applied to {applied[invariant.name]}", file=sys.stderr)
    print("labs with", ", ".join(f"{event} {count}" for event, count in met.most_common()), file=sys.stderr)
    print(f"{options.count - len(failed)} passed, {len(failed)} failed" + ":" * bool(failed), *failed, file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
