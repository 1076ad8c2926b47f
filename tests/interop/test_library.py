"""Unmodified verbs programs under `weft rdma`, against the same programs on Soft-RoCE, through `weft run`."""

import os
import signal
from contextlib import suppress
from types import SimpleNamespace

import pytest
from programs import perftest, pingpong, recoveries, rping, serve, udaddy
from testbed import WEFT, TestbedError, wait_until

# Each moves 1,000 packets or more, so the chance that 1% loss spares them all is under one in 20,000.
RELIABLE = {
    "rc_pingpong": pingpong("rc", 8192, 100),
    "rping": rping(64000, 8),
    "write_bw": perftest("write", 16384, 100, "-t 4"),
    "write_bw_cm": perftest("write", 16384, 100, "-t 4", uses_cm=True),
    "read_bw": perftest("read", 16384, 100, "-t 4"),
    "send_bw": perftest("send", 16384, 100, "-t 4"),
    "atomic_bw": perftest("atomic", None, 750, "-t 4"),
}
# These wait for ever for a datagram that was lost.
UNRELIABLE = {"ud_pingpong": pingpong("ud", 1024, 100), "udaddy": udaddy(10)}

ATTEMPTS = 4
# How long one end may outlast the other. It covers the connection manager's timeout, which is 4.3 s on Linux.
LINGER = 10
# What a client prints when nothing listens yet: for its first connection, and for the second of perftest -R.
TOO_EARLY = ("cma event RDMA_CM_EVENT_REJECTED", "udaddy: event: RDMA_CM_EVENT_UNREACHABLE", "Unexpected CM event")
SECOND_TOO_EARLY = "RDMA_CM_EVENT_REJECTED; error: 8"


class Library:
    """A host with weft's library, cabled to the interface `library` in the box."""

    address = "192.168.0.3"

    def __init__(self, bed, box):
        self._bed = bed
        self._host = bed.host(box, "library", f"{self.address}/24")
        bed.callback(box.ip, "link delete dev library")

    def start(self, command):
        process = self._bed.start(self._host, WEFT, "rdma", "--interface", "eth0", "--", *command.split())
        self._bed.callback(self.kill, process)
        return process

    def serve(self, program):
        """Nothing outside the process shows that its connection manager listens; see `connect`."""
        server = self.start(program.server)
        if not program.uses_cm:
            server.wait_for(lambda: self._host.run("ss --no-header --listening --tcp"), "the server to listen")
        return server

    @staticmethod
    def kill(process):
        """Takes the whole group, since a program left behind would spin on its completion queue."""
        if process.running:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture
def library(bed, guests):
    return Library(bed, guests.box)


@pytest.fixture(params=["client", "server"])
def role(request):
    """The end that weft's library takes."""
    return request.param


def join(bed, guests, library, loss):
    switch = bed.switch(guests.box, f"""
        ports:
          alice: {{attach: "af_packet:alice", vlan: 10, loss: {loss}%}}
          library: {{attach: "af_packet:library", vlan: 10, loss: {loss}%}}
        """)
    guests.alice.wait_to_reach(library.address)
    return switch


def connect(guest, command, server):
    """Starts the guest's client, and once more if it came so early that the server refused it."""
    client = guest.start(command)
    wait_until(lambda: not (client.running and server.running), "either end to finish", timeout=90)
    if server.running and any(refusal in client.stdout for refusal in TOO_EARLY):
        print(f"{client} came too early:\n{client.stdout}")
        return guest.start(command)
    return client


def run_both_ends(guest, library, role, program):
    """Gives each end's exit status, which is None if it hung after the other had gone, and the guest's counters."""
    before = guest.counters()
    if role == "client":
        theirs = serve(guest, program)
        ours = library.start(f"{program.client} {guest.address}")
    else:
        ours = library.serve(program)
        theirs = connect(guest, f"{program.client} {library.address}", ours)
    wait_until(lambda: not (ours.running and theirs.running), "either end to finish", timeout=90)
    with suppress(TestbedError):
        wait_until(lambda: not (ours.running or theirs.running), "the other end to finish", LINGER)
    statuses = {name: None if end.running else end.wait() for name, end in (("weft", ours), ("rxe", theirs))}
    library.kill(ours)
    theirs.kill()
    counters = guest.counters() - before
    print(f"{statuses}, {counters}, and the output of {theirs}:\n{theirs.stdout}")
    return SimpleNamespace(statuses=statuses, counters=counters, packets=counters["sent_pkts"] + counters["rcvd_pkts"],
                           errors=ours.stderr + theirs.stdout)


def exchange(guest, library, role, program):
    """perftest -R can connect a second time before its server listens again, and crashes then, on rxe alone too.

    The server listens only once its last message is acknowledged, so the loss of that ACK is enough.
    """
    for _ in range(ATTEMPTS):
        run = run_both_ends(guest, library, role, program)
        if 0 in run.statuses.values() or SECOND_TOO_EARLY not in run.errors:
            break
    return run


@pytest.mark.parametrize("name", RELIABLE | UNRELIABLE)
def test_a_program_works_with_soft_roce(bed, guests, library, role, name):
    program = (RELIABLE | UNRELIABLE)[name]
    switch = join(bed, guests, library, loss=0)
    # As a client, the library waits for a late listener, and so needs no second attempt.
    run = (run_both_ends if role == "client" else exchange)(guests.alice, library, role, program)
    assert run.statuses == {"weft": 0, "rxe": 0}
    assert run.packets >= program.packets
    assert switch.show("counters")["totals"]["dropped"] == 0
    # A busy machine can cause a timeout, and so duplicates, but never a gap.
    assert run.counters["out_of_seq_request"] == run.counters["rcvd_seq_err"] == 0


@pytest.mark.parametrize("name", RELIABLE)
def test_a_program_works_with_soft_roce_despite_loss(bed, guests, library, role, name):
    """On any RDMA stack, an end that has exited cannot repeat its last ACK or its disconnect, and so strands the other.

    A run is repeated only if it looks like that: all the data moved and one end succeeded. One run must pass whole.
    """
    program = RELIABLE[name]
    switch = join(bed, guests, library, loss=1)
    for _ in range(ATTEMPTS):
        lost_before = switch.drops("fault_loss")
        run = exchange(guests.alice, library, role, program)
        assert 0 in run.statuses.values() and run.packets >= program.packets
        assert switch.drops("fault_loss") > lost_before
        if not program.can_be_stranded or run.statuses == {"weft": 0, "rxe": 0}:
            break
    assert run.statuses == {"weft": 0, "rxe": 0}
    assert recoveries(run.counters), "rxe should have noticed the loss"
