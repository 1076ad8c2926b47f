"""Some 1,500 frames a second, in bursts, so that each disturbance meets frames that are waiting."""

import contextlib
import random
import socket
import struct
import threading
from collections.abc import Iterator

from network import Host, Network
from testbed.iperf import LOSSLESS_TOS

BURST = 60
GAP_SECONDS = 0.04
ROCE_PORT = 4791
ECN_CAPABLE = 2
ROCE_SEND_ONLY = 4


def roce_send(chance: random.Random) -> bytes:
    """A base transport header and zeros, for one of many queue pairs. Each size of mbuf gets its share."""
    header = struct.pack("!BxHII", ROCE_SEND_ONLY, 0xffff, chance.randrange(2, 1000), 0)
    return header.ljust(chance.choice((16, 400, 1472)), b"\0")


class Load:
    def __init__(self, net: Network, seed: int) -> None:
        self._chance = random.Random(seed)
        hosts = net.alice, net.bob, net.vm
        self._sockets = [self._open(net, host) for host in hosts]
        self._destinations = [host.address for host in hosts] + ["192.168.0.255"]

    @staticmethod
    def _open(net: Network, host: Host) -> socket.socket:
        opened = net.bed.enter_context(host.namespace.open_socket(socket.AF_INET, socket.SOCK_DGRAM))
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        opened.setblocking(False)
        opened.bind(("", ROCE_PORT))  # it is never read, but keeps the host from answering with errors
        return opened

    def _send_burst(self) -> None:
        index = self._chance.randrange(len(self._sockets))
        sender = self._sockets[index]
        destination = self._chance.choice(self._destinations[:index] + self._destinations[index + 1:])
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, self._chance.choice((0, LOSSLESS_TOS | ECN_CAPABLE)))
        datagram = roce_send(self._chance)
        with contextlib.suppress(OSError):  # its link is down, or it waits for ARP
            for _ in range(BURST):
                sender.sendto(datagram, (destination, ROCE_PORT))

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        over = threading.Event()

        def send() -> None:
            while not over.wait(GAP_SECONDS):
                self._send_burst()

        thread = threading.Thread(target=send)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
