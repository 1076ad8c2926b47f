"""Headers of the benchmarks' frames, and captures of them."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass

ROCE_ECT0 = 26 << 2 | 2
ROCE_PRIORITY = 3
TAG_SIZE = 4
VXLAN_OVERHEAD = 50


@dataclass(frozen=True)
class Endpoint:
    mac: str
    ip: str


@dataclass(frozen=True)
class Frame:
    """The start of a frame, and its whole size."""
    headers: bytes
    size: int

    def tagged(self, vlan: int) -> "Frame":
        tag = struct.pack("!HH", 0x8100, ROCE_PRIORITY << 13 | vlan)
        return Frame(self.headers[:12] + tag + self.headers[12:], self.size + TAG_SIZE)

    def wrapped(self, source: Endpoint, destination: Endpoint, vni: int, source_port: int) -> "Frame":
        outer = udp(source, destination, (source_port, 4789), self.size + VXLAN_OVERHEAD)
        return Frame(outer.headers + struct.pack("!II", 0x0800_0000, vni << 8) + self.headers, outer.size)

    def with_zeros(self) -> "Frame":
        return Frame(self.headers.ljust(self.size, b"\0"), self.size)


def udp(source: Endpoint, destination: Endpoint, ports: tuple[int, int], size: int, ttl: int = 64) -> Frame:
    """IPv4 with DSCP 26 and ECT(0), and no UDP checksum."""
    ethernet = bytes.fromhex(f"{destination.mac}{source.mac}0800".replace(":", ""))
    before = struct.pack("!BBHIBB", 0x45, ROCE_ECT0, size - 14, 0, ttl, 17)
    after = bytes(map(int, f"{source.ip}.{destination.ip}".split(".")))
    checksum = -sum(struct.unpack("!9H", before + after)) % 0xffff
    return Frame(ethernet + before + struct.pack("!H", checksum) + after + struct.pack("!4H", *ports, size - 34, 0),
                 size)


def capture(frames: Iterable[Frame]) -> bytes:
    return struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1) + b"".join(
        struct.pack("<4I", 0, 0, len(frame.headers), frame.size) + frame.headers for frame in frames)


def numbered_mac(prefix: str, number: int) -> str:
    """`prefix` is the first three octets."""
    return f"{prefix}:{number.to_bytes(3, 'big').hex(':')}"
