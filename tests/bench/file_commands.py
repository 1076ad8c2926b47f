"""The CPU time of each command that works on files, at a usual size and at ten times that."""

import json
import os
import struct
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median

from report import Report, add_targets, progress
from testbed import WEFT, TestbedError

# Ten times the work may take this many times as long. Sorting and cache misses make it more than ten.
MAX_GROWTH = 15
FRAME = b"\2\0\0\0\0\2\2\0\0\0\0\1\x88\xb6" + bytes(46)

Job = Callable[[Path, int], list[str]]  # writes its files into a folder, and gives weft's arguments


def ip(number: int, first: int = 10) -> str:
    return f"{first}.{number >> 16 & 255}.{number >> 8 & 255}.{number & 255}"


def mac(number: int) -> str:
    return "02:00:" + number.to_bytes(4, "big").hex(":")


def save(folder: Path, name: str, *parts: str | Iterable[str]) -> str:
    (folder / name).write_text("".join("".join(part) for part in parts))
    return name


def bridge(folder: Path, ports: int) -> str:
    return save(folder, "switch.yaml", "ports:\n", (f"  p{n}: {{vlan: {n // 2 + 1}}}\n" for n in range(ports)))


def with_macs(folder: Path, count: int) -> str:
    """On a switch whose ports grow with them."""
    ports = count // 500
    return save(folder, "switch.yaml", "ports:\n", (f"  p{n}: {{vlan: 1}}\n" for n in range(ports)),
                "vlans:\n  1:\n    macs:\n", (f'      "{mac(n + 1)}": p{n % ports}\n' for n in range(count)))


def routed(count: int) -> list[str]:
    return ["ports:\n", *(f"  p{n}: {{address: {ip(n << 10 | 1)}/22}}\n" for n in range(count))]


def check_routes(folder: Path, count: int) -> list[str]:
    ports = count // 300
    return ["check", save(folder, "switch.yaml", routed(ports), "routes:\n",
                          (f"  {ip(n, 20)}/32: [{ip(n % ports << 10 | 2)}]\n" for n in range(count)))]


def check_neighbors(folder: Path, count: int) -> list[str]:
    ports = count // 300
    return ["check", save(folder, "switch.yaml", routed(ports), "neighbors:\n",
                          (f'  {ip(n % ports << 10 | 2 + n // ports)}: "{mac(n + 1)}"\n' for n in range(count)))]


def check_vteps(folder: Path, count: int) -> list[str]:
    flood = ", ".join(ip(n + 1, 20) for n in range(count))
    return ["check", save(folder, "switch.yaml", routed(1),
                          "loopback: 30.0.0.1\nroutes: {20.0.0.0/8: 10.0.0.2}\nvlans:\n",
                          (f"  {n}: {{vni: {n}, flood: [{flood}]}}\n" for n in range(1, 101)))]


def check_vlans(folder: Path, count: int) -> list[str]:
    return ["check", save(folder, "switch.yaml", f"loopback: 30.0.0.1\nports: {{a: {{trunk: 1-{count}}}}}\nvlans:\n",
                          (f"  {n}: {{vni: {n}, gateway: {ip(n << 8 | 1)}/24}}\n" for n in range(1, count + 1)))]


def check_fabric(folder: Path, leaves: int) -> list[str]:
    def switch(name: str, number: int, ports: list[str], **more: object) -> str:
        return save(folder, f"{name}.yaml", json.dumps({
            "loopback": ip(number), "ports": {"host": {"vlan": 10}, **{port: {} for port in ports}},
            "bgp": {"asn": number, "peers": {port: {"asn": "external"} for port in ports}}, **more}))

    names, spines = [f"leaf{n}" for n in range(leaves)], ["spine0", "spine1"]
    return ["check", *(switch(name, 10 + n, spines, vlans={10: {"vni": 10}}) for n, name in enumerate(names)),
            *(switch(name, 1 + n, names) for n, name in enumerate(spines))]


def leaf_spine(folder: Path, leaves: int) -> str:
    return save(folder, "lab.yaml", "routing: bgp\ntenants: {red: {hosts: all}}\n",
                f"topology: {{shape: leaf-spine, leaves: {leaves}, spines: 4, hosts_per_leaf: 4, speed: 1G}}\n")


def check_flows(folder: Path, count: int) -> list[str]:
    return ["check", save(folder, "lab.yaml", "topology: {shape: star, hosts: 64}\nworkload:\n",
                          (f"- {{pattern: flow, from: h{n % 63}, to: h63, size: 1KB}}\n" for n in range(count)))]


