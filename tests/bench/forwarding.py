"""Frames a second on one core, beside OVS-DPDK and testpmd."""

import itertools
from statistics import median
from typing import Any

import generator
from comparison import new_report, ratios
from generator import Contender, Load, rates
from report import Report, add_targets, spread

CASES = ["l2", "encap", "decap"]
PEERS = ["testpmd", "weft", "ovs"]
LOADS = [Load(64, 1), Load(64, 10_000), Load(1500, 1), Load(4160, 1)]
TIMES_OVS = {Load(64, 1): 1.15, Load(64, 10_000): 2.0}
TUNNEL_TIMES_TESTPMD = {Load(64, 1): 0.8, Load(64, 10_000): 0.7, Load(4160, 1): 0.93}
TIMES_TESTPMD = {"l2": {Load(64, 1): 0.92, Load(64, 10_000): 0.8},
                 "encap": TUNNEL_TIMES_TESTPMD, "decap": TUNNEL_TIMES_TESTPMD}


def measure(cases: list[str], loads: list[Load], peers: list[str], rounds: int) -> Report:
    runs = {(case, load): generator.race_rounds(f"{case}, {load}", rounds, {
        peer: Contender(peer, "l2" if peer == "testpmd" else case, load) for peer in PEERS if peer in peers})
        for case, load in itertools.product(cases, loads)}

    report = new_report("Mpps delivered", rounds)
    report.title += ("\ntestpmd cannot tunnel, so it moves plain frames in every case. A generator that is seldom idle "
                     "may itself be the limit.")
    for (case, load), results in runs.items():
        for peer in results:
            add_result(report, case, load, peer, results[peer])
            if peer == "weft":
                add_ratios(report.records[-1], report.rows[-1], results,
                           {"testpmd": TIMES_TESTPMD[case].get(load), "ovs": TIMES_OVS.get(load)})
    return report


def add_result(report: Report, case: str, load: Load, peer: str, runs: list[Any]) -> None:
    report.records.append({"case": case, "size": load.size, "flows": load.flows, "peer": peer,
                           "mpps": median(rates(runs)), "runs": runs})
    report.rows.append({"Case": case, "Load": str(load), "Switch": peer, "Mpps": spread(rates(runs)),
                        "Gbit/s": f"{median(run['gbps'] for run in runs):.1f}",
                        "Lost": str(sum(run["lost"] for run in runs)),
                        "Generator idle": f"{median(run['generator_idle'] for run in runs):.0%}"})


def add_ratios(record: dict[str, Any], row: dict[str, str], results: dict[str, list[Any]],
               wanted: dict[str, float | None]) -> None:
    targets = {}
    for peer, target in wanted.items():
        if peer not in results:
            continue
        each = ratios(rates(results["weft"]), rates(results[peer]))
        record.update({f"times_{peer}": median(each), f"ratios_{peer}": each})
        row[f"x {peer}"] = spread(each)
        if target:
            record["target" if peer == "ovs" else f"target_{peer}"] = target
            targets[f"{target:g} x {peer}"] = median(each) >= target
    add_targets(record, row, targets)
