"""Totals a folder of test results: NAME.status holds a suite's exit status, and NAME.xml its JUnit report."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if case.find("skipped") is not None or case.get("status") == "notrun":
        return "skipped"
    return "passed"


def count_suite(status_file: Path) -> Counter[str]:
    """A suite that crashed, ran nothing or left no report has failed, whatever its tests said."""
    try:
        cases = list(ElementTree.parse(status_file.with_suffix(".xml")).iter("testcase"))
    except (OSError, ElementTree.ParseError):
        cases = []
    counts = Counter(outcome(case) for case in cases)
    status = status_file.read_text().strip()
    if not counts["failed"] and (status != "0" or not cases):
        print(f"FAILED {status_file.stem}: exit status {status}, with {len(cases)} tests reported")
        counts["failed"] = 1
    return counts


def summary(counts: Counter[str]) -> str:
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    return f"{counts['passed']} passed, {counts['failed']} failed{skipped}"


def main(folder: Path) -> int:
    total: Counter[str] = Counter()
    print("== results")
    for status_file in sorted(folder.glob("*.status")):
        counts = count_suite(status_file)
        print(f"{status_file.stem:16} {summary(counts)}")
        total += counts
    print(summary(total))
    return 0 if total["passed"] and not total["failed"] else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
