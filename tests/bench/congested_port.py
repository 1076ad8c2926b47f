"""A port on which every frame is queued, accounted and marked, beside the same port with no queue, and beside a plain
forwarder on DPDK's rte_sched."""

from functools import partial
from typing import Any

import backlog_search
import generator
from backlog_search import Subject, Trial, trial_of
from comparison import Target, new_report
from generator import Load, Setup
from report import Report

LOADS = [Load(64, 1)]
SECONDS = 0.5
QUEUED_FRAMES = 2048  # enough that a short interruption of either core does not empty the queue
WINDOW = ("--window", QUEUED_FRAMES)


def mark_any_queue(port: str) -> tuple[str, ...]:
    """Settings that mark every frame that leaves the port with another behind it."""
    return tuple(f"ports.{port}.qos.priorities.3.ecn.{key}" for key in ("min=0", "max=1", "probability=100%"))


def after_teaching(limit_mpps: float, held_back: int, result: Any) -> Trial:
    """The frames that taught the switch its addresses may all be in its count."""
    return trial_of(limit_mpps, held_back - result["teaching_sent"], result)


def weft_congested(load: Load, limit_mpps: float) -> Trial:
    setup = Setup(SECONDS, load.speed_at(limit_mpps), mark_any_queue("b"), WINDOW, ("counters",))
    result = generator.run("weft", "l2", load, setup)
    return after_teaching(limit_mpps, result["show_counters"]["ports"]["b"]["priorities"]["3"]["ecn_marked"], result)


def sched_congested(load: Load, limit_mpps: float) -> Trial:
    result = generator.run("sched", "l2", load, Setup(SECONDS, load.speed_at(limit_mpps), options=WINDOW))
    return after_teaching(limit_mpps, result["held_back"], result)


def measure(rounds: int, loads: list[Load]) -> Report:
    report = new_report("A congested port", rounds)
    for load in loads:
        work = f"Mpps of {load}"
        findings = backlog_search.search(
            work, rounds,
            Subject("congested", "uncongested", partial(weft_congested, load),
                    partial(generator.mpps, "weft", "l2", load, Setup(SECONDS))),
            Subject("rte_sched", "rte_sched_unlimited", partial(sched_congested, load),
                    partial(generator.mpps, "sched", "l2", load, Setup(SECONDS))))
        findings.compare(report, work, "congested", "uncongested", Target(0.8))
        findings.compare(report, work, "congested", "rte_sched", Target(1))
        findings.compare(report, work, "congested", "rte_sched_unlimited", None)
    return report
