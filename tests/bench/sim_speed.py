"""The simulator's packet-hops per CPU second and its peak memory, beside htsim."""

import itertools
import os
import tempfile
from collections import defaultdict
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from comparison import new_report, ratios
from report import Report, add_targets, progress, spread
from simulators import Fabric, Run, run_htsim, run_weft

SMALL = Fabric(leaves=16, spines=8, hosts_per_leaf=8)
LARGE = Fabric(leaves=32, spines=32, hosts_per_leaf=32)
RECORDED_HTSIM = {SMALL: Run(250_400, 0.58, 12 << 20), LARGE: Run(2_003_800, 13.6, 79 << 20)}
TIMES_HTSIM = {"weft": 3, "weft, UET": 10}
MOST_BYTES = 10**9
MOST_COST_GROWTH = 2

Runs = dict[Fabric, list[Run]]


def measure(rounds: int) -> Report:
    simulators = {"weft": partial(run_weft, "roce"), "weft, UET": partial(run_weft, "uet")}
    if htsim := os.environ.get("HTSIM"):
        simulators["htsim"] = partial(run_htsim, Path(htsim).resolve())
    runs: dict[str, Runs] = {name: defaultdict(list) for name in simulators}
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
        for number, fabric in itertools.product(range(1, rounds + 1), (SMALL, LARGE)):
            for name, run in simulators.items():
                runs[name][fabric].append(run(fabric, Path(folder)))
            progress(f"round {number}/{rounds}: {fabric.hosts:,} hosts: " + "; ".join(
                f"{name} {results[fabric][-1].cpu_seconds:.2f} s" for name, results in runs.items()))

    report = new_report("A permutation of 2 MB flows at 100G", rounds)
    report.title += "\nweft runs RoCE, and UET with REPS where the row says so."
    peer = "htsim" if htsim else "htsim (recorded)"
    if not htsim:
        runs[peer] = {fabric: [run] * rounds for fabric, run in RECORDED_HTSIM.items()}
        report.title += ("\nhtsim did not run. Its figures were recorded on another machine, a 2.0 GHz Xeon guest, so "
                         "the ratio is only a guide.\nSet HTSIM to an htsim_uec binary to run it here.")
    for fabric, name in itertools.product((SMALL, LARGE), runs):
        add_result(report, name, fabric, runs[name], runs[peer])
    return report


def speeds(runs: list[Run]) -> list[float]:
    """Million packet-hops a CPU second."""
    return [run.hops_per_second / 1e6 for run in runs]


def add_result(report: Report, name: str, fabric: Fabric, results: Runs, htsim: Runs) -> None:
    runs = results[fabric]
    peak = max(run.peak_bytes for run in runs)
    growth = median(ratios(speeds(results[SMALL]), speeds(runs)))
    record: dict[str, Any] = {"hosts": fabric.hosts, "simulator": name,
                              "hops_per_cpu_second": median(speeds(runs)) * 1e6, "peak_bytes": peak,
                              "cost_growth": growth, "runs": [asdict(run) for run in runs]}
    row = {"Hosts": f"{fabric.hosts:,}", "Simulator": name, "Packet-hops": f"{runs[0].packet_hops:,}",
           "Million a CPU second": spread(speeds(runs), digits=3), "Peak MB": f"{peak / 1e6:.0f}",
           f"Cost a hop / at {SMALL.hosts}": f"{growth:.2f}"}
    if name in TIMES_HTSIM:
        each = ratios(speeds(runs), speeds(htsim[fabric]))
        record["times_htsim"] = median(each)
        row["x htsim"] = spread(each)
        if fabric == LARGE:
            add_targets(record, row, {f"{TIMES_HTSIM[name]} x htsim": median(each) >= TIMES_HTSIM[name],
                                      f"under {MOST_BYTES / 1e9:g} GB": peak < MOST_BYTES,
                                      f"cost within {MOST_COST_GROWTH} x": growth <= MOST_COST_GROWTH})
    report.records.append(record)
    report.rows.append(row)
