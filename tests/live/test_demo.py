"""The demo tells its story from real counters."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_demo_shows_drops_then_pauses_then_marks(bed):
    bed.environment["PYTHONPATH"] = str(ROOT / "tools")
    demo = bed.start(bed.box(), sys.executable, ROOT / "examples/demo/demo.py")
    demo.wait_for(lambda: "run this again" in demo.stdout, "the demo's last line", timeout=120)
    assert demo.wait() == 0

    def happened(row):
        [counts] = re.findall(rf"^{re.escape(row)} +(.*)$", demo.stdout, re.MULTILINE)
        return [count != "0" for count in counts.split()]

    assert happened("Frames dropped")[0]
    assert happened("Pauses sent (PFC)")[:2] == [False, True]
    assert happened("Frames marked (ECN)") == [False, False, True]
