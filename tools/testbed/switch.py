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

    def command(self, *words: object, status: int = 0, patience: float = PATIENCE) -> str:
        """What a command to it prints: its result, or if it is to fail, its complaint."""
        result = subprocess.run([str(WEFT), *map(str, words), "--socket", str(self.socket)],
                                capture_output=True, text=True, timeout=patience)
        if result.returncode != status:
            raise TestbedError(f"weft {words[0]} {words[1]} exited with status {result.returncode}: {result.stderr}")
        return result.stderr if status else result.stdout

    def table(self, topic: str, *options: str) -> str:
        return self.command("show", topic, *options)

    def events(self, kind: str) -> Any:
        return json.loads(self.table("events", "--match", kind, "--json"))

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

    def counters_add_up(self) -> bool:
        totals: dict[str, int] = self.show("counters")["totals"]
        return (totals["received"] + totals["generated"] + totals["copied"]
                == totals["sent"] + totals["consumed"] + totals["dropped"] + totals["in_flight"])

    def holds_nothing(self) -> bool:
        """No frame, no charge to the buffer and no mbuf. DPDK's own drivers always have some of those."""
        counters = self.show("counters")
        return (counters["totals"]["in_flight"] == counters["packet_pool"]["in_use"] == 0
                and not any(queue["ingress_bytes"] or queue["headroom_bytes"] for queue in self.show("queues")))

    def drops(self, reason: str) -> int:
        return int(self.show("counters")["drops"].get(reason, 0))
