"""The simulator's packet-hops per CPU second and its peak memory, beside htsim."""

import os
import tempfile
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any

from report import Report, progress, spread, verdict
from simulators import Fabric, Run, run_htsim, run_weft

SMALL = Fabric(leaves=16, spines=8, hosts_per_leaf=8)
LARGE = Fabric(leaves=32, spines=32, hosts_per_leaf=32)
RECORDED_HTSIM = {SMALL: Run(250_400, 0.58, 12 << 20), LARGE: Run(2_003_800, 13.6, 79 << 20)}
TIMES_HTSIM = 3
MOST_BYTES = 10**9
MOST_COST_GROWTH = 2


def measure(rounds: int) -> Report:
    htsim = os.environ.get("HTSIM")
    runs: dict[str, dict[Fabric, list[Run]]] = {"weft": defaultdict(list), "htsim": defaultdict(list)}
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
        # They take turns, so that a noisy minute falls on both.
        for number in range(1, rounds + 1):
            for fabric in (SMALL, LARGE):
                runs["weft"][fabric].append(run_weft(fabric, Path(folder)))
                if htsim:
                    runs["htsim"][fabric].append(run_htsim(Path(htsim).resolve(), fabric, Path(folder)))
                progress(f"round {number}/{rounds}: {fabric.hosts:,} hosts: " + ", ".join(
                    f"{name} {results[fabric][-1].cpu_seconds:.2f} s" for name, results in runs.items() if results))

    title = f"A permutation of 2 MB flows at 100G: median (lowest-highest) of {rounds}."
    if not htsim:
        runs["htsim"] = {fabric: [run] for fabric, run in RECORDED_HTSIM.items()}
        title += ("\nhtsim did not run. Its figures were recorded on another machine, a 2.0 GHz Xeon guest, so the "
                  "ratio is only a guide.\nSet HTSIM to an htsim_uec binary to run it here.")
    report = Report(title)
    for fabric in (SMALL, LARGE):
        add_result(report, "weft", fabric, runs["weft"], runs["htsim"])
        add_result(report, "htsim" if htsim else "htsim (recorded)", fabric, runs["htsim"])
    return report


def speed(runs: list[Run]) -> float:
    return median(run.hops_per_second for run in runs)


def add_result(report: Report, name: str, fabric: Fabric, results: dict[Fabric, list[Run]],
               htsim: dict[Fabric, list[Run]] | None = None) -> None:
    runs = results[fabric]
    peak = max(run.peak_bytes for run in runs)
    growth = speed(results[SMALL]) / speed(runs)
    record: dict[str, Any] = {"hosts": fabric.hosts, "simulator": name, "hops_per_cpu_second": speed(runs),
                              "peak_bytes": peak, "cost_growth": growth, "runs": [asdict(run) for run in runs]}
    row = {"Hosts": f"{fabric.hosts:,}", "Simulator": name, "Packet-hops": f"{runs[0].packet_hops:,}",
           "Million a CPU second": spread([run.hops_per_second / 1e6 for run in runs], digits=3),
           "Peak MB": f"{peak / 1e6:.0f}", f"Cost a hop / at {SMALL.hosts}": f"{growth:.2f}"}
    if htsim:
        record["times_htsim"] = speed(runs) / speed(htsim[fabric])
        row["x htsim"] = f"{record['times_htsim']:.2f}"
    if htsim and fabric == LARGE:
        targets = {f"{TIMES_HTSIM} x htsim": record["times_htsim"] >= TIMES_HTSIM,
                   f"under {MOST_BYTES / 1e9:g} GB": peak < MOST_BYTES,
                   f"cost within {MOST_COST_GROWTH} x": growth <= MOST_COST_GROWTH}
        record.update(targets=targets, met=all(targets.values()))
        row["Targets"] = "; ".join(f"{target}: {verdict(met)}" for target, met in targets.items())
    report.records.append(record)
    report.rows.append(row)
