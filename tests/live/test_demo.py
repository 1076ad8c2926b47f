"""The demo tells its story from real counters."""

import os
import re
import subprocess
import sys
from pathlib import Path

from documentation import block_starting
from testbed import WEFT

ROOT = Path(__file__).parents[2]


def test_the_demo_shows_pauses_then_cnps_then_neither_in_the_fabric():
    demo = subprocess.run([sys.executable, ROOT / "examples/demo/demo.py"], capture_output=True, text=True, timeout=180,
                          env={**os.environ, "PYTHONPATH": str(ROOT / "tools")})
    assert demo.returncode == 0, demo.stderr

    def happened(row):
        [counts] = re.findall(rf"^{re.escape(row)} +(.*)$", demo.stdout, re.MULTILINE)
        return [count != "0" for count in counts.split()]

    assert happened("Incast, Mbit/s") == [True, True, True]
    assert happened("Pauses between switches")[::2] == [True, False]
    assert happened("CNPs") == [False, True, False]
    assert happened("Frames dropped") == [False, False, False]

    def without_figures(text):
        return re.sub(r" +\d[\d,.]*", " N", text)

    assert without_figures(block_starting("README.md", "h0 h1 h2").text) in without_figures(demo.stdout)


def test_the_manuals_ci_job_passes_under_loss():
    job = subprocess.run([WEFT, "up", "examples/demo/lab.yaml", "--", "examples/demo/lossy-job.sh"], cwd=ROOT,
                         capture_output=True, text=True, timeout=120,
                         env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
    assert job.returncode == 0, job.stdout + job.stderr
    assert "fault_loss" in job.stdout
