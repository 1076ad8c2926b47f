"""A leaf's real mix of tunnels, tenants and flows, in both directions at once, beside testpmd and OVS-DPDK."""

import itertools
from statistics import median
from typing import Any

import generator
from comparison import new_report
from forwarding import PEERS, add_ratios, add_result
from generator import Contender, Load, Setup, rates
from mix_plan import Mix, Plan
from report import Report
from testbed import TestbedError

MIXES = [Mix(vteps=256, vnis=64, next_hops=8, flows=10_000)]
IMIX = "imix"
IMIX_SIZES = 7 * [64] + 4 * [590] + [1514]
SIZES = ["64", IMIX]
TARGETS: dict[str, float | None] = {"testpmd": 0.75, "ovs": 3}
# OVS's exact-match cache helps it while the flows fit, and costs it once they do not.
OVS_CONFIGS = {"ovs": "", "ovs_without_emc": "emc-insert-inv-prob=0"}


def race(work: str, rounds: int, peers: list[str], plan: Plan, load: Load) -> dict[str, list[Any]]:
    """Each peer's results. OVS's are those of its faster configuration."""
    frames = plan.captures(is_forwarded=True)
    setups = {"testpmd": {"testpmd": Setup(files=plan.captures(is_forwarded=False))},
              "weft": {"weft": Setup(files=frames | plan.weft_files())},
              "ovs": {name: Setup(files=frames | plan.ovs_files(), ovs_config=config)
                      for name, config in OVS_CONFIGS.items()}}
    results = generator.race_rounds(work, rounds, {name: Contender(peer, "mix", load, setup)
                                                   for peer in peers for name, setup in setups[peer].items()})
    return {peer: max((results[name] for name in setups[peer]), key=lambda runs: median(rates(runs))) for peer in peers}


def require_whole_work(peer: str, mix: Mix, runs: list[Any]) -> None:
    """vhost-load has checked the rest of each frame."""
    for run in runs:
        used, wanted = run["next_hops"], range(min(mix.next_hops, mix.vteps) if peer == "ovs" else mix.next_hops)
        # A hash may well miss a next hop if each has only a few flows.
        if not set(used) <= set(wanted) or (len(used) < len(wanted) and mix.flows >= 20 * mix.next_hops):
            raise TestbedError(f"{peer} sent to next hops {used}, and not to those from 0 to {wanted[-1]}")


def measure(mixes: list[Mix], sizes: list[str], peers: list[str], rounds: int) -> Report:
    report = new_report("A real mix, Mpps delivered in both directions together", rounds)
    report.title += ("\ntestpmd moves the same frames unchanged. A generator that is seldom idle may itself be the "
                     "limit.")
    for mix, size in itertools.product(mixes, sizes):
        frame_sizes = IMIX_SIZES if size == IMIX else [int(size)]
        plan = Plan(mix, frame_sizes)
        load = Load(max(frame_sizes), mix.flows, "IMIX" if size == IMIX else "")
        results = race(f"{mix}, {load}", rounds, [peer for peer in PEERS if peer in peers], plan, load)
        for peer, runs in results.items():
            if peer != "testpmd":
                require_whole_work(peer, mix, runs)
            add_result(report, str(mix), load, peer, runs)
            report.records[-1]["size"] = size if size == IMIX else load.size
            if peer == "weft":
                add_ratios(report.records[-1], report.rows[-1], results, TARGETS)
    return report
