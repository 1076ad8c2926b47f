"""How soon a table of MAC routes is forwarding, and in how much memory, beside FRR and the kernel."""

import os
import re
import socket
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from generator import GENERATOR_CORE, SWITCH_CORE
from report import Report, progress, spread, verdict
from testbed import Namespace, Process, Testbed, TestbedError
from testbed.routers import INJECTOR, Frr, add_kernel_vni

FIRST_MAC = 0x02_10_00_00_00_00
PROBE_TYPE = 0x88b5  # for local experiments
COUNT = 100_000


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    pings_lost: int


def start_weft(bed: Testbed, box: Namespace) -> Sequence[Process]:
    return [bed.switch(box, """
        loopback: 10.0.0.1
        ports:
          sender: {attach: "af_packet:sender", vlan: 10}
          bystander: {attach: "af_packet:bystander", vlan: 10}
          up0: {attach: "af_packet:up0", address: 10.0.0.1/31}
        vlans: {10: {vni: 100}}
        bgp: {asn: 65001, peers: {10.0.0.0: {asn: 65002, passive: true}}}
        """).process]


def start_frr(bed: Testbed, box: Namespace) -> Sequence[Process]:
    box.ip("link set lo up")
    box.add_addresses("10.0.0.1/31", device="up0")
    bridge = add_kernel_vni(box, "10.0.0.1", 100)
    box.ip(f"link set dev sender master {bridge}", f"link set dev bystander master {bridge}")
    frr = Frr(bed, box, """
        router bgp 65001
         bgp router-id 10.0.0.1
         neighbor 10.0.0.0 remote-as 65002
         neighbor 10.0.0.0 passive
         address-family l2vpn evpn
          neighbor 10.0.0.0 activate
          advertise-all-vni
        """)
    frr.bgpd.wait_for(lambda: "100" in frr.show("bgp l2vpn evpn vni"), "FRR to find its VNI")
    return [frr.zebra, frr.bgpd]


def raw_socket(bed: Testbed, host: Namespace) -> socket.socket:
    opened = bed.enter_context(host.open_socket(socket.AF_PACKET, socket.SOCK_RAW))
    with host.entered():
        opened.bind(("eth0", PROBE_TYPE))
    opened.settimeout(5)
    return opened


def is_flooded(sender: socket.socket, bystander: socket.socket, numbers: Sequence[int]) -> bool:
    """Sends to these routes' addresses, and then a broadcast, which the bystander gets last."""
    rest = bytes.fromhex("020000000001") + PROBE_TYPE.to_bytes(2, "big") + bytes(46)
    for destination in [*((FIRST_MAC + number).to_bytes(6, "big") for number in numbers), b"\xff" * 6]:
        sender.send(destination + rest)
    return len(list(iter(lambda: bystander.recv(6), b"\xff" * 6))) > 0


def resident_megabytes(process: Process) -> float:
    found = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def run(switch: str, count: int) -> Run:
    with Testbed() as bed:
        # FRR has several threads, so both switches get both cores.
        bed.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {GENERATOR_CORE, SWITCH_CORE})
        box = bed.box()
        hosts = [bed.host(box, "sender", "192.168.0.1/24"), bed.host(box, "bystander", "192.168.0.2/24")]
        source = bed.host(box, "up0", "10.0.0.0/31", mtu=1600)
        processes = (start_weft if switch == "weft" else start_frr)(bed, box)
        hosts[0].wait_to_reach("192.168.0.2")
        sender, bystander = (raw_socket(bed, host) for host in hosts)
        ping = bed.start(hosts[0], "ping", "-n", "-i", "0.002", "192.168.0.2")
        injector = bed.start(source, sys.executable, INJECTOR, "--peer", "10.0.0.1", "--local-as", 65002, "--next-hop",
                             "10.0.0.0", "--count", count, "--first-mac", FIRST_MAC.to_bytes(6, "big").hex(":"))
        give_up = time.time() + 120
        while is_flooded(sender, bystander, [count - 1]) or is_flooded(sender, bystander, range(0, count, count // 50)):
            if time.time() > give_up or not injector.running:
                raise TestbedError(f"{switch} did not install every route: {injector.stderr}")
            time.sleep(0.005)
        end = time.time()
        injector.wait_for(lambda: "start=" in injector.stdout, "the injector's report")
        start = float(injector.stdout.split("start=")[1].split()[0])
        answered = {int(number) for number in re.findall(r"icmp_seq=(\d+) ttl", ping.stdout)}
        megabytes = sum(map(resident_megabytes, processes))
    return Run(end - start, megabytes, max(answered) - len(answered))


def measure(rounds: int) -> Report:
    runs: dict[tuple[str, int], list[Run]] = {("frr", COUNT): [], ("weft", COUNT): [], ("weft", 10 * COUNT): []}
    for number in range(1, rounds + 1):
        for (switch, count), results in runs.items():
            results.append(run(switch, count))
            progress(f"round {number}/{rounds}: {switch}, {count:,} routes: {results[-1]}")
    report = Report(f"From the first UPDATE until frames are no longer flooded: median (lowest-highest) of {rounds}.")
    seconds = {key: median(each.seconds for each in results) for key, results in runs.items()}
    memory = {key: median(each.megabytes for each in results) for key, results in runs.items()}
    for key, results in runs.items():
        lost = sum(each.pings_lost for each in results)
        record = {"switch": key[0], "routes": key[1], "seconds": seconds[key], "megabytes": memory[key],
                  "pings_lost": lost}
        row = {"Switch": key[0], "Routes": f"{key[1]:,}", "Seconds": spread([each.seconds for each in results]),
               "MB": spread([each.megabytes for each in results], digits=0), "Pings lost": str(lost)}
        if key[0] == "weft":
            peer = ("frr" if key[1] == COUNT else "weft", COUNT)
            max_time, max_memory = (1 / 3, 0.6) if key[1] == COUNT else (12, 12)
            time_ratio, memory_ratio = seconds[key] / seconds[peer], memory[key] / memory[peer]
            met = time_ratio <= max_time and memory_ratio <= max_memory and lost == 0
            record.update(time_ratio=time_ratio, memory_ratio=memory_ratio, met=met)
            row["Target"] = (f"time {time_ratio:.2f} and memory {memory_ratio:.2f} times {peer[0]}'s for {COUNT:,}, "
                             f"against {max_time:.2f} and {max_memory:g}: {verdict(met)}")
        report.records.append(record)
        report.rows.append(row)
    return report
