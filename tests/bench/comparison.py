"""Ratios between runs that are adjacent in time. A machine's speed drifts, and a ratio of medians would show that."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any

from report import Report, progress, spread, verdict


@dataclass(frozen=True)
class Target:
    ratio: float
    is_ceiling: bool = False

    def is_met_by(self, ratio: float) -> bool:
        return ratio <= self.ratio if self.is_ceiling else ratio >= self.ratio

    def __str__(self) -> str:
        return f"at most {self.ratio:g}" if self.is_ceiling else f"{self.ratio:g}"


def take_turns(work: str, rounds: int, contenders: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
    figures: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(1, rounds + 1):
        for name, run in contenders.items():
            figures[name].append(run())
            progress(f"round {number}/{rounds}: {work}: {name} {figures[name][-1]:.2f}")
    return figures


def ratios(figures: list[float], baseline: list[float]) -> list[float]:
    return [figure / base for figure, base in zip(figures, baseline, strict=True)]


def new_report(subject: str, rounds: int) -> Report:
    return Report(f"{subject}: median (lowest-highest) of {rounds}. Each ratio is taken within a round.")


def add_ratio(report: Report, work: str, figures: Mapping[str, list[float]], measured: str, baseline: str,
              target: Target | None) -> dict[str, Any]:
    """Adds a row that compares two of the figures, and returns its record."""
    each = ratios(figures[measured], figures[baseline])
    record: dict[str, Any] = {"work": work, measured: figures[measured], baseline: figures[baseline],
                              "ratios": each, "ratio": median(each)}
    row = {"Work": work, "Measured": f"{measured}: {spread(figures[measured])}",
           "Against": f"{baseline}: {spread(figures[baseline])}", "Ratio": spread(each)}
    if target:
        record.update(target=target.ratio, met=target.is_met_by(median(each)))
        row["Target"] = f"{target}: {verdict(record['met'])}"
    report.records.append(record)
    report.rows.append(row)
    return record
