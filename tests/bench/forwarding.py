"""Frames a second on one core, beside OVS-DPDK and testpmd."""

import itertools
from collections import defaultdict
from statistics import median
from typing import Any

import generator
from generator import Load
from report import Report, progress, spread, verdict

CASES = ["l2", "encap", "decap"]
PEERS = ["weft", "ovs", "testpmd"]
LOADS = [Load(64, 1), Load(64, 10_000), Load(1500, 1), Load(4160, 1)]
TIMES_OVS = {Load(64, 1): 1.15, Load(64, 10_000): 2.0}


def measure(cases: list[str], loads: list[Load], peers: list[str], rounds: int) -> Report:
    runs: dict[tuple[str, Load], dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    # Peers take turns, so that a noisy minute falls on all of them.
    for number, case, load, peer in itertools.product(range(1, rounds + 1), cases, loads, peers):
        if peer == "testpmd" and case != "l2":
            continue  # it cannot tunnel
        result = generator.run(peer, case, load)
        runs[case, load][peer].append(result)
        progress(f"round {number}/{rounds}: {case}, {load}: {peer} {result['mpps']:.2f} Mpps")

    report = Report(f"Mpps delivered: median (lowest-highest) of {rounds}. testpmd only moves frames, so its l2 figure "
                    "bounds every case.\nA generator that is seldom idle may itself be the limit.")
    for (case, load), results in runs.items():
        for peer in results:
            add_result(report, case, load, peer, results[peer], results.get("ovs"),
                       runs.get(("l2", load), {}).get("testpmd"))
    return report


def median_mpps(runs: list[Any]) -> float:
    return float(median(run["mpps"] for run in runs))


def add_result(report: Report, case: str, load: Load, peer: str, runs: list[Any], ovs: list[Any] | None,
               testpmd: list[Any] | None) -> None:
    record: dict[str, Any] = {"case": case, "size": load.size, "flows": load.flows, "peer": peer,
                              "mpps": median_mpps(runs), "runs": runs}
    row = {"Case": case, "Load": str(load), "Switch": peer, "Mpps": spread([run["mpps"] for run in runs]),
           "Gbit/s": f"{median(run['gbps'] for run in runs):.1f}", "Lost": str(sum(run["lost"] for run in runs)),
           "Generator idle": f"{median(run['generator_idle'] for run in runs):.0%}"}
    if peer == "weft":
        for name, others in (("ovs", ovs), ("testpmd", testpmd)):
            if others:
                record[f"times_{name}"] = median_mpps(runs) / median_mpps(others)
                row[f"x {name}"] = f"{record[f'times_{name}']:.2f}"
        if ovs and load in TIMES_OVS:
            record.update(target=TIMES_OVS[load], met=record["times_ovs"] >= TIMES_OVS[load])
            row["Target"] = f"{TIMES_OVS[load]:g} x ovs: {verdict(record['met'])}"
    report.records.append(record)
    report.rows.append(row)
