"""What the tests of live labs and of verbs programs share."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

from testbed import WEFT, perftest, wait_until

# h0 and h1 are on leaf0, and h2 and h3 on leaf1.
FABRIC = "topology: {shape: leaf-spine, leaves: 2, spines: 1, hosts_per_leaf: 2, speed: 1G}\n"
RPING_PORT = UDADDY_PORT = 7174
CMATOSE_PORT = RDMA_SERVER_PORT = 7471
ENDLESS = 1_000_000_000
IS_SANITISED = WEFT.parent.name in ("sanitised", "tsan")
# A sanitised sender cannot congest a link in real time.
SLOW_ENOUGH_TO_CONGEST = ("--dilation", 20 if IS_SANITISED else 1)


def start_pingpong(lab, kind, iterations, *options, server="h2", client="h0"):
    command = f"ibv_{kind}_pingpong", "-n", iterations, *options
    return lab.serve(server, *command), lab.start(client, *command, server)


def assert_pingpong_ends(ends, iterations):
    for end in reversed(ends):  # a server waits for ever for a client that failed
        printed = end.output()
        assert f"{iterations} iters in" in printed
        assert "invalid data" not in printed  # -c does not change the status


def assert_pingpong(lab, kind, *options, **hosts):
    assert_pingpong_ends(start_pingpong(lab, kind, 50, *options, **hosts), 50)


def start_rping(lab, *options, server="h2", client="h0"):
    address = lab.host(server)["address"]
    return (lab.serve(server, "rping", "-s", "-a", address, "-V", *options, port=RPING_PORT),
            lab.start(client, "rping", "-c", "-a", address, "-V", "-v", *options))


def assert_rping_ends(ends, count):
    server, client = ends
    assert re.findall(r"^ping data: rdma-ping-(\d+):", client.output(), re.MULTILINE) == list(map(str, range(count)))
    assert "mismatch" not in client.stderr
    server.output()


def assert_rping(lab, *options, **hosts):
    assert_rping_ends(start_rping(lab, "-C", 10, *options, **hosts), 10)


def assert_perftest(lab, program, *options, iterations=20, server="h2", client="h0", meanwhile=lambda run: None):
    [run] = perftest.start(lab, server, [client], program, "-n", iterations, *options)
    meanwhile(run)
    figures = run.figures()
    assert figures[1] == iterations


def start_endless_writes(lab, *options):
    """From h0 to h2. Returns once data flows."""
    before = lab.host("h2")["rx_frames"]
    [run] = perftest.start(lab, "h2", ["h0"], "ib_write_bw", "--run_infinitely", *options)
    wait_for_frames(lab, run.client, "h2", before + 200)
    return run


def wait_for_frames(lab, process, host, count):
    process.wait_for(lambda: lab.host(host)["rx_frames"] >= count, f"{host} to have received {count} frames")


def start_resident(lab, host):
    """A process that does nothing, once it is on the host."""
    resident = lab.start(host, "sh", "-c", "echo here; exec sleep 1000")
    resident.wait_for(lambda: resident.stdout, f"a shell on {host}")
    return resident


def decode(capture):
    printed = subprocess.run([WEFT, "decode", "--json", capture], check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line) for line in printed.splitlines()]


def tshark(capture, display_filter, *fields):
    """The fields of each frame that matches."""
    command = ["tshark", "-n", "-r", capture, "-Y", display_filter, "-Tfields", *(f"-e{field}" for field in fields)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [tuple(line.split("\t")) for line in printed.splitlines()]


def living_processes():
    """All in the tests' PID namespace. Its orphans stay as zombies, which have no network namespace."""
    living = set()
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            os.stat(entry / "ns/net")
            living.add(int(entry.name))
    return living


def wait_for_no_process_but(allowed):
    wait_until(lambda: living_processes() <= allowed, "every process that was started to end")
