"""A port that paces every one of its RoCE flows before it tunnels them, beside plain VXLAN with the same frames."""

from functools import partial

import backlog_search
import generator
from backlog_search import Trial, share_of_load
from comparison import Target, new_report
from generator import Load, Setup
from report import Report

SIZES = (66, 4154)  # payloads of 8 and 4,096 bytes
FLOWS = 10_000
SECONDS = 0.5
ROCE = ("--payload", "roce")
FRAMES_PER_CNP = 64
RING_FRAMES = 1024
LEAST_WAITED = 0.9  # a flow's first frame in the warm-up, and in the run, has nothing to wait for


def paced(load: Load, limit_mpps: float) -> Trial:
    """A flow's first CNP cuts it to its share of the limit, and the later ones undo what its timer adds."""
    rate = round(limit_mpps * 1e6 * load.wire_bits / load.flows)
    window = load.flows + 2 * RING_FRAMES  # so that every flow has a frame in the switch, even with both rings full
    dcqcn = ("variant=nvidia", "rate_timer=10ms", f"first_cnp_rate={rate}bps", f"min_rate={rate}bps",
             f"additive_increase={rate // 1000 + 1}bps", f"hyper_increase={rate // 1000 + 1}bps")
    settings = (*(f"ports.a.dcqcn.{setting}" for setting in dcqcn), f"qos.buffer={4 * window * (load.size + 512)}")
    options = (*ROCE, "--cnp-every", FRAMES_PER_CNP, "--window", window)
    result = generator.run("weft", "encap", load, Setup(SECONDS, "", settings, options, ("counters", "flows")))

    counters = result["show_counters"]["ports"]["a"]["dcqcn"]
    waited = share_of_load(counters["frames_paced"], result)
    cut = sum(flow["cnps"] > 0 and flow["rate_bps"] < 2 * rate for flow in result["show_flows"])
    return Trial(limit_mpps, result["frames_per_second"] / 1e6,
                 cut == load.flows and waited >= LEAST_WAITED and result["lost"] == 0,
                 f"{cut:,} flows cut by {counters['cnps_received']:,} CNPs, {waited:.1%} of frames waited, "
                 f"{result['lost']:,} lost")


def measure(rounds: int, flows: int) -> Report:
    report = new_report("Edge DCQCN", rounds)
    for load in (Load(size, flows) for size in SIZES):
        plain = partial(generator.mpps, "weft", "encap", load, Setup(SECONDS, options=ROCE))
        backlog_search.compare(report, f"Mpps of {load}", rounds, ("paced", "vxlan"), partial(paced, load), plain,
                               Target(0.6))
    return report
