"""Sends host memory from rank 0 to rank 1 by the IB transport of an unmodified libnccl, which needs no GPU for that.

usage: nccl_net.py LIBNCCL HANDLE_FILE STOP_FILE
The transport is a table of functions in the form of NCCL's network plugins, version 12. The library does not export
it, so it is found in the symbol table.
"""

import ctypes
import os
import subprocess
import sys
import time
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

TABLE = ("name", "init", "devices", "properties", "listen", "connect", "accept", "register", "register_dmabuf",
         "deregister", "send", "receive", "flush", "test", "close_send", "close_receive")
HOST_MEMORY = 1
SIZE = 1 << 20
LEAST_MESSAGES = 4


class Transport:
    def __init__(self, path):
        library = ctypes.CDLL(path)
        listed = subprocess.run(["nm", path], check=True, capture_output=True, text=True).stdout
        offsets = {words[2]: int(words[0], 16) for words in map(str.split, listed.splitlines()) if len(words) == 3}
        base = ctypes.cast(library.ncclGetUniqueId, c_void_p).value - offsets["ncclGetUniqueId"]
        self.table = dict(zip(TABLE, (c_void_p * len(TABLE)).from_address(base + offsets["ncclNetIb"])))
        assert library.ncclGetUniqueId(ctypes.create_string_buffer(128)) == 0  # it reads NCCL's settings

    def call(self, name, *arguments):
        status = ctypes.CFUNCTYPE(c_int)(self.table[name])(*arguments)
        assert status == 0, f"{name} gave {status}"

    def repeat(self, name, result, *arguments):
        """Until the call has filled in the result."""
        while True:
            self.call(name, *arguments)
            if result.value:
                return result
            time.sleep(0.0002)


def connect(net, sends, handle_file):
    context, count, properties = c_void_p(), c_int(), (c_char_p * 128)()
    net.call("init", byref(context), c_size_t(1), byref(c_int(-1)), None, None)
    net.call("devices", byref(count))
    assert count.value == 1, "NCCL has no IB device, and would fall back to sockets"
    net.call("properties", 0, properties)
    handle, connection, listener = ctypes.create_string_buffer(1024), c_void_p(), c_void_p()
    if sends:
        while not handle_file.exists():
            time.sleep(0.02)
        handle.raw = handle_file.read_bytes()
        net.repeat("connect", connection, context, 0, handle, byref(connection), byref(c_void_p()))
    else:
        net.call("listen", context, 0, handle, byref(listener))
        handle_file.with_suffix(".draft").write_bytes(handle.raw)
        handle_file.with_suffix(".draft").rename(handle_file)
        net.repeat("accept", connection, listener, byref(connection), byref(c_void_p()))
    return connection, properties[0].decode()


def message(number, is_last):
    return bytes([is_last]) + (bytes(range(251)) * (SIZE // 251 + 2))[number % 251:][:SIZE - 1]


def main(library, handle_file, stop_file):
    net, sends = Transport(library), os.environ["RANK"] == "0"
    connection, device = connect(net, sends, Path(handle_file))
    buffer, region = ctypes.create_string_buffer(SIZE), c_void_p()
    net.call("register", connection, buffer, c_size_t(SIZE), HOST_MEMORY, byref(region))
    number, is_last = 0, False
    while not is_last:
        number += 1
        request, done = c_void_p(), c_int()
        if sends:
            buffer.raw = message(number, number >= LEAST_MESSAGES and os.path.exists(stop_file))
            net.repeat("send", request, connection, buffer, c_size_t(SIZE), 0, region, None, byref(request))
        else:
            net.repeat("receive", request, connection, 1, byref(c_void_p(ctypes.addressof(buffer))),
                       byref(c_size_t(SIZE)), byref(c_int(0)), byref(region), byref(c_void_p()), byref(request))
        net.repeat("test", done, request, byref(done), byref(c_int()))
        is_last = buffer.raw[0] == 1
        assert buffer.raw == message(number, is_last)
    # The receiver stays to answer, in case its last acknowledgement was lost.
    finished = Path(handle_file).with_suffix(".finished")
    if sends:
        finished.touch()
    while not finished.exists():
        time.sleep(0.02)
    net.call("deregister", connection, region)
    net.call("close_send" if sends else "close_receive", connection)
    print(f"right bytes from {device}")


main(*sys.argv[1:])
