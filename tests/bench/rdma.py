"""perftest on a live lab: beside kernel TCP on links too fast to limit either, and in an incast."""

import json
import os
import re
import statistics

from report import Report, progress, spread, verdict
from testbed import Lab, TestbedError, perftest

FABRIC = "topology: {shape: leaf-spine, leaves: 2, spines: 1, hosts_per_leaf: 3, speed: %s, host_speed: %s}"
SECONDS = 4
PORT_MEGABITS = 300
# A full packet's payload, of what it takes on the wire with its headers, ICRC, FCS, preamble and gap.
PAYLOAD_SHARE = 4096 / (4096 + 14 + 20 + 8 + 12 + 4 + 24)
LEAST_FILL = 0.9


def write_gigabits(lab: Lab) -> float:
    [run] = perftest.start(lab, "h3", ["h0"], "ib_write_bw", "--duration", SECONDS)
    return run.megabits() / 1000


def tcp_gigabits(lab: Lab) -> float:
    server = lab.serve("h3", "iperf3", "--server", "--one-off", port=5201)
    report = json.loads(lab.run("h0", "iperf3", "--client", "h3", "--time", SECONDS - 1, "--omit", 1, "--json"))
    server.output()
    return float(report["end"]["sum_received"]["bits_per_second"]) / 1e9


def write_microseconds(lab: Lab) -> float:
    """The median of half a round trip."""
    [run] = perftest.start(lab, "h3", ["h0"], "ib_write_lat", "--size", 16, "--iters", 20_000)
    return run.figures()[4]


def tcp_microseconds(lab: Lab) -> float:
    """The same."""
    address = lab.host("h3")["address"]
    server = lab.serve("h3", "sockperf", "server", "--tcp", "--ip", address, port=11111)
    printed = lab.run("h0", "sockperf", "ping-pong", "--tcp", "--ip", address, "--msg-size", 16, "--time", 2)
    server.stop()
    if not (median := re.search(r"percentile 50\.000 = +([\d.]+)", printed)):
        raise TestbedError(f"sockperf printed no median:\n{printed}")
    return float(median[1])


def compare_with_tcp(report: Report, rounds: int) -> None:
    cases = (("ib_write_bw", "Gb/s", write_gigabits, tcp_gigabits, True),
             ("ib_write_lat", "us", write_microseconds, tcp_microseconds, False))
    for label, unit, ours, theirs, more_is_better in cases:
        progress(f"rdma: {label} beside TCP")
        with Lab(FABRIC % ("800G", "800G"), "--dilation", 1, "--set", "topology.delay=10ns") as lab:
            pairs = [(ours(lab), theirs(lab)) for _ in range(rounds)]
        speeds = [own / tcp if more_is_better else tcp / own for own, tcp in pairs]
        met = statistics.median(speeds) >= 1
        report.records.append({"measure": label, "unit": unit, "rounds": pairs, "met": met})
        report.rows.append({"Measure": f"{label}, {unit}", "weft": spread([own for own, _ in pairs], 1),
                            "Kernel TCP": spread([tcp for _, tcp in pairs], 1), "Times as fast": spread(speeds),
                            "Target": f"1: {verdict(met)}"})


def fill_port(report: Report, rounds: int) -> None:
    for congestion in ("dcqcn", "none"):
        progress(f"rdma: an incast under {congestion}")
        with Lab(FABRIC % ("1G", f"{PORT_MEGABITS}M"), "--set", f"hosts.congestion={congestion}") as lab:
            fills = []
            for _ in range(rounds):
                runs = perftest.start(lab, "h3", ["h0", "h1", "h2"], "ib_write_bw", "--duration", SECONDS)
                fills.append(sum(run.megabits() for run in runs) / (PORT_MEGABITS * PAYLOAD_SHARE))
            drops = sum(lab.show("counters")["drops"].values())
        met = statistics.median(fills) >= LEAST_FILL and drops == 0
        report.records.append({"measure": f"incast_{congestion}", "fills": fills, "drops": drops, "met": met})
        report.rows.append({"Measure": f"3:1 incast into {PORT_MEGABITS}M, {congestion}: % of the port",
                            "weft": spread([100 * fill for fill in fills], 1),
                            "Target": f"{LEAST_FILL:.0%} and no drop: {verdict(met)}"})


def measure(rounds: int) -> Report:
    report = Report(f"RDMA across two leaves and a spine: median (least-most) of {rounds} rounds.")
    pinned = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {0, 1})  # a lab and its programs share two cores, as they would a small laptop's
    try:
        compare_with_tcp(report, rounds)
        fill_port(report, rounds)
    finally:
        os.sched_setaffinity(0, pinned)
    return report
