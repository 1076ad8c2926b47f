"""Runs rdma-core's tests, and writes each one's outcome as JSON. Usage: pyverbs_runner.py SUITE REPORT [OPTION...]"""

import importlib
import json
import sys
import unittest
from pathlib import Path


class Outcomes(unittest.TextTestResult):
    """Keeps the passes too, which unittest only counts."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.passes = []

    def addSuccess(self, test):
        super().addSuccess(test)
        self.passes.append((test, ""))


def by_name(outcomes):
    return {test.id().removeprefix("tests."): detail for test, detail in outcomes}


def main():
    suite, report = Path(sys.argv.pop(1)), Path(sys.argv.pop(1))
    sys.path[:0] = [str(suite.parent), str(suite)]
    importlib.import_module("args_parser").parser.parse_args()
    tests = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(suite.name))
    result = unittest.TextTestRunner(verbosity=2, resultclass=Outcomes).run(tests)
    report.write_text(json.dumps({"passed": by_name(result.passes), "skipped": by_name(result.skipped),
                                  "failed": by_name(result.failures + result.errors)}))


if __name__ == "__main__":
    main()
