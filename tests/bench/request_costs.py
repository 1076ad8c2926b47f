"""How long each request takes, client included, and how long it keeps the control thread from answering a ping: at a
usual size, and at ten times that."""

import os
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv4Address

from evpn_routes import resident_megabytes
from generator import GENERATOR_CORE, SWITCH_CORE
from report import Report, progress, verdict
from testbed import Namespace, Switch, Testbed, TestbedError
from testbed.routers import INJECTOR

MAX_HOLD_MS = 50
MAX_GROWTH = 15
NOISE_SECONDS = 0.1  # below this, a request's time is that of starting its client
GATEWAY = "192.168.0.1"
FIRST_ROUTED = IPv4Address("20.0.0.0")
BASE = f"""
loopback: 10.0.0.1
ageing: 1h
bgp: {{asn: 65001, peers: {{10.0.0.0: {{asn: 65002, passive: true}}%(peers)s}}}}
qos: {{preset: lossy, buffer: 32MB}}
ports:
  pinger: {{attach: "af_packet:pinger", vlan: 20}}
  host: {{attach: "af_packet:host", vlan: 10}}
  up0: {{attach: "af_packet:up0", address: 10.0.0.1/31}}
%(ports)s
vlans:
  20: {{gateway: {GATEWAY}/24}}
  10:
    gateway: 172.16.0.1/12
%(rest)s
"""
TOPICS = ("counters", "ports", "queues", "drops", "macs", "routes", "neighbors", "bgp", "evpn", "config", "events",
          "lldp", "flows")
REQUESTS = [*(f"show {topic}" for topic in TOPICS), "metrics", "trace pinger --src 192.168.0.2 --dst 10.0.0.0",
            "capture --drop any --duration 10ms --print", "config diff --set ageing=2h", "config apply --set ageing=2h",
            "config history", "config apply BARE", "config rollback"]  # BARE is the file without the table


def file_with(rest: str = "", ports: str = "", peers: str = "") -> str:
    return BASE % {"rest": rest, "ports": ports, "peers": peers}


@dataclass(frozen=True)
class Site:
    bed: Testbed
    box: Namespace
    host: Namespace
    peer: Namespace

    def start(self, **parts: str) -> Switch:
        return self.bed.switch(self.box, file_with(**parts))


def mac(number: int) -> bytes:
    return (0x02_10_00_00_00_00 + number).to_bytes(6, "big")


def address(number: int) -> bytes:
    return (0xac10_0002 + number).to_bytes(4, "big")


def held(weft: Switch, table: str) -> int:
    found = re.search(rf"^weft_{table}{{.*}} (\d+)$", weft.fetch("metrics", 10).decode(), re.MULTILINE)
    return int(found[1]) if found else 0


def teach(site: Site, weft: Switch, table: str, frames: list[bytes], per_millisecond: int) -> Switch:
    sender = site.bed.enter_context(site.host.frame_sender())
    for _ in range(20):  # the switch may ration what it learns at once
        for first in range(0, len(frames), per_millisecond):
            for frame in frames[first:first + per_millisecond]:
                sender.send(frame)
            time.sleep(0.001)
        if held(weft, table) >= len(frames):
            return weft
    raise TestbedError(f"the switch learned {held(weft, table):,} of {len(frames):,} {table}")


def learned_macs(site: Site, count: int) -> Switch:
    frames = [b"\xff" * 6 + mac(n) + b"\x88\xb5" + bytes(46) for n in range(count)]
    return teach(site, site.start(), "macs", frames, 256)


def learned_neighbors(site: Site, count: int) -> Switch:
    request = bytes.fromhex("0806 0001 0800 06 04 0001")
    frames = [b"\xff" * 6 + mac(n) + request + mac(n) + address(n) + bytes(6) + address(-1) for n in range(count)]
    return teach(site, site.start(), "neighbors", frames, 8)


def inject(site: Site, count: int, are_installed: Callable[[], bool], *options: str) -> None:
    injector = site.bed.start(site.peer, sys.executable, INJECTOR, "--peer", "10.0.0.1", "--local-as", 65002,
                              "--next-hop", "10.0.0.0", "--count", count, *options)
    while not are_installed():
        if not injector.running:
            raise TestbedError(f"the routes did not all come: {injector.stderr}")
        time.sleep(0.05)


def mac_routes(site: Site, count: int) -> Switch:
    weft = site.start(rest="    vni: 100")
    inject(site, count - 1, lambda: held(weft, "bgp_routes_received") == count)  # one more route is for flooding
    return weft


def unicast_routes(site: Site, count: int) -> Switch:
    weft = site.start()
    inject(site, count, lambda: held(weft, "routes") > count, "--kind", "unicast", "--first-ip", str(FIRST_ROUTED))
    return weft


def prefix_routes(site: Site, count: int) -> Switch:
    weft = site.start(rest="    vrf: red\nvrfs: {red: {vni: 100}}")
    trace = ("trace", "host", "--src", "172.16.0.2", "--dst", FIRST_ROUTED + count - 1)
    inject(site, count, lambda: "VNI 100" in weft.command(*trace), "--kind", "prefix", "--first-ip", str(FIRST_ROUTED))
    return weft