def pcap(folder: Path, frames: int) -> str:
    (folder / "in.pcap").write_bytes(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1) + b"".join(
        struct.pack("<4I", *divmod(n, 10**6), len(FRAME), len(FRAME)) + FRAME for n in range(frames)))
    return "in.pcap"


def pcapng(folder: Path, frames: int) -> str:
    subprocess.run(["editcap", "-F", "pcapng", pcap(folder, frames), "in.pcapng"], cwd=folder, check=True)
    return "in.pcapng"


def replay(folder: Path, ports: int, inputs: Iterable[int], frames: int) -> list[str]:
    capture = pcap(folder, frames)
    return ["replay", bridge(folder, ports), "--out", "out", *(f"--in=p{port}={capture}" for port in inputs)]


JOBS: dict[str, tuple[int, Job]] = {
    "check, ports": (100, lambda folder, size: ["check", bridge(folder, size)]),
    "check, VLANs with gateways": (400, check_vlans),
    "check, static MAC addresses": (45_000, lambda folder, size: ["check", with_macs(folder, size)]),
    "check --effective, static MAC addresses": (10_000, lambda folder, size: [
        "check", with_macs(folder, size), "--effective"]),
    "check, static routes": (30_000, check_routes),
    "check, static neighbours": (30_000, check_neighbors),
    "check, VTEPs in each of 100 VLANs": (400, check_vteps),
    "check, --set on ten times as many entries": (1000, lambda folder, size: [
        "check", with_macs(folder, 10 * size), *(f"--set=vlans.1.macs.{mac(10 * n + 1)}=p0" for n in range(size))]),
    "check, leaves' files": (100, check_fabric),
    "check, a lab's leaves": (100, lambda folder, size: ["check", leaf_spine(folder, size)]),
    "check, a lab's flows": (10_000, check_flows),
    "export, leaves": (100, lambda folder, size: ["export", leaf_spine(folder, size), "--out", "out"]),
    "decode, frames of pcap": (20_000, lambda folder, size: ["decode", pcap(folder, size)]),
    "decode --json, frames of pcapng": (20_000, lambda folder, size: ["decode", pcapng(folder, size), "--json"]),
    "replay, frames": (100_000, lambda folder, size: replay(folder, 2, [0], size)),
    "replay, ports with 100 frames each": (100, lambda folder, size: replay(folder, size, range(size), 100)),
    "replay, files of 100 frames into one port": (100, lambda folder, size: replay(folder, 2, [0] * size, 100)),
}


def cpu_seconds(job: Job, size: int, rounds: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        arguments = job(Path(name), size)
        times: list[float] = []
        for _ in range(rounds):
            with open(Path(name, "log"), "w") as log:
                run = subprocess.Popen([WEFT, *arguments], cwd=name, stdout=subprocess.DEVNULL, stderr=log)
            _, status, usage = os.wait4(run.pid, 0)
            run.returncode = os.waitstatus_to_exitcode(status)
            if run.returncode != 0:
                raise TestbedError(f"weft {arguments[0]}: status {run.returncode}: {Path(name, 'log').read_text()}")
            times.append(usage.ru_utime + usage.ru_stime)
        return median(times)


def add_growth(report: Report, work: str, size: int, usual: float, large: float) -> None:
    record = {"work": work, "size": size, "seconds": usual, "seconds_at_ten_times": large}
    row = {"Work": work, "Size": f"{size:,}", "Seconds": f"{usual:.3f}", "At ten times": f"{large:.3f}"}
    add_targets(record, row, {f"at most {MAX_GROWTH} times": large <= MAX_GROWTH * usual})
    report.records.append(record)
    report.rows.append(row)
    progress(f"{work}: {usual:.3f} s, {large:.3f} s")


def measure(rounds: int) -> Report:
    report = Report(f"Commands on files, in CPU time: the median of {rounds}")
    for work, (size, job) in JOBS.items():
        add_growth(report, work, size, cpu_seconds(job, size, rounds), cpu_seconds(job, 10 * size, rounds))
    # The examples have no size to vary.
    seconds = cpu_seconds(lambda *_: ["example", "htsim-files", "--force"], 1, rounds)
    report.records.append({"work": "example", "seconds": seconds})
    report.rows.append({"Work": "example", "Seconds": f"{seconds:.3f}"})
    return report
