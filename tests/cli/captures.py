"""Writes and reads capture files, and asks tshark about them."""

import struct
import subprocess
from pathlib import Path

SECOND = 10**9
START = 1_700_000_000 * SECOND


def write_pcap(name, frames, unit=1, order="<", link_type=1):
    """`frames` are pairs of nanoseconds and a frame. `unit` is 1 for a nanosecond file and 1000 for microseconds."""
    parts = [struct.pack(order + "IHHiIII", 0xA1B23C4D if unit == 1 else 0xA1B2C3D4, 2, 4, 0, 0, 262144, link_type)]
    for time, frame in frames:
        data = bytes(frame)
        parts += [struct.pack(order + "IIII", time // SECOND, time % SECOND // unit, len(data), len(data)), data]
    Path(name).write_bytes(b"".join(parts))


def read_pcap(name):
    """The nanoseconds and bytes of each frame in a file that weft wrote."""
    data = Path(name).read_bytes()
    assert data[:4] == struct.pack("<I", 0xA1B23C4D)
    frames, offset = [], 24
    while offset < len(data):
        seconds, nanoseconds, size, _ = struct.unpack_from("<IIII", data, offset)
        frames.append((seconds * SECOND + nanoseconds, data[offset + 16:offset + 16 + size]))
        offset += 16 + size
    return frames


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def tshark(file, *fields):
    """For each frame, a dictionary of the fields that it has. Repeated fields are joined by commas."""
    command = ["tshark", "-n", "-r", file, "-T", "fields", *(f"-e{field}" for field in fields)]
    command += [f"-o{protocol}.check_checksum:TRUE" for protocol in ("ip", "udp", "tcp")]
    lines = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout.splitlines()
    return [{field: value for field, value in zip(fields, line.split("\t")) if value} for line in lines]
