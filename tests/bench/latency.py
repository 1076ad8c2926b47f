"""The time that a lone frame takes from the generator, through the switch, and back, beside OVS-DPDK."""

from comparison import Target, add_ratio, new_report
from generator import Contender, Load, Setup, race_rounds
from report import Report
from testbed import TestbedError

LOAD = Load(64, 1)
PINGS = Setup(options=("--ping-every", 50))


def measure(rounds: int) -> Report:
    runs = race_rounds("round trip", rounds, {peer: Contender(peer, "l2", LOAD, PINGS) for peer in ("weft", "ovs")})
    for peer, results in runs.items():
        if lost := sum(result["lost"] for result in results):
            raise TestbedError(f"{peer} lost {lost} pings")
    report = new_report("Round trip at low load", rounds)
    for percentile in ("p50", "p99"):
        figures = {peer: [result[f"{percentile}_us"] for result in results] for peer, results in runs.items()}
        add_ratio(report, f"Microseconds for {LOAD}, {percentile}", figures, "weft", "ovs", Target(1, is_ceiling=True))
    return report
