"""What one run of a program costs in CPU time and memory."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from testbed import TestbedError


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float  # user and system, start-up included
    peak_bytes: int  # resident; Linux starts a child's count at its parent's, so never under about 15 MB


def run(command: list[str], folder: Path) -> tuple[str, Cost]:
    """Runs the command in the folder, and returns its standard output and its cost."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        try:
            process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        except OSError as error:
            raise TestbedError(f"cannot run {command[0]}: {error.strerror}") from None
        try:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        finally:
            process.kill()  # does nothing once it has ended
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            reason = (errors.read() or output.read())[-2000:]
            raise TestbedError(f"{' '.join(command)} ended with status {process.returncode}:\n{reason}")
        return output.read(), Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
