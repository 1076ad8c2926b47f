"""RDMA load from perftest, on a live lab."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .lab import EXCHANGE_PORT, Lab
from .process import Process, TestbedError


@dataclass
class Run:
    server: Process
    client: Process

    def figures(self, timeout: float = 60) -> list[float]:
        """The row of the client's table, once both ends have succeeded."""
        printed = self.client.output(timeout)
        self.server.output()
        # Its standard deviation overflows when a retransmission delays a message.
        rows = re.findall(r"^ *(\d+\s+\d+(?:\s+(?:[\d.]+|-?nan)){3,})\s*$", printed, re.MULTILINE)
        if not rows:
            raise TestbedError(f"{self.client} printed no result:\n{printed}")
        return [float(figure) for figure in rows[-1].split()]

    def megabits(self) -> float:
        """A bandwidth test's average, from the message rate, which has more digits."""
        size, _iterations, _peak, _average, million_messages = self.figures()
        return size * 8 * million_messages


def start(lab: Lab, server_host: str, client_hosts: Sequence[str], *command: object) -> list[Run]:
    """One server for each client. The clients start together."""
    commands = [(*command, "-F", "-p", EXCHANGE_PORT + number) for number in range(len(client_hosts))]
    servers = [lab.serve(server_host, *own, port=EXCHANGE_PORT + number) for number, own in enumerate(commands)]
    return [Run(server, lab.start(host, *own, server_host))
            for server, host, own in zip(servers, client_hosts, commands)]
