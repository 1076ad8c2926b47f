"""The time that a lone frame takes from the generator, through the switch, and back, beside OVS-DPDK."""

from typing import Any

import generator
from comparison import Target, add_ratio, new_report
from generator import Load, Setup
from report import Report, progress
from testbed import TestbedError

LOAD = Load(64, 1)
PINGS = Setup(options=("--ping-every", 50))


def measure(rounds: int) -> Report:
    runs: dict[str, list[Any]] = {"weft": [], "ovs": []}
    for number in range(1, rounds + 1):
        for peer, results in runs.items():
            result = generator.run(peer, "l2", LOAD, PINGS)
            if result["lost"]:
                raise TestbedError(f"{peer} lost {result['lost']} of {result['sent']} pings")
            progress(f"round {number}/{rounds}: round trip: {peer} {result['p50_us']:.2f} us")
            results.append(result)
    report = new_report("Round trip at low load", rounds)
    for percentile in ("p50", "p99"):
        figures = {peer: [result[f"{percentile}_us"] for result in results] for peer, results in runs.items()}
        add_ratio(report, f"Microseconds for {LOAD}, {percentile}", figures, "weft", "ovs", Target(1, is_ceiling=True))
    return report
