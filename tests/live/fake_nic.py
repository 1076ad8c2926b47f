"""A NIC of tests/fake_nic, and the neighbour at the far end of its wire."""

import ctypes
import itertools
import mmap
import socket
import threading

from testbed import WEFT, wait_until

WEFT_WITH_FAKE_NICS = WEFT.parent / "tests" / "fake_nic" / "weft"
FUNCTIONS = itertools.cycle(range(8))


class Panel(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint32) for name in ("megabits", "is_paused", "is_trusted", "ring_bytes")]


class FakeNic:
    def __init__(self, bed, driver, megabits):
        self._bed = bed
        folder = bed.new_folder()
        self.attach = f'attach: "pci:fa4e:00:00.{next(FUNCTIONS)},{driver},{folder}"'
        with open(folder / "panel", "w+b") as file:
            file.truncate(ctypes.sizeof(Panel))
            self.panel = Panel.from_buffer(mmap.mmap(file.fileno(), 0))
        self.panel.megabits, self.panel.is_trusted = megabits, True
        self._listener = bed.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        self._listener.bind(str(folder / "wire"))
        self._listener.listen()
        self._arrived = []

    def plug_in(self):
        """Call it once the switch is ready."""
        self._wire = self._bed.enter_context(self._listener.accept()[0])
        recorder = threading.Thread(target=self._record)
        recorder.start()
        self._bed.callback(recorder.join)
        self._bed.callback(self._wire.shutdown, socket.SHUT_RDWR)

    def _record(self):
        try:
            while frame := self._wire.recv(1 << 14):
                self._arrived.append(frame)
        except ConnectionResetError:  # the switch ended with frames unread
            pass

    def send(self, frame, count=1):
        data = bytes(frame)
        for _ in range(count):
            self._wire.send(data)

    def holding(self, payload):
        return [frame for frame in list(self._arrived) if payload in frame]

    def wait_for(self, payload, count=1):
        wait_until(lambda: len(self.holding(payload)) >= count, f"{count} frames that hold {payload}")
        return self.holding(payload)
