"""Background processes, and waiting for conditions."""

import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

Value = TypeVar("Value")

# Generous, because only a failure waits this long, and sanitised builds on a busy machine are slow.
PATIENCE = 30.0


class TestbedError(Exception):
    __test__ = False  # tells pytest that this is no test, despite its name


def wait_until(condition: Callable[[], Value], what: str, timeout: float = PATIENCE) -> Value:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TestbedError(f"waited {timeout:g} s for {what}")
        time.sleep(0.02)
    return value


class Process:
    """A running command. Its output goes to files, so it never blocks on a full pipe."""

    def __init__(self, command: Sequence[object], folder: Path, environment: Mapping[str, str]) -> None:
        self.command = [str(word) for word in command]
        self._folder = folder
        with open(folder / "stdout", "wb") as stdout, open(folder / "stderr", "wb") as stderr:
            self._child = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr,
                                           env=environment, start_new_session=True)
        self.pid = self._child.pid

    def __str__(self) -> str:
        return " ".join(self.command)

    @property
    def stdout(self) -> str:
        return (self._folder / "stdout").read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return (self._folder / "stderr").read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    @property
    def resident_kilobytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0])

    @property
    def descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))

    def wait_for(self, condition: Callable[[], object], what: str, timeout: float = PATIENCE) -> None:
        """Like wait_until, but gives up at once if the process ends."""
        wait_until(lambda: condition() or not self.running, what, timeout)
        if not condition():
            raise TestbedError(f"waited for {what}, but {self} exited with status {self.wait()}:\n{self.stderr}")

    def wait(self, timeout: float = PATIENCE) -> int:
        try:
            return self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            raise TestbedError(f"{self} did not end within {timeout:g} s") from None

    def output(self, timeout: float = PATIENCE) -> str:
        """Waits for the command to succeed."""
        if status := self.wait(timeout):
            raise TestbedError(f"{self} exited with status {status}:\n{self.stdout}{self.stderr}")
        return self.stdout

    def send(self, number: signal.Signals) -> None:
        self._child.send_signal(number)

    def suspend(self) -> None:
        """One thread takes the signal and then stops the others, so on a busy machine they run on for a while."""
        def states() -> set[str]:
            return {stat.read_text().rpartition(")")[2].split()[0]
                    for stat in Path(f"/proc/{self.pid}/task").glob("*/stat")}

        self.send(signal.SIGSTOP)
        wait_until(lambda: states() == {"T"}, f"every thread of {self} to stop")

    def stop(self, number: signal.Signals = signal.SIGTERM) -> int:
        self.send(number)
        return self.wait()
