"""The edge transport beside plain VXLAN: what it costs a core, and what it gains one TCP flow."""

from functools import partial

from comparison import Target, add_ratio, new_report, take_turns
from generator import ON_BOTH_CORES, Contender, Load, race_mpps
from report import Report
from testbed import Testbed, iperf
from testbed.four_paths import HOSTS, FourPaths

LOADS = [Load(4160, 1)]
PATH_SPEED = "100M"
TUNNELS = ("vxlan", "uet")


def one_tcp_flow(tunnel: str) -> float:
    with Testbed() as bed:
        net = FourPaths(bed, PATH_SPEED, transport=tunnel, program=ON_BOTH_CORES)
        iperf.listen(bed, net.bob, 5201)
        # Linux ignores pauses, so its place is in a lossy priority.
        result = iperf.result(iperf.send(bed, net.alice, HOSTS[1], 5201, 3, "--omit", 1, "--tos", 0))
    return float(result["sum_received"]["bits_per_second"] / 1e6)


def compare(report: Report, work: str, figures: dict[str, list[float]], target: float) -> None:
    record = add_ratio(report, work, figures, "uet", "vxlan", Target(target))
    record["times_vxlan"] = record["ratio"]


def measure(rounds: int, loads: list[Load]) -> Report:
    report = new_report("The edge transport", rounds)
    for load in loads:
        work = f"Mpps of {load}, both VTEPs on one core"
        contenders = {tunnel: Contender(tunnel, "l2", load) for tunnel in TUNNELS}
        compare(report, work, race_mpps(work, rounds, contenders), target=0.7)
    work = f"Mbit/s of one TCP flow over four {PATH_SPEED} paths"
    compare(report, work, take_turns(work, rounds, {tunnel: partial(one_tcp_flow, tunnel) for tunnel in TUNNELS}),
            target=3)
    return report
