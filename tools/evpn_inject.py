#!/usr/bin/env python3
"""Open one BGP session, announce many routes, and hold the session.

Sends COUNT routes and an End-of-RIB, prints a line that starts with "sent", then exchanges
keepalives until SIGINT or SIGTERM. Type-2 routes follow a type-3 route for each VTEP.
The session is iBGP if the peer's OPEN carries the local AS, otherwise eBGP.
Routes from the peer are read and ignored.

"sent" means the local kernel has taken the last byte, not that the peer has
processed it. Times are seconds since the epoch; measure from "start".

Exit status: 0 after a signal, 1 if the session fails, 2 for bad options.
"""

import argparse
import select
import signal
import socket
import struct
import sys
import time
from collections.abc import Callable, Iterator
from ipaddress import IPv4Address, ip_address

OPEN, UPDATE, NOTIFICATION, KEEPALIVE = 1, 2, 3, 4
MARKER = b"\xff" * 16
HEADER_SIZE = 19
MAX_MESSAGE_SIZE = 4096
AS_TRANS = 23456
EVPN, IPV4_UNICAST = (25, 70), (1, 1)  # AFI and SAFI
CAP_MULTIPROTOCOL, CAP_FOUR_OCTET_AS = 1, 65
ORIGIN, AS_PATH, LOCAL_PREF = 1, 2, 5
MP_REACH, MP_UNREACH, EXT_COMMUNITIES, PMSI_TUNNEL = 14, 15, 16, 22
OPTIONAL, TRANSITIVE, EXTENDED_LENGTH = 0x80, 0x40, 0x10
ENCAP_VXLAN = struct.pack("!BB4xH", 0x03, 0x0C, 8)
ROUTER_MAC = bytes([0x06, 0x03]) + bytes.fromhex("02ee0000ffff")
INGRESS_REPLICATION = 6
CEASE_ADMIN_SHUTDOWN = bytes([6, 2])


class SessionError(Exception):
    """The session cannot continue."""


def message(kind: int, body: bytes = b"") -> bytes:
    return MARKER + struct.pack("!HB", HEADER_SIZE + len(body), kind) + body


def tlv(kind: int, value: bytes) -> bytes:
    return bytes([kind, len(value)]) + value


