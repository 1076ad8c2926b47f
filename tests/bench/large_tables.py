"""Forwarding that spreads over a million MAC addresses or 100,000 routes, beside the same over a hundred."""

from comparison import Target, add_ratio, new_report
from generator import Contender, Load, race_mpps
from report import Report

SMALL = 100
TABLES = (("MACs", "l2", 1_000_000, 2), ("routes", "route", 100_000, 1))  # the last is the entries that a flow uses


def measure(rounds: int) -> Report:
    report = new_report("Large tables", rounds)
    for table, case, large, per_flow in TABLES:
        work = f"Mpps of 64 B, {large:,} {table} against {SMALL}"
        figures = race_mpps(work, rounds, {name: Contender("weft", case, Load(64, entries // per_flow))
                                           for name, entries in (("small", SMALL), ("large", large))})
        add_ratio(report, work, figures, "large", "small", Target(0.5))
    return report
