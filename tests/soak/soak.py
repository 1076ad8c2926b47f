"""Disturbs live switches under traffic, round after round, and checks that they recover and leak nothing."""

import argparse
import contextlib
import itertools
import random
import re
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import disturbances
from load import Load
from network import Leaf, Network
from testbed import Process, Testbed, TestbedError, isolate, wait_until

WARM_UP = 1 / 3  # of the run. Pools and the history of configurations fill meanwhile
# The queues between a worker and the control thread, 3 MB, become resident only as they are gone through.
MOST_GROWTH_KILOBYTES = 4000
LEAST_MINUTES_TO_JUDGE_MEMORY = 10


@dataclass(frozen=True)
class Vitals:
    kilobytes: int
    descriptors: int
    frames: int

    def __str__(self) -> str:
        return f"{self.kilobytes:,} KB, {self.descriptors} descriptors, {self.frames:,} frames"


def disturb(net: Network, chance: random.Random, together: Sequence[disturbances.Disturbance]) -> None:
    print("  " + " + ".join(each.__name__ for each in together), flush=True)
    lost_before = [leaf.sessions_lost() for leaf in net.leaves]
    with contextlib.ExitStack() as stack:
        for disturbance in together:
            stack.enter_context(disturbance(net, chance))
        time.sleep(chance.uniform(0, 0.5))
    net.wait_until_whole()
    may_lose_session = any(each in disturbances.ENDING_SESSIONS for each in together)
    for leaf, before in zip(net.leaves, lost_before):
        if not may_lose_session and leaf.sessions_lost() != before:
            raise TestbedError(f"{leaf.name} lost its session for no reason: {leaf.session()['last_error']}")


def run_round(net: Network, chance: random.Random) -> None:
    """Each disturbance once, up to three at a time."""
    left = chance.sample(disturbances.ALL, len(disturbances.ALL))
    while left:
        count = chance.randint(1, 3)
        disturb(net, chance, left[:count])
        del left[:count]


def own_kilobytes(process: Process, guest: Process) -> int:
    """Its resident memory but for the guest's, of which it maps more or less by chance."""
    def resident_by_file(of: Process) -> list[tuple[str, str]]:
        smaps = Path(f"/proc/{of.pid}/smaps").read_text()
        return re.findall(r"^\S+-\S+ \S+ \S+ \S+ (?:(\d+) +/memfd)?.*?^Rss: +(\d+)", smaps, re.MULTILINE | re.DOTALL)

    guests = {file for file, _ in resident_by_file(guest) if file}
    return sum(int(kilobytes) for file, kilobytes in resident_by_file(process) if file not in guests)


def examine(net: Network, leaf: Leaf, earlier: Vitals | None) -> Vitals:
    """For a leaf whose traffic has stopped."""
    switch, process = leaf.switch, leaf.switch.process
    wait_until(switch.holds_nothing, f"{leaf.name} to give back every mbuf and all its buffer")
    wait_until(switch.counters_add_up, f"the counters of {leaf.name} to add up")
    if earlier:
        most = earlier.descriptors
        wait_until(lambda: process.descriptors <= most, f"{leaf.name} to be back at {most} descriptors")
    return Vitals(own_kilobytes(process, net.guest.process), process.descriptors,
                  switch.show("counters")["totals"]["received"])


def soak(net: Network, minutes: float, seed: int) -> None:
    chance, load = random.Random(seed), Load(net, seed)
    net.wait_until_whole()
    start = time.monotonic()
    warm: dict[str, Vitals] = {}
    for number in itertools.count(1):
        with load.running():
            run_round(net, chance)
        vitals = {leaf.name: examine(net, leaf, warm.get(leaf.name)) for leaf in net.leaves}
        elapsed = (time.monotonic() - start) / 60
        print(f"round {number}, {elapsed:.1f} min: " + "; ".join(f"{name} {each}" for name, each in vitals.items()))
        if warm and elapsed >= minutes:
            break
        if not warm and elapsed >= WARM_UP * minutes:
            warm = vitals

    for leaf in net.leaves:
        wait_until(lambda: disturbances.CROWD_PREFIX not in leaf.switch.table("macs") + leaf.switch.table("evpn"),
                   f"{leaf.name} to forget the addresses that came and went")
        growth = vitals[leaf.name].kilobytes - warm[leaf.name].kilobytes
        print(f"{leaf.name} grew by {growth:,} KB after the warm-up. Drops: {leaf.switch.show('counters')['drops']}")
        if minutes >= LEAST_MINUTES_TO_JUDGE_MEMORY and growth > MOST_GROWTH_KILOBYTES:
            raise TestbedError(f"{leaf.name} may grow by only {MOST_GROWTH_KILOBYTES:,} KB")
    for leaf in net.leaves:
        if status := net.bed.stop(leaf.switch):
            raise TestbedError(f"{leaf.name} exited with status {status}")


def describe_failure(net: Network) -> None:
    for leaf in net.leaves:
        print(f"\nThe end of the log of {leaf.name}:\n{leaf.switch.process.stderr[-4000:]}", file=sys.stderr)
        with contextlib.suppress(TestbedError):
            for topic in ("counters", "queues", "bgp", "neighbors", "flows"):
                print(leaf.switch.table(topic), file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30,
                        help="how long to go on (default 30). It runs at least two rounds, and judges memory only "
                             f"from {LEAST_MINUTES_TO_JUDGE_MEMORY}")
    parser.add_argument("--seed", type=int, default=1, help="chooses the disturbances, not their timing (default 1)")
    options = parser.parse_args()
    try:
        isolate()
        with Testbed() as bed:
            net = Network(bed)
            try:
                soak(net, options.minutes, options.seed)
            except TestbedError:
                describe_failure(net)
                raise
    except TestbedError as error:
        print(f"The soak failed, with seed {options.seed}: {error}", file=sys.stderr)
        return 1
    print("The soak passed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
