"""Results, as a table for people and as records for programs."""

import statistics
import sys
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Report:
    title: str
    rows: list[dict[str, str]] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)  # "met" is true or false where there is a target

    def missed(self) -> bool:
        return any(record.get("met") is False for record in self.records)

    def text(self) -> str:
        """A Markdown table, aligned so that it reads in a terminal too."""
        headings = list(dict.fromkeys(heading for row in self.rows for heading in row))
        widths = {heading: max(len(heading), *(len(row.get(heading, "")) for row in self.rows)) for heading in headings}
        table = [{heading: heading for heading in headings}, {heading: "-" * widths[heading] for heading in headings}]
        lines = ["| " + " | ".join(row.get(heading, "").ljust(widths[heading]) for heading in headings) + " |"
                 for row in table + self.rows]
        return "\n".join([self.title, "", *lines, ""])


def spread(values: list[float], digits: int = 2) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def add_targets(record: dict[str, Any], row: dict[str, str], targets: dict[str, bool]) -> None:
    """For a result with any number of targets, each a description and whether it was met."""
    if targets:
        record.update(targets=targets, met=all(targets.values()))
        row["Targets"] = "; ".join(f"{target}: {verdict(met)}" for target, met in targets.items())


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
