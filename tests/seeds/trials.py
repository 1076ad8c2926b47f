"""A healthy random lab, and the same lab with one fault at a time."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from cases import Case, mentions_in_network
from dice import Dice, Map, gbps
from fabrics import is_host, random_fabric
from setups import random_setup
from workloads import Workloads

KINDS = ("down", "speed", "loss", "duplicate", "reorder", "delay", "drop", "receive_rate", "pause_storm")
TURNS = (*KINDS, "duplicate")  # duplicates seldom slow a lab, so they get two turns to give as many cases as the rest
TRIES = 5  # faults that a seed tries, to find one that slows its lab
AS_IF_LARGE = ("--control-runs", "4")  # all that a large lab gets by default
UNMEASURED = ("--control-runs", "0")
SLOWED = 1.3
UNHARMED = 1.01
PATIENCE = 120  # seconds, for a lab that should take a tenth of one


def simulate(weft: Path, case: Case, *flags: str) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        print(case.text(), file=file, flush=True)
        return subprocess.run([weft, "sim", file.name, "--json", *flags], capture_output=True, errors="replace",
                              timeout=PATIENCE)


def result_of(weft: Path, case: Case, *flags: str) -> Map:
    done = simulate(weft, case, *flags)
    if done.returncode not in (0, 1):
        raise RuntimeError(f"weft ended with status {done.returncode}: {done.stderr}\n{case.text()}")
    result: Map = json.loads(done.stdout)
    return result


def time_of(result: Map) -> float:
    return float(result["finish_us"] - result["start_us"])


def is_whole(result: Map) -> bool:
    return bool(result["flows_done"] == result["flows_total"])


def is_no_worse(before: Map, after: Map) -> bool:
    """Whether a flow ended as well in its second run as in its first, to within a hundredth."""
    if before["state"] != "done":
        return bool(before["state"] != "cut" or UNHARMED * after["delivered_bytes"] >= before["delivered_bytes"])
    return bool(after["state"] == "done" and UNHARMED * after["goodput_gbps"] >= before["goodput_gbps"]
                and after["finish_us"] - before["start_us"] <= UNHARMED * (before["finish_us"] - before["start_us"]))


def did_no_harm(without: Map, faulty: Map) -> bool:
    return all(is_no_worse(before, after) for before, after in zip(without["flows"], faulty["flows"], strict=True))


def with_faults(case: Case, faults: list[Map]) -> Case:
    return replace(case, faults=faults, lab=case.lab | {"faults": faults})


def ends_of(fault: Map) -> set[str]:
    return set(fault["link"].split("-") if "link" in fault else [fault["host"]])


def lies_on(fault: Map, link: str) -> bool:
    return ends_of(fault) <= set(link.split("-"))


@dataclass
class Trial:
    """What a fault cost is the difference between two runs. weft is given only the second, and its findings
    are judged against this independent comparison."""

    case: Case
    healthy: Map
    faulty: Map
    as_if_large: Map

    @property
    def fault(self) -> Map:
        return self.case.faults[0]

    @property
    def is_slowed(self) -> bool:
        return not is_whole(self.faulty) or time_of(self.faulty) >= SLOWED * time_of(self.healthy)

    @property
    def is_unharmed(self) -> bool:
        return did_no_harm(self.healthy, self.faulty)


def healthy_case(dice: Dice, seed: int) -> Case:
    fabric = random_fabric(dice)
    setup = random_setup(dice, fabric)
    workload = Workloads(dice, fabric, setup).entries()
    return Case(fabric, setup, [], {"seed": seed, "topology": fabric.topology, **setup.keys, "workload": workload})


def nanoseconds(microseconds: float) -> str:
    return f"{max(1, round(1000 * microseconds))}ns"


def random_effect(dice: Dice, kind: str, speed: int, span: float) -> object:
    """From slight to severe, for a run of `span` microseconds."""
    slower = gbps(speed / dice.one_of(1.25, 2, 4, 10, 20))
    wait = nanoseconds(min(span, 1e6) * dice.scale(1, 1000) / 1000)
    return {"down": True, "speed": slower, "receive_rate": slower, "delay": wait,
            "loss": dice.one_of("0.1%", "1%", "5%", "20%", "100%"),
            "duplicate": dice.one_of("10%", "50%", "100%", "100%"),
            "reorder": {"probability": dice.one_of("1%", "10%", "50%"), "delay": wait},
            "drop": {"match": dice.one_of("data", "data", "last", "last", "ack", "pause", "credit", "any"),
                     "nth": sorted({dice.scale(1, 30) for _ in range(3)})},
            "pause_storm": dice.one_of(True, True, "0-7")}[kind]


def random_fault(dice: Dice, kind: str, case: Case, healthy: Map) -> Map:
    fabric, span = case.fabric, time_of(healthy)
    on_host = kind in ("receive_rate", "pause_storm")
    inner = [link for link in fabric.links if not is_host(link[0])]
    outer = [link for link in fabric.links if is_host(link[0])]
    link = dice.choice(inner if inner and not on_host and dice.chance(0.6) else outer)
    fault: Map = {"host": link[0]} if on_host else {"link": "-".join(link)}
    fault[kind] = random_effect(dice, kind, fabric.speeds[link], span)
    if not on_host and kind != "down":
        fault |= dice.some(0.3, direction=dice.one_of("forward", "reverse"))
    start = healthy["start_us"] + span * dice.random() / 2 if dice.chance(0.4) else 0
    # A reduction whose hosts are cut off at its start is refused, so a link goes down after those have begun.
    reductions = [entry for entry in case.lab["workload"] if kind == "down" and mentions_in_network([entry])]
    start = max([start, *(int(entry.get("start", "0us")[:-2]) + 1 for entry in reductions)])
    if start > 0:
        fault["at"] = nanoseconds(start)
    if dice.chance(0.8 if kind == "pause_storm" else 0.3):
        fault["until"] = nanoseconds(start + 1 + span * dice.uniform(0.1, 2))
    return fault


def trials_of(weft: Path, seed: int) -> Iterator[Trial]:
    """They end with the first fault that slows the lab. A lab that cannot finish when it is healthy has none."""
    dice = Dice(seed)
    case = healthy_case(dice, seed)
    if case.may_never_end:
        return
    healthy = result_of(weft, case)
    for _ in range(TRIES if is_whole(healthy) else 0):
        faulty = with_faults(case, [random_fault(dice, TURNS[seed % len(TURNS)], case, healthy)])
        trial = Trial(faulty, healthy, result_of(weft, faulty), result_of(weft, faulty, *AS_IF_LARGE))
        yield trial
        if trial.is_slowed:
            return
