"""What the tests of MPI, UCX, NCCL and PyTorch share: the hardships that a job must survive, and proof of its RDMA."""

import re
import subprocess
from pathlib import Path

import pytest
from labs import IS_SANITISED
from testbed import WEFT, mpi, wait_until

PROGRAMS = Path(__file__).parents[1] / "programs"
# h0 is on leaf0, and h1 on leaf1.
TWO_SPINES = "topology: {shape: leaf-spine, leaves: 2, spines: 2, hosts_per_leaf: 1, speed: 1G}\n"
HARDSHIPS = {"healthy": "", "loss": "faults: [{link: leaf1-h1, loss: 1%}]", "cut": "", "uet": "transport: uet"}
UCX_PORT = 13337
MEBIBYTE = 1 << 20

unsanitised = pytest.mark.skipif(IS_SANITISED, reason="these libraries' memory hooks bypass a sanitiser's own")


def rdma_bytes(lab, switch="leaf1", port="h1"):
    """By the switch's own count. The kernel's TCP is in priority 0."""
    return lab.show("counters", "--switch", switch)["ports"][port]["priorities"].get("3", {}).get("tx_bytes", 0)


def other_bytes(lab):
    return lab.show("counters", "--switch", "leaf1")["ports"]["h1"]["priorities"].get("0", {}).get("tx_bytes", 0)


def spine_bytes(lab):
    return {port["name"]: port["tx_bytes"] for port in lab.show("ports", "--switch", "leaf0") if port["name"] != "h0"}


def cut_the_busy_spine(lab, job):
    """Returns once the job's traffic has moved to the other."""
    job.wait_for(lambda: rdma_bytes(lab) > MEBIBYTE, "the job to send")
    sent = spine_bytes(lab)
    spare, busy = sorted(sent, key=sent.get)
    lab.fault(f"leaf0-{busy}", "down")
    before = spine_bytes(lab)[spare]
    job.wait_for(lambda: spine_bytes(lab)[spare] > before + MEBIBYTE, f"the job to use {spare}")


def assert_survives(lab, hardship, start_job, least_bytes):
    """`start_job` takes a file, before whose making the job must not end, and gives its process. That must succeed."""
    stop_file = lab.folder / "stop"
    job = start_job(stop_file)
    if hardship == "cut":
        cut_the_busy_spine(lab, job)
    if hardship == "loss":
        job.wait_for(lambda: lab.host("h0")["retransmits"] > 0, "a packet to be sent again")
    stop_file.touch()
    printed = job.output(120)
    assert rdma_bytes(lab) >= least_bytes > 4 * other_bytes(lab)
    if hardship == "uet":
        assert lab.show("counters", "--switch", "leaf0")["overlay"]["frames_sent"] >= least_bytes // 4096
    return printed


def assert_allreduce_survives(lab, hardship, installation, *options):
    size, rounds = 2 * MEBIBYTE, 2
    program = installation.build(mpi.ALLREDUCE, lab.folder)
    printed = assert_survives(
        lab, hardship, lambda stop: installation.start(lab, ["h0", "h1"], *options, program, size, rounds, stop),
        rounds * size)
    assert "right sums on 2 ranks" in printed


def assert_ucx_perftest(lab, program, *prefix):
    """The prefix is for env: variables, or a program that starts it."""
    messages, size = 6, MEBIBYTE
    server = lab.serve("h1", "env", *prefix, program, port=UCX_PORT)
    printed = lab.run("h0", "env", *prefix, program, "h1", "-t", "tag_bw", "-s", size, "-n", messages, "-w", 2)
    server.output()
    assert re.search(rf"^Final: +{messages} ", printed, re.MULTILINE)
    assert rdma_bytes(lab) >= messages * size > 4 * other_bytes(lab)
    wait_until(lambda: any(pair["process"] == "ucx_perftest" for pair in lab.show("qps")), "its queue pairs")


def exports_of(library):
    printed = subprocess.run(["nm", "-D", "--defined-only", library], check=True, capture_output=True, text=True).stdout
    return {line.split()[2] for line in printed.splitlines() if line.split()[1] in "TWi"}


def assert_every_verb_is_wefts(folder):
    """Of the libibverbs and librdmacm in that folder, but for the exports that take none of a device's objects."""
    harmless = re.compile(r"""
        .*@IBVERBS_PRIVATE_\d+                          # for providers, which get no device of weft's
        | (.*_str | ibv_rate_to_.* | .*_to_ibv_rate | ibv_copy_.* | ibv_do(nt)?fork_range
           | ibv_get_sysfs_path | ibv_read_sysfs_file | ibv_register_driver
           | r(?!dma_|socket)[a-z_]+                    # take an rsocket, which cannot be made
          )@.*""", re.VERBOSE)
    theirs = exports_of(folder / "libibverbs.so.1") | exports_of(folder / "librdmacm.so.1")
    needed = {name.partition("@")[0] for name in theirs if not harmless.fullmatch(name.replace("@@", "@"))}
    assert {"ibv_open_device", "rdma_connect"} <= needed
    assert needed - exports_of(WEFT.with_name("libweft-verbs.so")) == set()
