"""Raw frames on a host's interface."""

import errno
import socket
import struct
import subprocess
import threading

from scapy.layers.l2 import Ether
from scapy.utils import RawPcapWriter
from testbed import wait_until
from traffic import PORT

ETH_P_ALL = 3
SOL_PACKET = 263
PACKET_AUXDATA = 8
TP_STATUS_VLAN_VALID = 0x10
AUXDATA = struct.Struct("IIIHHHH")
SO_TIMESTAMP = 29
TIMEVAL = struct.Struct("ll")
PCAP_ETHERNET = 1


class Wire:
    """Sends frames, and records those that arrive, until the testbed closes."""

    def __init__(self, bed, host, interface="eth0"):
        self._bed = bed
        self._socket = bed.enter_context(host.open_socket(socket.AF_PACKET, socket.SOCK_RAW))
        self._socket.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 24)
        with host.entered():
            self._socket.bind((interface, ETH_P_ALL))
        self._socket.settimeout(0.05)
        self._arrived = []
        self._times = []
        self._closing = threading.Event()
        recorder = threading.Thread(target=self._record)
        recorder.start()
        bed.callback(recorder.join)
        bed.callback(self._closing.set)

    def _record(self):
        while not self._closing.is_set():
            try:
                frame, [(*_, stamp), (*_, auxdata)], _, (_, _, direction, _, _) = self._socket.recvmsg(1 << 17, 128)
            except OSError as error:
                if isinstance(error, TimeoutError) or error.errno == errno.ENETDOWN:  # a tap goes with its switch
                    continue
                raise
            status, _, _, _, _, tag, tag_type = AUXDATA.unpack(auxdata)
            if status & TP_STATUS_VLAN_VALID:  # the kernel took the tag off
                frame = frame[:12] + struct.pack("!HH", tag_type, tag) + frame[12:]
            if direction != socket.PACKET_OUTGOING:
                seconds, microseconds = TIMEVAL.unpack(stamp)
                self._times.append(seconds + microseconds / 1e6)
                self._arrived.append(frame)

    def send(self, frame):
        self._socket.send(bytes(frame))

    def holding(self, payload):
        return [Ether(frame) for frame in list(self._arrived) if payload in frame]

    def times_of(self, payload):
        """When the kernel got each frame that holds it, in seconds."""
        return [time for frame, time in zip(list(self._arrived), self._times) if payload in frame]

    def wait_for(self, payload):
        return wait_until(lambda: self.holding(payload), f"a frame that holds {payload}")[0]

    def tshark(self, display_filter):
        """One line for each frame that has arrived and matches."""
        capture = self._bed.new_folder() / "arrived.pcap"
        with RawPcapWriter(str(capture), linktype=PCAP_ETHERNET) as writer:
            writer.write_header(None)
            for frame in list(self._arrived):
                writer.write_packet(frame)
        # The payload is random, so no dissector may guess at it.
        command = ["tshark", "-n", "-r", capture, "-d", f"tcp.port=={PORT},data", "-Y", display_filter,
                   *(f"-o{layer}.check_checksum:TRUE" for layer in ("ip", "udp", "tcp"))]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()

    def assert_well_formed(self, expected):
        """`expected` is a filter that some frame must match, so that an empty capture cannot pass."""
        assert self.tshark(expected)
        bad_checksum = " || ".join(f"{layer}.checksum.status == 0" for layer in ("ip", "udp", "tcp", "icmp", "icmpv6"))
        assert self.tshark(f"_ws.malformed || {bad_checksum}") == []


def pause_frame(priority, quanta):
    """IEEE 802.1Qbb. A quantum is 512 bit times."""
    times = [quanta if index == priority else 0 for index in range(8)]
    header = Ether(dst="01:80:c2:00:00:01", src="02:00:00:00:00:99", type=0x8808)
    return (bytes(header) + struct.pack("!10H", 0x0101, 1 << priority, *times)).ljust(60, b"\0")
