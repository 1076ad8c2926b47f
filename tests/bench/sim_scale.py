"""The simulator at 8,192 hosts: its memory, and its speed for each hop beside that at 1,024."""

import tempfile
from pathlib import Path

from comparison import Target, add_ratio, new_report
from report import Report, progress, verdict
from sim_speed import LARGE, speeds
from simulators import Fabric, Run, run_weft

HUGE = Fabric(leaves=128, spines=64, hosts_per_leaf=64)
MOST_ROUNDS = 2  # each takes most of a minute
MOST_BYTES = 8 * 10**9


def measure(rounds: int) -> Report:
    rounds = min(rounds, MOST_ROUNDS)
    runs: dict[Fabric, list[Run]] = {LARGE: [], HUGE: []}
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
        for number in range(1, rounds + 1):
            for fabric, results in runs.items():
                results.append(run_weft("uet", fabric, Path(folder)))
                progress(f"round {number}/{rounds}: {fabric.hosts:,} hosts: {results[-1].cpu_seconds:.2f} s")

    report = new_report("A permutation of 2 MB flows at 100G, under UET with REPS", rounds)
    figures = {f"{fabric.hosts} hosts": speeds(results) for fabric, results in runs.items()}
    large, huge = figures
    add_ratio(report, "Million packet-hops a CPU second", figures, huge, large, Target(0.5))
    peak = max(run.peak_bytes for run in runs[HUGE])
    report.records.append({"work": "Peak memory", "peak_bytes": peak, "target": MOST_BYTES, "met": peak < MOST_BYTES})
    report.rows.append({"Work": "Peak memory, GB", "Measured": f"{huge}: {peak / 1e9:.2f}",
                        "Target": f"under {MOST_BYTES / 1e9:g}: {verdict(peak < MOST_BYTES)}"})
    return report
