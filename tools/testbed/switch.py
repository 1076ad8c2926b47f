"""A live weft switch, seen as its user sees it."""

import http.client
import json
import os
import socket
import subprocess
from pathlib import Path
from typing import Any

from .process import PATIENCE, Process, TestbedError

WEFT = Path(os.environ.get("WEFT") or Path(__file__).parents[2] / "build" / "weft").resolve()


class Switch:
    def __init__(self, process: Process, socket: Path) -> None:
        self.process = process
        self.socket = socket

    @property
    def ready(self) -> bool:
        return "ready" in self.process.stdout.splitlines()

    def wait_until_ready(self) -> None:
        self.process.wait_for(lambda: self.ready, "weft to be ready")

    def table(self, topic: str, *options: str) -> str:
        result = subprocess.run([str(WEFT), "show", topic, "--socket", str(self.socket), *options],
                                capture_output=True, text=True, timeout=PATIENCE)
        if result.returncode != 0:
            raise TestbedError(f"weft show {topic} exited with status {result.returncode}: {result.stderr}")
        return result.stdout

    def show(self, topic: str) -> Any:
        return json.loads(self.table(topic, "--json"))

    def fetch(self, topic: str, timeout: float) -> bytes:
        """The JSON straight from the socket, for a table that takes longer to list than `weft show` waits."""
        connection = http.client.HTTPConnection("weft")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            try:
                connection.sock.settimeout(timeout)
                connection.sock.connect(str(self.socket))
                connection.request("GET", f"/v1/{topic}")
                return connection.getresponse().read()
            except (OSError, http.client.HTTPException) as error:
                raise TestbedError(f"cannot read {topic} from {self.socket}: {error}") from None

    def port(self, name: str) -> Any:
        return {port["name"]: port for port in self.show("ports")}[name]

    def priority(self, port: str, priority: int = 3) -> Any:
        return self.show("counters")["ports"][port]["priorities"][str(priority)]

    def drops(self, reason: str) -> int:
        return int(self.show("counters")["drops"].get(reason, 0))
