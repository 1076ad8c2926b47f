"""Traffic from the hosts' own IP stacks, checked byte for byte."""

import contextlib
import hashlib
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

from testbed.iperf import LOSSLESS_TOS

PORT = 5001
LOSSLESS_PING = f"-Q {LOSSLESS_TOS}"


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def open_socket(host, address, kind, tos=0):
    opened = host.open_socket(family_of(address), kind)
    if ":" in address:
        opened.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_TCLASS, tos)
    else:
        opened.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, tos)
    return opened


def udp_sender(host, address, tos=0):
    return open_socket(host, address, socket.SOCK_DGRAM, tos)


def udp_receiver(host, address):
    receiver = open_socket(host, address, socket.SOCK_DGRAM)
    receiver.bind((address, PORT))
    return receiver


def assert_ping(host, address, mtu=None):
    """With an MTU, the packet fills it exactly and may not be fragmented."""
    options = "" if mtu is None else f"-M do -s {mtu - (48 if ':' in address else 28)}"
    output = host.ping(address, options)
    assert " 1 received" in output and "wrong data" not in output and "BAD CHECKSUM" not in output, output


def assert_tcp(sender, receiver, address, size=1_000_000, tos=0, port=PORT, window=None):
    """Large writes make the kernel hand veth super-frames with unfinished checksums."""
    data = random.Random(port).randbytes(size)

    def receive():
        with listener.accept()[0] as connection:
            connection.settimeout(listener.gettimeout())
            return b"".join(iter(lambda: connection.recv(1 << 20), b""))

    with (open_socket(receiver, address, socket.SOCK_STREAM) as listener, ThreadPoolExecutor(1) as pool,
          open_socket(sender, address, socket.SOCK_STREAM, tos) as client):
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if window:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, window // 2)  # the kernel doubles it
        listener.bind((address, port))
        listener.listen()
        arrived = pool.submit(receive)
        client.connect((address, port))
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        received = arrived.result()
    assert len(received) == size
    assert hashlib.sha256(received).hexdigest() == hashlib.sha256(data).hexdigest()
    # TCP would repair a bad checksum by sending again, and so hide it.
    assert kernel_counter(receiver, "TcpInCsumErrors") == 0


def assert_both_ways(alice, alice_address, bob, bob_address, mtu=1500):
    assert_ping(alice, bob_address, mtu)
    assert_ping(bob, alice_address, mtu)
    assert_tcp(alice, bob, bob_address)
    assert_tcp(bob, alice, alice_address)


def kernel_counter(host, name):
    return int(host.run(f"nstat --ignore --noupdate --zeros {name}").splitlines()[1].split()[1])


@contextlib.contextmanager
def repeating(host, frames, gap):
    """Sends the raw frames again and again, `gap` seconds apart, while the block runs."""
    over, frames = threading.Event(), [bytes(frame) for frame in frames]

    def send():
        while not over.is_set():
            for frame in frames:
                sender.send(frame)
            over.wait(gap)

    with host.frame_sender() as sender, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        try:
            yield
        finally:
            over.set()
        sending.result()
