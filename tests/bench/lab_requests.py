"""How long each request to a live lab takes, client included, and how long it keeps the fabric from carrying a ping."""

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from generator import GENERATOR_CORE, SWITCH_CORE
from report import Report, progress, verdict
from request_costs import MAX_HOLD_MS, NOISE_SECONDS, TOPICS, mac
from testbed import Lab, TestbedError

CLOS = "topology: {shape: leaf-spine, leaves: %d, spines: %d, hosts_per_leaf: %d, speed: 1G}\n"
# The ping crosses leaf0 and leaf1, and so not the link that fails.
REQUESTS = [*(f"show {topic}{scope}" for topic in TOPICS for scope in ("", " --switch leaf0")), "show hosts", "metrics",
            "trace h0 --dst {far}", "capture --drop any --duration 10ms --print", "fault leaf2-spine0 loss=1%",
            "fault leaf2-spine0 down", "fault leaf2-spine0 clear", "config diff --set switches.ageing=2h",
            "config apply --set switches.ageing=2h", "config history", "config rollback"]
SEND_FROM_MANY = """
import socket, sys, time
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as link:
    link.bind(("eth0", 0))
    first = int(sys.argv[1], 16)
    for number in range(int(sys.argv[2])):
        link.send(bytes.fromhex(sys.argv[1]) + (first + number).to_bytes(6, "big") + b"\\x88\\xb5" + bytes(46))
        if number % 100 == 0:
            time.sleep(0.001)
"""


def teach_macs(lab: Lab, count: int) -> None:
    for _ in range(20):  # the host's interface drops what the lab is too busy to read
        lab.run("h1", "/usr/bin/python3", "-c", SEND_FROM_MANY, mac(0).hex(), count, timeout=120)
        metrics = lab.server.fetch("metrics?switch=leaf0", 10).decode()
        if int(re.findall(r"^weft_macs{.*} (\d+)$", metrics, re.MULTILINE)[0]) >= count:
            return
    raise TestbedError(f"leaf0 did not learn {count:,} MAC addresses")


def static_routes(count: int) -> str:
    prefixes = (f"11.{n >> 16}.{n >> 8 & 255}.{n & 255}/32" for n in range(count))
    return "nodes:\n  leaf0:\n    routes:\n" + "".join(f"      {prefix}: spine1\n" for prefix in prefixes)


@dataclass(frozen=True)
class Case:
    file: str
    far: str  # a host on leaf1
    fill: Callable[[Lab], None] = lambda lab: None


CASES = {
    "512 hosts, 48 switches": Case(CLOS % (32, 16, 16), "h16"),
    "512 hosts, 48 switches, EVPN": Case(CLOS % (32, 16, 16) + "routing: bgp\ntenants: {red: {hosts: all}}", "h16"),
    "4,096 hosts, 160 switches": Case(CLOS % (128, 32, 32), "h32"),
    "100,000 static routes": Case(CLOS % (3, 2, 2) + static_routes(100_000), "h2"),
    "500,000 MAC addresses": Case(CLOS % (3, 2, 2) + "tenants: {red: {hosts: all}}\nswitches: {ageing: 1h}", "h2",
                                  lambda lab: teach_macs(lab, 500_000))}


def run(case: Case) -> tuple[dict[str, float], dict[str, float]]:
    """The seconds that each request took, and the milliseconds of the longest ping meanwhile."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {GENERATOR_CORE, SWITCH_CORE})
    with Lab(case.file) as lab:
        lab.callback(os.sched_setaffinity, 0, cores)
        case.fill(lab)
        lab.run("h0", "ping", "-c", 1, "-w", 20, case.far)
        ping = lab.start("h0", "ping", "-D", "-n", "-i", "0.002", case.far)
        spans = {}
        for request in REQUESTS:
            began = time.time()
            if request == "metrics":
                lab.server.fetch(request, 30)
            else:
                lab.server.command(*request.format(far=case.far).split())
            took = time.time() - began
            # The server rests for as long as a request took, and then memory is given back.
            time.sleep(1.2 if took > NOISE_SECONDS else NOISE_SECONDS)
            spans[request] = (began, took, time.time())
        replies = [(float(at), float(ms)) for at, ms in re.findall(r"\[([\d.]+)\].* time=([\d.]+) ms", ping.stdout)]
    # A ping counts for each request that was under way while it waited.
    return ({request: took for request, (_, took, _) in spans.items()},
            {request: max(ms for at, ms in replies if start <= at and at - ms / 1000 <= end)
             for request, (start, _, end) in spans.items()})


def measure() -> Report:
    report = Report("Each live lab's dearest request, of all that it serves. One run.")
    for name, case in CASES.items():
        progress(f"lab-requests: {name}")
        seconds, pings = run(case)
        slowest, holder = max(seconds, key=seconds.__getitem__), max(pings, key=pings.__getitem__)
        over = [request for request in REQUESTS if pings[request] > MAX_HOLD_MS]
        report.records.append({"lab": name, "seconds": seconds, "longest_ping_ms": pings, "met": not over})
        report.rows.append({"Lab": name, "Slowest": f"{slowest}: {seconds[slowest]:.1f} s",
                            "Longest ping": f"{holder}: {pings[holder]:.0f} ms",
                            "Requests over": f"{len(over)} of {len(REQUESTS)}",
                            "Target": f"{MAX_HOLD_MS} ms: {verdict(not over)}"})
    return report
