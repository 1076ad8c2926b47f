"""The edge transport beside plain VXLAN: what it costs a core, and what it gains one TCP flow."""

from collections.abc import Callable
from functools import partial

import generator
from comparison import Target, add_ratio, new_report, take_turns
from generator import ON_BOTH_CORES, Load, Setup
from report import Report
from testbed import Testbed, iperf
from testbed.four_paths import HOSTS, FourPaths

PATH_SPEED = "100M"


def frames_on_one_core(tunnel: str) -> float:
    return generator.mpps(tunnel, "l2", Load(4160, 1), Setup(seconds=2))


def one_tcp_flow(tunnel: str) -> float:
    with Testbed() as bed:
        net = FourPaths(bed, PATH_SPEED, transport=tunnel, program=ON_BOTH_CORES)
        iperf.listen(bed, net.bob, 5201)
        # Linux ignores pauses, so its place is in a lossy priority.
        result = iperf.result(iperf.send(bed, net.alice, HOSTS[1], 5201, 3, "--omit", 1, "--tos", 0))
    return float(result["sum_received"]["bits_per_second"] / 1e6)


def compare(report: Report, work: str, run: Callable[[str], float], rounds: int, target: float) -> None:
    figures = take_turns(work, rounds, {tunnel: partial(run, tunnel) for tunnel in ("vxlan", "uet")})
    record = add_ratio(report, work, figures, "uet", "vxlan", Target(target))
    record["times_vxlan"] = record["ratio"]


def measure(rounds: int) -> Report:
    report = new_report("The edge transport", rounds)
    compare(report, "Mpps of 4160 B, both VTEPs on one core", frames_on_one_core, rounds, target=0.6)
    compare(report, f"Mbit/s of one TCP flow over four {PATH_SPEED} paths", one_tcp_flow, rounds, target=3)
    return report
