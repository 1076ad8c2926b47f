"""Two workers beside one. DPDK's pcap driver makes the traffic inside weft, so no generator needs a core."""

import struct
import time
from functools import partial
from pathlib import Path

from comparison import Target, add_ratio, new_report, take_turns
from generator import GENERATOR_CORE, ON_BOTH_CORES, SWITCH_CORE
from report import Report
from testbed import Switch, Testbed, TestbedError

LANES = (0, 1)  # lane n enters by port in<n>, in a VLAN of its own
FLOWS = 64
SINK = "02:0b:00:00:00:00"
WARMUP_SECONDS = 0.3
SECONDS = 1.5


def frame(flow: int) -> bytes:
    """64 bytes of UDP with DSCP 26 and ECT(0)."""
    ethernet = bytes.fromhex(f"{SINK}:02:0a:00:00:00:{flow:02x}:08:00".replace(":", ""))
    before, after = struct.pack("!BBHIBB", 0x45, 26 << 2 | 2, 50, 0, 64, 17), bytes([198, 18, 0, 1, 198, 18, 0, 2])
    checksum = -sum(struct.unpack("!9H", before + after)) % 0xffff
    return ethernet + before + struct.pack("!H", checksum) + after + struct.pack("!4H22x", 5000 + flow, 9, 30, 0)


def write_capture(path: Path) -> None:
    header = struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1)
    path.write_bytes(header + b"".join(struct.pack("<4I", 0, 0, len(data), len(data)) + data
                                       for data in map(frame, range(FLOWS))))


def config(capture: Path, crossing: bool) -> str:
    """Ports are dealt out to workers in the file's order, so the order of the sinks decides whether frames cross."""
    sources = [f'in{n}: {{attach: "dpdk:net_pcap{n},rx_pcap={capture},infinite_rx=1", vlan: {10 + n}, mtu: 1500}}'
               for n in LANES]
    sinks = [f'out{n}: {{attach: "dpdk:net_null{n},no-rx=1", vlan: {10 + n}, mtu: 1500}}'
             for n in (LANES[::-1] if crossing else LANES)]
    vlans = [f'{10 + n}: {{macs: {{"{SINK}": out{n}}}}}' for n in LANES]
    return f"qos: {{preset: roce}}\nports: {{{', '.join(sources + sinks)}}}\nvlans: {{{', '.join(vlans)}}}\n"


def require_placement(weft: Switch, crossing: bool) -> None:
    worker = {port["name"]: port["worker"] for port in weft.show("ports")}
    if worker["in0"] == worker["in1"] or any((worker[f"in{n}"] != worker[f"out{n}"]) != crossing for n in LANES):
        raise TestbedError(f"the ports are not on the workers that this measurement needs: {worker}")


def frames_sent(weft: Switch) -> tuple[float, list[int]]:
    ports = weft.show("counters")["ports"]
    return time.monotonic(), [ports[f"out{n}"]["tx_frames"] for n in LANES]


def mpps(cores: tuple[int, ...], crossing: bool = False) -> float:
    with Testbed() as bed:
        capture = bed.folder / "load.pcap"
        write_capture(capture)
        weft = bed.switch(bed.box(), config(capture, crossing), "--spin", "--cores", ",".join(map(str, cores)),
                          program=ON_BOTH_CORES)
        if len(cores) > 1:
            require_placement(weft, crossing)
        time.sleep(WARMUP_SECONDS)
        start, before = frames_sent(weft)
        time.sleep(SECONDS)
        end, after = frames_sent(weft)
    if any(last == first for first, last in zip(before, after)):
        raise TestbedError(f"a port sent nothing in {SECONDS} s: its count went from {before} to {after}")
    return (sum(after) - sum(before)) / (end - start) / 1e6


def measure(rounds: int) -> Report:
    both = (GENERATOR_CORE, SWITCH_CORE)
    figures = take_turns("Mpps of 64 B", rounds, {"two_apart": partial(mpps, both),
                                                  "one": partial(mpps, (SWITCH_CORE,)),
                                                  "two_crossing": partial(mpps, both, crossing=True)})
    report = new_report("Two workers against one", rounds)
    add_ratio(report, "Mpps of 64 B, each flow on one worker", figures, "two_apart", "one", Target(1.7))
    add_ratio(report, "Mpps of 64 B, every frame crossing", figures, "two_crossing", "one", Target(1.7))
    return report
