"""A network namespace: a host, or the box that a switch runs in."""

import contextlib
import json
import os
import re
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .isolation import CLONE_NEWNET, call_libc
from .process import PATIENCE, TestbedError, wait_until

CURRENT = "/proc/thread-self/ns/net"


@contextlib.contextmanager
def _returning_to_current() -> Iterator[None]:
    with open(CURRENT) as current:
        try:
            yield
        finally:
            call_libc("setns", current.fileno(), CLONE_NEWNET)


class Namespace:
    """Has no name in the file system, and lasts while this object or a process holds it."""

    def __init__(self, of_process: int | None = None) -> None:
        if of_process is not None:
            self._handle = os.open(f"/proc/{of_process}/ns/net", os.O_RDONLY)
            return
        with _returning_to_current():
            call_libc("unshare", CLONE_NEWNET)
            self._handle = os.open(CURRENT, os.O_RDONLY)

    def close(self) -> None:
        os.close(self._handle)

    @property
    def path(self) -> str:
        """What `ip` takes after `netns`."""
        return f"/proc/{os.getpid()}/fd/{self._handle}"

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets and processes that this thread makes meanwhile belong to the namespace."""
        with _returning_to_current():
            call_libc("setns", self._handle, CLONE_NEWNET)
            yield

    def open_socket(self, family: int, kind: int, protocol: int = 0) -> socket.socket:
        with self.entered():
            opened = socket.socket(family, kind, protocol)
        opened.settimeout(PATIENCE)
        return opened

    def frame_sender(self, device: str = "eth0") -> socket.socket:
        """Sends raw frames, and receives none."""
        sender = self.open_socket(socket.AF_PACKET, socket.SOCK_RAW)
        with self.entered():
            sender.bind((device, 0))
        return sender

    def run(self, command: str, check: bool = True) -> str:
        """Splits the command at spaces; there is no shell."""
        with self.entered():
            result = subprocess.run(command.split(), capture_output=True, text=True, timeout=2 * PATIENCE,
                                    env={**os.environ, "LC_ALL": "C"})
        if check and result.returncode != 0:
            raise TestbedError(f"{command}: {result.stdout}{result.stderr}")
        return result.stdout + result.stderr

    def ip(self, *commands: str) -> None:
        for command in commands:
            self.run(f"ip {command}")

    def sysctl(self, key: str, value: int) -> None:
        with self.entered():
            Path("/proc/sys", *key.split(".")).write_text(str(value))

    def link(self, name: str = "eth0") -> Any:
        return json.loads(self.run(f"ip -json link show dev {name}"))[0]

    def wait_for_carrier(self, name: str) -> None:
        wait_until(lambda: bool(self.link(name)["operstate"] == "UP"), f"a carrier on {name}")

    def add_addresses(self, *addresses: str, device: str = "eth0") -> None:
        self.ip(*(f"address add {address} dev {device}" + (" nodad" if ":" in address else "")
                  for address in addresses))

    def ping(self, address: str, options: str = "", wait: float = 5) -> str:
        """What ping printed. It sends one request unless the options give a count."""
        return self.run(f"ping -n -c 1 -W {wait} {options} {address}", check=False)

    def round_trips(self, address: str, options: str = "", wait: float = 5) -> list[float]:
        """The time that each reply took, in milliseconds."""
        return [float(time) for time in re.findall(r"time=([\d.]+) ms", self.ping(address, options, wait))]

    def wait_to_reach(self, address: str, options: str = "") -> None:
        wait_until(lambda: self.round_trips(address, options, wait=0.3), f"a reply from {address}")
