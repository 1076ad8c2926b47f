"""Each test runs the real binary in a folder of its own, as a user would."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
WEFT = Path(os.environ.get("WEFT", ROOT / "build/weft")).resolve()


@pytest.fixture
def weft(tmp_path, monkeypatch):
    """Runs weft, checks its exit status, and returns the finished process."""
    if not WEFT.is_file():
        pytest.fail(f"{WEFT} is missing; run ./dev build, or set WEFT", pytrace=False)
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        done = subprocess.run([WEFT, *map(str, arguments)], capture_output=True, errors="replace", timeout=120)
        assert done.returncode == status, done.stderr
        return done

    return run