def split_tlvs(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        if len(data) < 2 or len(data) < 2 + data[1]:
            raise SessionError("the peer's OPEN has a truncated parameter")
        yield data[0], data[2:2 + data[1]]
        data = data[2 + data[1]:]


def attribute(flags: int, code: int, value: bytes) -> bytes:
    if len(value) > 255:
        return struct.pack("!BBH", flags | EXTENDED_LENGTH, code, len(value)) + value
    return bytes([flags]) + tlv(code, value)


def update(attributes: bytes) -> bytes:
    return message(UPDATE, struct.pack("!HH", 0, len(attributes)) + attributes)


def family_of(args: argparse.Namespace) -> tuple[int, int]:
    return IPV4_UNICAST if args.kind == "unicast" else EVPN


def family_capability(args: argparse.Namespace) -> bytes:
    return struct.pack("!HxB", *family_of(args))


def open_message(args: argparse.Namespace) -> bytes:
    capabilities = tlv(CAP_MULTIPROTOCOL, family_capability(args))
    capabilities += tlv(CAP_FOUR_OCTET_AS, struct.pack("!I", args.local_as))
    parameters = tlv(2, capabilities)
    short_as = args.local_as if args.local_as <= 0xFFFF else AS_TRANS
    fixed = struct.pack("!BHH4sB", 4, short_as, args.hold_time, args.router_id.packed, len(parameters))
    return message(OPEN, fixed + parameters)


def parse_open(body: bytes, args: argparse.Namespace) -> tuple[int, int]:
    """Return the peer's AS and hold time."""
    if len(body) < 10:
        raise SessionError("the peer's OPEN is too short")
    capabilities = [c for kind, value in split_tlvs(body[10:]) if kind == 2 for c in split_tlvs(value)]
    if (CAP_MULTIPROTOCOL, family_capability(args)) not in capabilities:
        raise SessionError("the peer does not offer these routes' family; activate it for this neighbour")
    peer_as = dict(capabilities).get(CAP_FOUR_OCTET_AS)
    if peer_as is None:
        raise SessionError("the peer does not offer four-octet AS numbers")
    return int.from_bytes(peer_as, "big"), int.from_bytes(body[3:5], "big")


def build_updates(args: argparse.Namespace, internal: bool) -> list[bytes]:
    """Return any type-3 UPDATEs, those of the counted routes, and the End-of-RIB."""
    family = struct.pack("!HB", *family_of(args))
    rd = struct.pack("!H4sH", 1, args.router_id.packed, args.vni & 0xFFFF)
    label = args.vni.to_bytes(3, "big")  # RFC 8365: the VNI fills all 24 bits
    as_path = b"" if internal else struct.pack("!BBI", 2, 1, args.local_as)
    common = attribute(TRANSITIVE, ORIGIN, b"\0") + attribute(TRANSITIVE, AS_PATH, as_path)
    if internal:
        common += attribute(TRANSITIVE, LOCAL_PREF, struct.pack("!I", 100))
    if args.kind != "unicast":
        router_mac = ROUTER_MAC if args.kind == "prefix" else b""
        common += attribute(OPTIONAL | TRANSITIVE, EXT_COMMUNITIES, args.route_target + ENCAP_VXLAN + router_mac)

    def announce(nlri: bytes, extra: bytes = b"", next_hop: bytes = args.next_hop.packed) -> bytes:
        reach = family + bytes([len(next_hop)]) + next_hop + b"\0" + nlri
        return update(attribute(OPTIONAL, MP_REACH, reach) + common + extra)

    def mac_route(index: int) -> bytes:
        mac = (args.first_mac + index).to_bytes(6, "big")
        ip = b"" if args.first_ip is None else (args.first_ip + index).packed
        esi_and_tag = bytes(14)
        return tlv(2, rd + esi_and_tag + bytes([48]) + mac + bytes([8 * len(ip)]) + ip + label)

    def unicast_route(index: int) -> bytes:
        address: bytes = (args.first_ip + index).packed
        return bytes([32]) + address

    def prefix_route(index: int) -> bytes:
        esi_and_tag, gateway = bytes(14), bytes(4)
        return tlv(5, rd + esi_and_tag + unicast_route(index) + gateway + label)

    def announce_flooding(vtep: bytes) -> bytes:
        pmsi = attribute(OPTIONAL | TRANSITIVE, PMSI_TUNNEL, bytes([0, INGRESS_REPLICATION]) + label + vtep)
        return announce(tlv(3, rd + bytes(4) + bytes([8 * len(vtep)]) + vtep), pmsi, vtep)

    flooded = range(args.vteps if args.kind == "mac" else 0)
    updates = [announce_flooding((args.next_hop + index).packed) for index in flooded]

    route = {"mac": mac_route, "prefix": prefix_route, "unicast": unicast_route}[args.kind]
    room = MAX_MESSAGE_SIZE - len(announce(b"")) - 1  # a full MP_REACH has a second length byte
    batch = room // len(route(0))
    batch = min(batch, args.per_update or batch)
    for first in range(0, args.count, batch):
        updates.append(announce(b"".join(map(route, range(first, min(first + batch, args.count))))))
    updates.append(update(attribute(OPTIONAL, MP_UNREACH, family)))
    return updates


class Session:
    """Frames messages and runs both timers. It reads while it writes, so neither side stalls."""

    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self.sock = sock
        self.inbox = bytearray()
        self.outbox = bytearray()
        self.hold_time = 0
        self.last_heard = self.last_keepalive = time.monotonic()

    def poll(self) -> tuple[int, bytes] | None:
        """Return the next message, or move bytes for up to 0.2 s and return None."""
        if received := self._take_message():
            return received
        self._run_timers()
        readable, writable, _ = select.select([self.sock], [self.sock] if self.outbox else [], [], 0.2)
        if readable:
            data = self.sock.recv(1 << 16)
            if not data:
                raise SessionError("the peer closed the connection")
            self.inbox += data
        elif writable:
            del self.outbox[: self.sock.send(self.outbox)]
        return None

    def expect(self, kind: int, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            if received := self.poll():
                if received[0] != kind:
                    raise SessionError(f"expected message type {kind}, got type {received[0]}")
                return received[1]
        raise SessionError(f"no message of type {kind} within {timeout:g} s")

    def _run_timers(self) -> None:
        if not self.hold_time:
            return
        now = time.monotonic()
        if now - self.last_heard > self.hold_time:
            raise SessionError(f"the peer was silent for the hold time of {self.hold_time} s")
        if not self.outbox and now - self.last_keepalive >= self.hold_time / 3:
            self.outbox += message(KEEPALIVE)
            self.last_keepalive = now

    def _take_message(self) -> tuple[int, bytes] | None:
        if len(self.inbox) < HEADER_SIZE:
            return None
        marker, length, kind = struct.unpack_from("!16sHB", self.inbox)
        if marker != MARKER or not HEADER_SIZE <= length <= MAX_MESSAGE_SIZE:
            raise SessionError("the peer sent a bad message header")
        if len(self.inbox) < length:
            return None
        body = bytes(self.inbox[HEADER_SIZE:length])
        del self.inbox[:length]
        self.last_heard = time.monotonic()
        if kind == NOTIFICATION:
            raise SessionError(f"the peer sent NOTIFICATION {'/'.join(map(str, body[:2]))} {body[2:].hex()}")
        return kind, body


def connect(args: argparse.Namespace) -> socket.socket:
    """Retry while the peer refuses, since a daemon that has just started may not listen yet."""
    source = None if args.source is None else (str(args.source), 0)
    deadline = time.monotonic() + args.timeout
    while True:
        try:
            return socket.create_connection((str(args.peer), args.port), args.timeout, source)
        except ConnectionRefusedError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.2)


def run(session: Session, args: argparse.Namespace) -> None:
    # Both variants are encoded before the OPEN, so a short hold time cannot expire meanwhile.
    variants = {internal: build_updates(args, internal) for internal in (False, True)}
    session.outbox += open_message(args)
    peer_as, peer_hold_time = parse_open(session.expect(OPEN, args.timeout), args)
    session.outbox += message(KEEPALIVE)
    session.expect(KEEPALIVE, args.timeout)
    session.hold_time = min(args.hold_time, peer_hold_time)
    print(f"established peer_as={peer_as} hold_time={session.hold_time}", flush=True)

    updates = variants[peer_as == args.local_as]
    stream = b"".join(updates)
    start = time.time()
    session.outbox += stream
    while session.outbox:
        session.poll()
    print(
        f"sent routes={args.count} updates={len(updates)} bytes={len(stream)}"
        f" start={start:.3f} end={time.time():.3f}",
        flush=True,
    )
    while True:
        session.poll()


def integer(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"expected an integer from {low} to {high}, got {text!r}")
        return int(text)

    return parse


def route_target(text: str) -> bytes:
    admin, _, number = text.partition(":")
    try:
        if "." in admin:
            return struct.pack("!BB4sH", 1, 2, IPv4Address(admin).packed, int(number))
        if int(admin) > 0xFFFF:
            return struct.pack("!BBIH", 2, 2, int(admin), int(number))
        return struct.pack("!BBHI", 0, 2, int(admin), int(number))
    except (ValueError, struct.error):
        raise argparse.ArgumentTypeError(f"expected AS16:N32, AS32:N16 or IPv4:N16, got {text!r}") from None


def unicast_mac(text: str) -> int:
    octets = bytes.fromhex(text.replace(":", ""))
    if len(octets) != 6 or octets[0] & 1:
        raise ValueError(text)
    return int.from_bytes(octets, "big")


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--peer", required=True, type=ip_address, help="address of the BGP speaker to connect to")
    add("--local-as", required=True, type=integer(1, 2**32 - 1), help="this speaker's AS number")
    add("--next-hop", required=True, type=ip_address, help="VTEP address that the routes point to")
    add("--count", default=100_000, type=integer(0, 2**24), help="routes to send (default 100000)")
    add("--kind", default="mac", choices=("mac", "prefix", "unicast"),
        help="EVPN type 2, or type 5 or plain routes to IPv4 hosts from --first-ip upwards (default mac)")
    add("--vteps", default=1, type=integer(1, 65536), help="VTEPs to flood to, from the next hop upwards (default 1)")
    add("--vni", default=100, type=integer(1, 2**24 - 1), help="VNI of the routes (default 100)")
    add("--route-target", type=route_target, help="as in 65001:100 (default: low 16 bits of the AS, then the VNI)")
    add("--router-id", type=IPv4Address, help="BGP identifier and first half of the RD (default: the next hop)")
    add("--first-mac", default="02:ee:00:00:00:00", type=unicast_mac, help="counts upwards (default %(default)s)")
    add("--first-ip", type=ip_address, help="give each route an IP, counting upwards (default: MAC-only routes)")
    add("--per-update", type=integer(1, 4096), help="most routes in one UPDATE (default: fill 4096 bytes)")
    add("--source", type=ip_address, help="local address to connect from")
    add("--port", default=179, type=integer(1, 65535), help="the peer's TCP port (default 179)")
    add("--hold-time", default=180, type=integer(0, 65535), help="seconds to offer; 0 turns timers off (default 180)")
    add("--timeout", default=30, type=integer(1, 3600), help="seconds for each step of session setup (default 30)")
    args = parser.parse_args()

    if args.hold_time in (1, 2):
        parser.error("--hold-time must be 0 or at least 3")
    if args.kind != "mac" and (args.first_ip is None or args.first_ip.version != 4):
        parser.error(f"--kind {args.kind} needs an IPv4 --first-ip")
    if args.router_id is None:
        if args.next_hop.version != 4:
            parser.error("an IPv6 --next-hop needs --router-id")
        args.router_id = args.next_hop
    if args.route_target is None:
        args.route_target = route_target(f"{args.local_as & 0xFFFF}:{args.vni}")
    last = max(args.count - 1, 0)
    if (args.first_mac + last) >> 40 != args.first_mac >> 40:
        parser.error("--count runs --first-mac into multicast addresses")
    if args.first_ip is not None and (int(args.first_ip) + last) >> args.first_ip.max_prefixlen:
        parser.error("--count runs --first-ip past the last address")
    if (int(args.next_hop) + args.vteps - 1) >> args.next_hop.max_prefixlen:
        parser.error("--vteps runs --next-hop past the last address")
    return args


def main() -> int:
    args = parse_args()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        with connect(args) as sock:
            session = Session(sock)
            try:
                run(session, args)
            except KeyboardInterrupt:
                if not session.outbox:  # otherwise the Cease would land inside an UPDATE
                    sock.send(message(NOTIFICATION, CEASE_ADMIN_SHUTDOWN))
    except KeyboardInterrupt:
        pass
    except (OSError, SessionError) as error:
        print(f"evpn-inject: {args.peer}: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
