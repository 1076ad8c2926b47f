"""The edge transport beside plain VXLAN: what it costs a core, and what it gains one TCP flow."""

from collections.abc import Callable
from statistics import median

import generator
from generator import GENERATOR_CORE, SWITCH_CORE, Load
from report import Report, progress, spread, verdict
from testbed import WEFT, Testbed, iperf
from testbed.four_paths import HOSTS, FourPaths

PATH_SPEED = "100M"


def frames_on_one_core(tunnel: str) -> float:
    result = generator.run(tunnel, "l2", Load(4160, 1), seconds=2)
    return float(result["mpps"])


def one_tcp_flow(tunnel: str) -> float:
    with Testbed() as bed:
        both_cores = ("taskset", "--cpu-list", f"{GENERATOR_CORE},{SWITCH_CORE}", WEFT)
        net = FourPaths(bed, PATH_SPEED, transport=tunnel, program=both_cores)
        iperf.listen(bed, net.bob, 5201)
        # Linux ignores pauses, so its place is in a lossy priority.
        result = iperf.result(iperf.send(bed, net.alice, HOSTS[1], 5201, 3, "--omit", 1, "--tos", 0))
    return float(result["sum_received"]["bits_per_second"] / 1e6)


def compare(report: Report, work: str, run: Callable[[str], float], rounds: int, target: float) -> None:
    runs: dict[str, list[float]] = {"vxlan": [], "uet": []}
    for number in range(1, rounds + 1):
        for tunnel, figures in runs.items():
            figures.append(run(tunnel))
            progress(f"round {number}/{rounds}: {work}: {tunnel} {figures[-1]:.2f}")
    ratio = median(runs["uet"]) / median(runs["vxlan"])
    report.records.append({"work": work, **runs, "times_vxlan": ratio, "target": target, "met": ratio >= target})
    report.rows.append({"Work": work, "VXLAN": spread(runs["vxlan"]), "Edge transport": spread(runs["uet"]),
                        "x VXLAN": f"{ratio:.2f}", "Target": f"{target:g}: {verdict(ratio >= target)}"})


def measure(rounds: int) -> Report:
    report = Report(f"Median (lowest-highest) of {rounds}.")
    compare(report, "Mpps of 4160 B, both VTEPs on one core", frames_on_one_core, rounds, target=0.5)
    compare(report, f"Mbit/s of one TCP flow over four {PATH_SPEED} paths", one_tcp_flow, rounds, target=3)
    return report