def static_entries(site: Site, count: int) -> Switch:
    macs = [mac(n).hex(":") for n in range(count // 3)]
    hosts = [".".join(map(str, address(n))) for n in range(count // 3)]
    return site.start(rest="\n".join(["    macs:", *(f'      "{each}": host' for each in macs),
                                      "routes:", *(f"  1{host[3:]}/32: 10.0.0.0" for host in hosts),
                                      "neighbors:", *(f'  {host}: "{each}"' for host, each in zip(hosts, macs))]))


def gateways(site: Site, count: int) -> Switch:
    vlans = (f"  {30 + n}: {{gateway: 10.{1 + n // 256}.{n % 256}.1/24}}" for n in range(count))
    return site.start(rest="\n".join(vlans))


def ports_with_peers(site: Site, count: int) -> Switch:
    return site.start(ports="\n".join(f'  p{n}: {{attach: "tap:t{n}", mtu: 1500}}' for n in range(count)),
                      peers="".join(f", p{n}: {{asn: external}}" for n in range(count)))


Maker = Callable[[Site, int], Switch]
TABLES: dict[str, tuple[Maker, int]] = {
    "learned MAC addresses": (learned_macs, 100_000), "learned neighbours": (learned_neighbors, 1_600),
    "EVPN MAC routes": (mac_routes, 400_000), "unicast routes": (unicast_routes, 400_000),
    "EVPN prefix routes": (prefix_routes, 400_000), "static entries": (static_entries, 45_000),
    "gateways": (gateways, 400), "ports with BGP peers": (ports_with_peers, 100)}


@dataclass(frozen=True)
class Costs:
    seconds: dict[str, float]
    longest_ping_ms: dict[str, float]
    megabytes_kept: float  # of what the requests took


def run(make: Maker, count: int) -> Costs:
    with Testbed() as bed:
        bed.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {GENERATOR_CORE, SWITCH_CORE})
        box = bed.box()
        pinger = bed.host(box, "pinger", "192.168.0.2/24")
        began = time.time()
        weft = make(Site(bed, box, bed.host(box, "host"), bed.host(box, "up0", "10.0.0.0/31", mtu=1600)), count)
        filling = time.time() - began
        pinger.wait_to_reach(GATEWAY)
        megabytes = resident_megabytes(weft.process)
        ping = bed.start(pinger, "ping", "-D", "-n", "-i", "0.002", GATEWAY)
        bare = bed.write_config(file_with())
        spans = {}
        for request in REQUESTS:
            began = time.time()
            if request == "metrics":
                weft.fetch(request, 10)
            else:
                weft.command(*request.replace("BARE", str(bare)).split(), patience=120)
            took = time.time() - began
            # The server rests for as long as a request took, and then memory is given back.
            time.sleep(1.2 if took > NOISE_SECONDS or request.startswith("config") else NOISE_SECONDS)
            spans[request] = (began, took, time.time())
        if weft.show("bgp")["peers"][0]["drops"]:
            raise TestbedError("a request cost the switch its BGP session")
        replies = [(float(at), float(ms)) for at, ms in re.findall(r"\[([\d.]+)\].* time=([\d.]+) ms", ping.stdout)]
        kept = resident_megabytes(weft.process) - megabytes
        began = time.time()
        if bed.stop(weft):
            raise TestbedError(f"the switch did not stop in time:\n{weft.process.stderr[-200:]}")
        stopping = time.time() - began
    seconds = {request: took for request, (_, took, _) in spans.items()}
    pings = {request: max(ms for at, ms in replies if start <= at <= end) for request, (start, _, end) in spans.items()}
    return Costs({"filling the table": filling, "stopping": stopping, **seconds}, pings, kept)


def measure() -> Report:
    report = Report("Each table's dearest request, of all that a switch serves. One run.")
    for table, (make, count) in TABLES.items():
        usual, large = run(make, count), run(make, 10 * count)
        progress(f"{table}: {usual}\nten times as many: {large}")
        growth = {work: took / max(usual.seconds[work], NOISE_SECONDS) for work, took in large.seconds.items()}
        slowest = max(REQUESTS, key=large.seconds.__getitem__)
        holder = max(REQUESTS, key=large.longest_ping_ms.__getitem__)
        steepest = max(growth, key=growth.__getitem__)
        met = large.longest_ping_ms[holder] <= MAX_HOLD_MS and growth[steepest] <= MAX_GROWTH
        report.records.append({"table": table, "entries": 10 * count, "seconds": large.seconds, "growth": growth,
                               "longest_ping_ms": large.longest_ping_ms, "megabytes_kept": large.megabytes_kept,
                               "met": met})
        report.rows.append({"Table": f"{10 * count:,} {table}",
                            "Slowest": f"{slowest}: {large.seconds[slowest]:.1f} s",
                            "Longest ping": f"{holder}: {large.longest_ping_ms[holder]:.0f} ms",
                            "Against a tenth": f"{steepest}: {growth[steepest]:.1f} times",
                            "MB kept": f"{large.megabytes_kept:.0f}",
                            "Target": f"{MAX_HOLD_MS} ms and {MAX_GROWTH} times: {verdict(met)}"})
    return report
