"""Debian's verbs programs, and how to run one as a server and a client."""

from dataclasses import dataclass

from testbed import wait_until

PATH_MTU = 1024
# What rxe counts when a packet is missing, late or repeated.
RECOVERY = ("out_of_seq_request", "duplicate_request", "rcvd_seq_err", "completer_retry_err")


@dataclass(frozen=True)
class Program:
    server: str
    client: str  # the server's address follows
    packets: int  # the least that a whole run moves, since rping can exit with 0 after it was cut short
    uses_cm: bool = False
    can_be_stranded: bool = True  # by a loss after the other end has exited


def pingpong(kind, size, count):
    command = f"ibv_{kind}_pingpong -g 1 -c -s {size} -n {count}"
    return Program(command, command, 2 * count * size // PATH_MTU)


def rping(size, count):
    """Each ping is a read, a write and four sends. -V compares the data that came back."""
    options = f"-V -S {size} -C {count}"
    return Program(f"rping -s {options}", f"rping -c {options} -a", count * (2 * size // PATH_MTU + 4), uses_cm=True)


def udaddy(count):
    return Program(f"udaddy -C {count}", f"udaddy -C {count} -s", 2 * count, uses_cm=True)


def perftest(operation, size, count, options="", uses_cm=False):
    """An atomic has no size to choose. Without the connection manager, the ends take their leave over TCP."""
    command = f"ib_{operation}_bw -F {'-R' if uses_cm else '-x 1'} -n {count} {options}"
    if size:
        command += f" -s {size}"
    return Program(command, command, count * (size // PATH_MTU if size else 2), uses_cm, can_be_stranded=uses_cm)


def serve(guest, program):
    """Starts the server in a guest, and waits until it listens."""
    server = guest.start(program.server)
    listing = "rdma resource show cm_id" if program.uses_cm else "netstat -ltn"
    wait_until(lambda: not server.running or "LISTEN" in guest.run(listing), f"{server} to listen")
    assert server.running, server.stdout
    return server


def recoveries(counters):
    return {name: counters[name] for name in RECOVERY if counters[name]}
