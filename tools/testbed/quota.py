"""A CPU quota for one process."""

import contextlib
import os
import signal
import tempfile
import time
from pathlib import Path

from .process import Process, TestbedError

PERIOD_US = 1_000_000
QUOTA_US = 20_000


def run_under_quota(process: Process, seconds: int) -> str:
    """Gives a busy process 20 ms of each second for so long. Returns how: by a cgroup, or else by signals."""
    with contextlib.ExitStack() as stack:
        try:
            group = _confine(process, stack)
        except OSError:
            _stop_and_continue(process, seconds)
            return "signals"
        time.sleep(seconds)
        if "nr_throttled 0" in (group / "cpu.stat").read_text():
            raise TestbedError(f"{process} never used up its quota")
    return "a cgroup"


def _cpu_cgroup_of(process: Process) -> Path:
    lines = [line.split(":", 2) for line in Path(f"/proc/{process.pid}/cgroup").read_text().splitlines()]
    version1 = [f"cpu{path}" for _, controllers, path in lines if "cpu" in controllers.split(",")]
    return Path("/sys/fs/cgroup/" + (version1[0] if version1 else lines[-1][2]))


def _confine(process: Process, stack: contextlib.ExitStack) -> Path:
    """In a new cgroup inside its own, so that it escapes no other limit."""
    home = _cpu_cgroup_of(process)
    (home / "cgroup.procs").stat()
    group = Path(tempfile.mkdtemp(prefix="weft-test-", dir=home))
    stack.callback(os.rmdir, group)
    if (group / "cpu.cfs_quota_us").exists():
        (group / "cpu.cfs_period_us").write_text(str(PERIOD_US))
        (group / "cpu.cfs_quota_us").write_text(str(QUOTA_US))
    else:
        (group / "cpu.max").write_text(f"{QUOTA_US} {PERIOD_US}")
    (group / "cgroup.procs").write_text(str(process.pid))
    stack.callback((home / "cgroup.procs").write_text, str(process.pid))
    return group


def _stop_and_continue(process: Process, seconds: int) -> None:
    for _ in range(seconds * 1_000_000 // PERIOD_US):
        process.send(signal.SIGSTOP)
        time.sleep((PERIOD_US - QUOTA_US) / 1e6)
        process.send(signal.SIGCONT)
        time.sleep(QUOTA_US / 1e6)
