"""Two workers beside one. DPDK's pcap driver makes the traffic inside weft, so no generator needs a core."""

import json
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import backlog_search
from backlog_search import Subject, Trial
from comparison import Target, add_ratio, new_report, take_turns
from congested_port import mark_any_queue
from frames import Endpoint, capture, numbered_mac, udp
from generator import GENERATOR_CORE, ON_BOTH_CORES, SWITCH_CORE, Load
from report import Report
from testbed import Switch, Testbed, TestbedError
from testbed.process import PATIENCE

LOADS = [Load(64, 64)]
ONE = (SWITCH_CORE,)
TWO = (GENERATOR_CORE, SWITCH_CORE)
SINK = Endpoint("02:0b:00:00:00:00", "198.18.0.2")
WARMUP_SECONDS = 0.3
SECONDS = 1
NO_SLOWER = Target(0.97)  # two runs of the same work differ by this much
# The frames that one source may keep in a congested queue: it is paused at the first, and no longer read at the second.
PAUSED_AT, HEADROOM = 256, 768


@dataclass(frozen=True)
class Wiring:
    """Source n is port in<n>, and sends to port out<sinks[n]>. Each is on worker n, or worker sinks[n], of two."""
    sinks: tuple[int, ...]
    has_one_tx_queue: bool = False


APART = Wiring((0, 1))
CROSSING = Wiring((1, 0))
INCAST = Wiring((0, 0))
ROWS = {"each flow on one worker": ("two_apart", APART, Target(1.7)),
        "every frame crossing": ("two_crossing", CROSSING, Target(1.6)),
        "every frame crossing, to one TX queue": ("two_crossing", Wiring((1, 0), True), Target(1)),
        "one ingress queue": ("two_crossing", Wiring((1,)), NO_SLOWER),
        "one ingress queue, to one TX queue": ("two_crossing", Wiring((1,), True), NO_SLOWER)}


def write_captures(folder: Path, load: Load, wiring: Wiring) -> None:
    (folder / "empty.pcap").write_bytes(capture([]))
    for source in range(len(wiring.sinks)):
        hosts = (Endpoint(numbered_mac(f"02:0a:0{source}", flow), "198.18.0.1") for flow in range(load.flows))
        (folder / f"in{source}.pcap").write_bytes(capture(
            udp(host, SINK, (5000 + flow % 60_000, 9), load.size).with_zeros() for flow, host in enumerate(hosts)))


def config(folder: Path, load: Load, wiring: Wiring) -> str:
    """Ports are dealt out to workers in the file's order.
    net_null has any number of TX queues. net_pcap has one for each capture that it reads, and discards as well."""
    devices = [(f"in{n}", f"net_pcap{n},rx_pcap={folder}/in{n}.pcap,infinite_rx=1", sink)
               for n, sink in enumerate(wiring.sinks)]
    for n in range(len(devices) % 2, max(wiring.sinks) + 1):
        devices.append((f"out{n}", f"net_pcap_out{n},rx_pcap={folder}/empty.pcap" if wiring.has_one_tx_queue
                        else f"net_null{n},no-rx=1", n))
    ports = {name: {"attach": f"dpdk:{device}", "vlan": 10 + sink, "mtu": max(1500, load.size)}
             for name, device, sink in devices}
    vlans = {10 + sink: {"macs": {SINK.mac: f"out{sink}"}} for sink in wiring.sinks}
    return json.dumps({"qos": {"preset": "roce"}, "ports": ports, "vlans": vlans})


def require_placement(weft: Switch) -> None:
    worker = {port["name"]: port["worker"] for port in weft.show("ports")}
    if any(number != int(name[-1]) for name, number in worker.items()):
        raise TestbedError(f"the ports are not on the workers that this measurement needs: {worker}")


@dataclass(frozen=True)
class Sample:
    """The switch's counters at the start and the end of the measured time."""
    before: Any
    after: Any
    seconds: float

    def rise(self, *path: str) -> int:
        first, last = self.before, self.after
        for key in path:
            first, last = first[key], last[key]
        return int(last - first)


def sample(load: Load, wiring: Wiring, cores: tuple[int, ...], settings: tuple[str, ...] = ()) -> Sample:
    with Testbed() as bed:
        write_captures(bed.folder, load, wiring)
        weft = bed.switch(bed.box(), config(bed.folder, load, wiring), "--spin", "--cores", ",".join(map(str, cores)),
                          *(f"--set={setting}" for setting in settings), program=ON_BOTH_CORES)
        if len(cores) > 1:
            require_placement(weft)
        time.sleep(WARMUP_SECONDS)
        before, start = json.loads(weft.fetch("counters", PATIENCE)), time.monotonic()
        time.sleep(SECONDS)
        after, end = json.loads(weft.fetch("counters", PATIENCE)), time.monotonic()
    result = Sample(before, after, end - start)
    for source, sink in enumerate(wiring.sinks):
        if 0 in (result.rise("ports", f"in{source}", "rx_frames"), result.rise("ports", f"out{sink}", "tx_frames")):
            raise TestbedError(f"no frame went from in{source} to out{sink} in {SECONDS} s")
    return result


def mpps(load: Load, wiring: Wiring, cores: tuple[int, ...]) -> float:
    result = sample(load, wiring, cores)
    return sum(result.rise("ports", f"out{sink}", "tx_frames") for sink in set(wiring.sinks)) / result.seconds / 1e6


def congested(load: Load, cores: tuple[int, ...], limit_mpps: float) -> Trial:
    """The sources ignore pauses. But a capture loses nothing by waiting, so weft stops reading one whose headroom is
    spent, and the queue stands at that depth."""
    charge = -(-load.size // 128) * 128
    room_for_a_burst = 32 * max(2048, 2 * charge)  # weft reads only as many frames as would fit if all were the largest
    buffer = (f"ports.in{source}.qos.priorities.3.{key}" for source in range(len(INCAST.sinks))
              for key in (f"xoff={PAUSED_AT * charge}", f"headroom={HEADROOM * charge + room_for_a_burst}"))
    result = sample(load, INCAST, cores, (f"ports.out0.speed={load.speed_at(limit_mpps)}", *mark_any_queue("out0"),
                                          *buffer))
    sent, marked = (result.rise("ports", "out0", *path) for path in (["tx_frames"], ["priorities", "3", "ecn_marked"]))
    return Trial(limit_mpps, sent / result.seconds / 1e6, 0 if result.rise("totals", "dropped") else marked / sent)


def measure(rounds: int, loads: list[Load]) -> Report:
    report = new_report("Two workers against one", rounds)
    for load in loads:
        for row, (name, wiring, target) in ROWS.items():
            work = f"Mpps of {load}, {row}"
            figures = take_turns(work, rounds, {name: partial(mpps, load, wiring, TWO),
                                                "one": partial(mpps, load, wiring, ONE)})
            add_ratio(report, work, figures, name, "one", target)
        work = f"Mpps of {load}, one congested port"
        findings = backlog_search.search(work, rounds, *(
            Subject(f"{name}_congested", name, partial(congested, load, cores), partial(mpps, load, INCAST, cores))
            for name, cores in (("two", TWO), ("one", ONE))))
        findings.compare(report, work, "two_congested", "one_congested", Target(1.6))
    return report
