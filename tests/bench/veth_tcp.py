"""One TCP flow between two namespaces, through weft's af_packet ports or OVS's userspace datapath."""

from functools import partial

from comparison import Target, add_ratio, new_report, take_turns
from generator import running_peer
from report import Report
from testbed import Testbed, iperf

WORK = "Gbit/s of one TCP flow"


def gigabits(peer: str, offloads: bool) -> float:
    """`offloads` lets the hosts leave checksums and segmentation undone."""
    with Testbed() as bed:
        box = bed.box()
        alice, bob = bed.host(box, "a", "10.0.0.1/24"), bed.host(box, "b", "10.0.0.2/24")
        if offloads:
            bed.environment.update(PEER_OVS_CONFIG="userspace-tso-enable=true")
        else:
            for host in (alice, bob):
                host.run("ethtool --offload eth0 tx off tso off gso off")
        with running_peer(bed, box, peer, "veth"):
            alice.wait_to_reach("10.0.0.2")
            iperf.listen(bed, bob, 5201)
            # Linux ignores pauses, so its place is in a lossy priority.
            result = iperf.result(iperf.send(bed, alice, "10.0.0.2", 5201, 2, "--omit", 1, "--tos", 0))
    return float(result["sum_received"]["bits_per_second"] / 1e9)


def measure(rounds: int) -> Report:
    figures = take_turns(WORK, rounds, {"ovs": partial(gigabits, "ovs", offloads=False),
                                        "weft": partial(gigabits, "weft", offloads=True),
                                        "ovs_tso": partial(gigabits, "ovs", offloads=True)})
    report = new_report("TCP over veth ports", rounds)
    add_ratio(report, f"{WORK}; OVS's defaults, which take no offloads", figures, "weft", "ovs", Target(2))
    add_ratio(report, f"{WORK}; OVS with userspace TSO", figures, "weft", "ovs_tso", Target(2))
    return report
