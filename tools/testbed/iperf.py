"""TCP load from iperf3."""

import json
from typing import Any

from .namespace import Namespace
from .process import Process, TestbedError
from .testbed import Testbed

LOSSLESS_TOS = 26 << 2  # DSCP 26, which the roce preset maps to priority 3


def listen(bed: Testbed, host: Namespace, port: int, *options: object) -> None:
    server = bed.start(host, "iperf3", "--server", "--one-off", "--forceflush", "--port", port, *options)
    server.wait_for(lambda: "listening" in server.stdout, "iperf3 to listen")


def send(bed: Testbed, host: Namespace, address: str, port: int, seconds: int, *options: object) -> Process:
    """Uses CUBIC whatever the machine's default, since BBR ignores ECN marks."""
    return bed.start(host, "iperf3", "--client", address, "--port", port, "--time", seconds, "--tos", LOSSLESS_TOS,
                     "--congestion", "cubic", "--json", *options)


def result(client: Process) -> Any:
    report = json.loads(client.output())
    if "error" in report:  # with --json, iperf3 exits 0 even then
        raise TestbedError(f"iperf3: {report['error']}")
    return report["end"]
