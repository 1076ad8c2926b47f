"""A port that paces every one of its RoCE flows before it tunnels them, beside plain VXLAN with the same frames."""

from functools import partial
from typing import Any

import backlog_search
import generator
from backlog_search import Subject, Trial, trial_of
from comparison import Target, add_ratio, new_report
from generator import Contender, Load, Setup, race_rounds, rates
from report import Report
from testbed import TestbedError

SIZES = (66, 4154)  # payloads of 8 and 4,096 bytes
FLOWS = 10_000
SECONDS = 1  # long beside the time in which the backlog first touches its memory
ROCE = ("--payload", "roce")
FRAMES_PER_CNP = 64
WAITING_FRAMES_A_FLOW = 2
UNREACHED_MPPS = 100
PLAIN = Setup(SECONDS, options=ROCE)
WITHIN_RATE_TARGET = Target(0.6)
WAITING_TARGET = Target(0.55)


def pacing(load: Load, limit_mpps: float, *window: object) -> tuple[Setup, int]:
    """A flow's first CNP cuts it to its share of the limit, which is returned too. Recovery is too slow to matter."""
    rate = round(limit_mpps * 1e6 * load.wire_bits / load.flows)
    dcqcn = ("variant=nvidia", "rate_timer=10ms", f"first_cnp_rate={rate}bps", f"min_rate={rate}bps",
             "additive_increase=1bps", "hyper_increase=1bps")
    buffer = 3 * WAITING_FRAMES_A_FLOW * max(load.flows, 1000) * (load.size + 512)
    settings = (*(f"ports.a.dcqcn.{setting}" for setting in dcqcn), f"qos.buffer={buffer}")
    options = (*ROCE, "--cnp-every", FRAMES_PER_CNP, *window)
    return Setup(SECONDS, "", settings, options, ("counters", "flows")), rate


def require_every_flow_cut(result: Any, load: Load, rate: int) -> None:
    cut = sum(flow["cnps"] > 0 and flow["rate_bps"] < 2 * rate for flow in result["show_flows"])
    if cut != load.flows:
        raise TestbedError(f"only {cut:,} of {load.flows:,} flows were cut")


def all_waiting(load: Load, limit_mpps: float) -> Trial:
    """With one window for all, the flows that a stall had set back would fill it, and no other would wait."""
    setup, rate = pacing(load, limit_mpps, "--flow-window", WAITING_FRAMES_A_FLOW)
    result = generator.run("weft", "encap", load, setup)
    require_every_flow_cut(result, load, rate)
    return trial_of(limit_mpps, result["show_counters"]["ports"]["a"]["dcqcn"]["frames_paced"], result)


def add_within_rate(report: Report, load: Load, rounds: int) -> None:
    work = f"Mpps of {load}, each within its rate"
    setup, rate = pacing(load, UNREACHED_MPPS)
    runs = race_rounds(work, rounds, {"paced": Contender("weft", "encap", load, setup),
                                      "vxlan": Contender("weft", "encap", load, PLAIN)})
    for result in runs["paced"]:
        require_every_flow_cut(result, load, rate)
    add_ratio(report, work, {name: rates(results) for name, results in runs.items()}, "paced", "vxlan",
              WITHIN_RATE_TARGET)


def in_whole_words(load: Load) -> Load:
    """The next size that a RoCE frame can have."""
    return Load(load.size + (2 - load.size) % 4, load.flows)


def measure(rounds: int, loads: list[Load]) -> Report:
    report = new_report("Edge DCQCN", rounds)
    for load in map(in_whole_words, loads):
        add_within_rate(report, load, rounds)
        work = f"Mpps of {load}, every frame waiting"
        plain = partial(generator.mpps, "weft", "encap", load, PLAIN)
        findings = backlog_search.search(work, rounds, Subject("paced", "vxlan", partial(all_waiting, load), plain))
        findings.compare(report, work, "paced", "vxlan", WAITING_TARGET)
    return report
