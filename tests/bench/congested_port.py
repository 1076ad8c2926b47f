"""A port on which every frame is queued, accounted and marked, beside the same port with no queue."""

from functools import partial

import backlog_search
import generator
from backlog_search import Trial, trial_of
from comparison import Target, new_report
from generator import Load, Setup
from report import Report

LOAD = Load(64, 1)
SECONDS = 0.5
MARK_ANY_QUEUE = tuple(f"ports.b.qos.priorities.3.ecn.{key}" for key in ("min=0", "max=1", "probability=100%"))
QUEUED_FRAMES = 2048  # enough that a short interruption of either core does not empty the queue


def congested(limit_mpps: float) -> Trial:
    speed = f"{limit_mpps * 1000 * LOAD.wire_bits:.0f}K"
    setup = Setup(SECONDS, speed, MARK_ANY_QUEUE, ("--window", QUEUED_FRAMES), ("counters",))
    result = generator.run("weft", "l2", LOAD, setup)
    return trial_of(limit_mpps, result["show_counters"]["ports"]["b"]["priorities"]["3"]["ecn_marked"], result)


def measure(rounds: int) -> Report:
    report = new_report("A congested port", rounds)
    backlog_search.compare(report, f"Mpps of {LOAD}", rounds, ("congested", "uncongested"), congested,
                           partial(generator.mpps, "weft", "l2", LOAD, Setup(SECONDS)), Target(0.65))
    return report
