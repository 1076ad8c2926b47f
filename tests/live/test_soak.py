"""Two rounds of ./dev soak."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_a_short_soak_passes():
    soak = subprocess.run([sys.executable, ROOT / "tests/soak/soak.py", "--minutes", "0"], capture_output=True,
                          text=True, timeout=600, env={**os.environ, "PYTHONPATH": str(ROOT / "tools")})
    assert soak.returncode == 0, soak.stdout + soak.stderr
    assert "round 2," in soak.stdout and soak.stdout.count("vhost_reconnect") == 2
