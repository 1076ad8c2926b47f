"""TCP in both directions, with every byte checked."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor

from testbed import wait_until

PORT = 5000
SERVER = f"busybox nc -l -p {PORT} -e busybox cat"


def connect(host, address):
    def attempt():
        connection = host.open_socket(socket.AF_INET, socket.SOCK_STREAM)
        return connection if connection.connect_ex((address, PORT)) == 0 else connection.close()

    return wait_until(attempt, f"{address} to listen")


def assert_echoes(connection, size=1_000_000):
    data = random.Random(size).randbytes(size)
    with ThreadPoolExecutor() as pool, connection.makefile("rb") as replies:
        pool.submit(connection.sendall, data)
        intact = replies.read(size) == data
    assert intact
