"""perftest and MPI on a live lab: beside kernel TCP and an earlier weft on links too fast to limit any, and in an
incast."""

import contextlib
import json
import os
import re
import statistics
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from report import Report, add_targets, progress, spread, verdict
from testbed import WEFT, Lab, TestbedError, mpi, perftest

ROOT = Path(__file__).parents[2]
RELEASE = "00f201d"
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


def allreduce(size: int, rounds: int, options: tuple[str, ...]) -> Callable[[Lab], float]:
    def microseconds(lab: Lab) -> float:
        program = mpi.OPEN_MPI.build(mpi.ALLREDUCE, lab.folder)
        # Two ranks and the lab share two cores, and Open MPI over TCP would spin through its whole time slice.
        yielding = "--mca", "mpi_yield_when_idle", 1
        job = mpi.OPEN_MPI.start(lab, ["h0", "h3"], *options, *yielding, program, size, rounds)
        return mpi.allreduce_microseconds(job)
    return microseconds


@dataclass
class Case:
    label: str
    unit: str
    over_rdma: Callable[[Lab], float]
    over_tcp: Callable[[Lab], float]
    gain_on_baseline: float | None = None  # the target, where the baseline can run it and there is one
    has_busy_core: bool = False

    def speed(self, own: float, other: float) -> float:
        return own / other if self.unit == "Gb/s" else other / own


CASES = (
    Case("ib_write_bw", "Gb/s", write_gigabits, tcp_gigabits, gain_on_baseline=2),
    Case("ib_write_lat", "us", write_microseconds, tcp_microseconds, gain_on_baseline=2),
    Case("ib_write_bw, one core busy", "Gb/s", write_gigabits, tcp_gigabits, has_busy_core=True),
    Case("ib_write_lat, one core busy", "us", write_microseconds, tcp_microseconds, has_busy_core=True),
    Case("MPI all-reduce of 8 B", "us", allreduce(8, 20_000, mpi.OVER_UCX), allreduce(8, 20_000, mpi.OVER_TCP)),
    Case("MPI all-reduce of 16 MB", "us", allreduce(16_000_000, 30, mpi.OVER_UCX),
         allreduce(16_000_000, 30, mpi.OVER_TCP)),
)


@contextlib.contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen(["taskset", "-c", "1", "sh", "-c", "while :; do :; done"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def build_release() -> Path:
    folder = ROOT / "build" / "baseline"
    if not (program := folder / "build" / "weft").exists():
        progress(f"rdma: building {RELEASE}")
        folder.mkdir(exist_ok=True)
        archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], stdout=subprocess.PIPE)
        if archive.returncode != 0:
            raise TestbedError(f"git cannot give commit {RELEASE}; fetch the whole history, or give --baseline")
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        subprocess.run([folder / "dev", "build"], check=True)
    return program


def on_fast_lab(program: Path, run: Callable[[Lab], float]) -> float:
    with Lab(FABRIC % ("800G", "800G"), "--dilation", 1, "--set", "topology.delay=10ns", program=program) as lab:
        figure = run(lab)
    return figure


def compare(report: Report, case: Case, rounds: int, baseline: Path) -> None:
    progress(f"rdma: {case.label}")
    runs = {"weft": (WEFT, case.over_rdma), "Kernel TCP": (WEFT, case.over_tcp)}
    targets: dict[str, float] = {"Kernel TCP": 1}
    if case.gain_on_baseline:
        runs["Baseline"], targets["Baseline"] = (baseline, case.over_rdma), case.gain_on_baseline
    figures: dict[str, list[float]] = {name: [] for name in runs}
    with busy_core() if case.has_busy_core else contextlib.nullcontext():
        for _ in range(rounds):
            for name, run in runs.items():
                figures[name].append(on_fast_lab(*run))
    record = {"measure": case.label, "unit": case.unit, "rounds": figures}
    row = {"Measure": f"{case.label}, {case.unit}", "weft": spread(figures["weft"], 1)}
    verdicts = {}
    for name, target in targets.items():
        speeds = list(map(case.speed, figures["weft"], figures[name]))
        row |= {name: spread(figures[name], 1), f"Times as fast as {name}": spread(speeds)}
        verdicts[f"{target:g} x {name}"] = statistics.median(speeds) >= target
    add_targets(record, row, verdicts)
    report.records.append(record)
    report.rows.append(row)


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
                            "Targets": f"{LEAST_FILL:.0%} and no drop: {verdict(met)}"})


def measure(rounds: int, baseline: Path | None) -> Report:
    report = Report(f"RDMA across two leaves and a spine: median (least-most) of {rounds} rounds.")
    pinned = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {0, 1})  # a lab and its programs share two cores, as they would a small laptop's
    try:
        baseline = (baseline or build_release()).resolve()
        for case in CASES:
            compare(report, case, rounds, baseline)
        fill_port(report, rounds)
    finally:
        os.sched_setaffinity(0, pinned)
    return report
