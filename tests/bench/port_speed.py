"""How closely a port holds its `speed`."""

import time
from statistics import median

import generator
from generator import FCS_PREAMBLE_AND_GAP, SWITCH_CORE, Load, Setup
from report import Report, progress, spread, verdict
from testbed import WEFT, Namespace, Testbed, iperf

SPEEDS = {"100M": 100e6, "1G": 1e9, "5G": 5e9}
TOLERANCE = 0.03


def under_vhost_load(speed: str, size: int) -> float:
    load = Load(size, 1)
    return generator.mpps("weft", "l2", load, Setup(seconds=2, speed=speed)) * 1e6 * load.wire_bits


def wire_bits_received(host: Namespace) -> tuple[float, int]:
    """The time, and the host's own count: the switch's word is not taken for it."""
    with host.entered(), open("/proc/thread-self/net/dev") as devices:
        now = time.monotonic()
        size, frames = next(line for line in devices if "eth0:" in line).split(":")[1].split()[:2]
    return now, (int(size) + int(frames) * FCS_PREAMBLE_AND_GAP) * 8


def under_tcp(speed: str) -> float:
    with Testbed() as bed:
        box = bed.box()
        alice, bob = bed.host(box, "alice", "10.0.0.1/24"), bed.host(box, "bob", "10.0.0.2/24")
        bed.switch(box, f"""
            ports:
              alice: {{attach: "af_packet:alice", vlan: 10}}
              bob: {{attach: "af_packet:bob", vlan: 10, speed: {speed}}}
            """, "--cores", SWITCH_CORE, "--spin", program=("taskset", "--cpu-list", SWITCH_CORE, WEFT))
        alice.wait_to_reach("10.0.0.2")
        iperf.listen(bed, bob, 5201)
        client = iperf.send(bed, alice, "10.0.0.2", 5201, 4)
        time.sleep(1)  # past slow start
        start, bits_before = wire_bits_received(bob)
        time.sleep(2)
        end, bits_after = wire_bits_received(bob)
        iperf.result(client)
    return (bits_after - bits_before) / (end - start)


def measure(rounds: int) -> Report:
    report = Report(f"Rate on the wire, with FCS, preamble and gap: median (lowest-highest) of {rounds}.")
    for speed, size in (("100M", 64), ("100M", 1500), ("1G", 64), ("1G", 1500), ("5G", 1500)):
        add_result(report, f"vhost-load, {size} B", speed, [under_vhost_load(speed, size) for _ in range(rounds)])
    for speed in ("100M", "1G"):
        add_result(report, "TCP over veth", speed, [under_tcp(speed) for _ in range(rounds)])
    return report


def add_result(report: Report, load: str, speed: str, rates: list[float]) -> None:
    error = median(rates) / SPEEDS[speed] - 1
    met = abs(error) <= TOLERANCE
    progress(f"{speed} port, {load}: {error:+.2%}")
    report.records.append({"load": load, "speed": speed, "bits_per_second": rates, "error": error, "met": met})
    report.rows.append({"Load": load, "Speed": speed, "Mbit/s": spread([rate / 1e6 for rate in rates], digits=1),
                        "Error": f"{error:+.2%}", "Target": f"within {TOLERANCE:.0%}: {verdict(met)}"})
