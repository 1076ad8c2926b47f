"""conda-forge's current rdma-core, UCX, MPICH, Open MPI, NCCL and PyTorch, which ./dev test --full installs."""

import os
import sys
from pathlib import Path

import pytest
from ai_jobs import (HARDSHIPS, MEBIBYTE, PROGRAMS, TWO_SPINES, assert_allreduce_survives, assert_every_verb_is_wefts,
                     assert_survives, assert_ucx_perftest, other_bytes, rdma_bytes, unsanitised)
from labs import RPING_PORT, assert_pingpong_ends, assert_rping_ends
from testbed.mpi import Mpi

CONDA = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft" / "conda"
STACK, OPEN_MPI = CONDA / "stack", CONDA / "openmpi"
MPIS = {"mpich": Mpi(STACK / "bin/mpicc", STACK / "bin/mpiexec", "-hosts"),
        "open_mpi_5": Mpi(OPEN_MPI / "bin/mpicc", OPEN_MPI / "bin/mpirun")}
PYTHON = STACK / "bin/python3"
TORCH_JOB = Path(__file__).parents[2] / "examples" / "pytorch" / "job.py"

pytestmark = [pytest.mark.large, unsanitised,
              pytest.mark.skipif(not (STACK.is_dir() and OPEN_MPI.is_dir()),
                                 reason="conda-forge's programs are missing; ./dev test --full needs micromamba")]


def test_no_verb_is_left_to_the_real_libraries():
    assert_every_verb_is_wefts(STACK / "lib")


def test_rdma_cores_own_programs_run(up):
    lab = up(TWO_SPINES)
    assert "PORT_ACTIVE" in lab.run("h0", STACK / "bin/ibv_devinfo", "-v")
    for kind in ("rc", "uc", "ud", "srq"):
        command = STACK / f"bin/ibv_{kind}_pingpong", "-g", 3, "-c", "-s", 1024, "-n", 600
        assert_pingpong_ends((lab.serve("h1", *command), lab.start("h0", *command, "h1")), 600)
    command = STACK / "bin/rping", "-a", lab.host("h1")["address"], "-V", "-C", 10
    assert_rping_ends((lab.serve("h1", *command, "-s", port=RPING_PORT), lab.start("h0", *command, "-c", "-v")), 10)
    assert rdma_bytes(lab) >= 4 * 600 * 1024


def test_an_event_that_a_thread_has_seen_by_poll_outlasts_its_id(up):
    """This rping destroys its id while another thread goes to read the last event, and then joins that thread."""
    lab = up(TWO_SPINES)
    command = STACK / "bin/rping", "-a", lab.host("h1")["address"], "-V", "-C", 10
    for _ in range(150):
        ends = lab.serve("h1", *command, "-s", port=RPING_PORT), lab.start("h0", *command, "-c", "-v")
        assert_rping_ends(ends, 10)


@pytest.mark.parametrize("hardship", ["healthy", "loss", "uet"])
def test_ucx_uses_the_device(up, hardship):
    assert_ucx_perftest(up(TWO_SPINES + HARDSHIPS[hardship]), STACK / "bin/ucx_perftest")


@pytest.mark.parametrize("hardship", HARDSHIPS)
@pytest.mark.parametrize("name", MPIS)
def test_mpi_sums_rightly_with_no_option(up, name, hardship):
    assert_allreduce_survives(up(TWO_SPINES + HARDSHIPS[hardship]), hardship, MPIS[name])


@pytest.mark.parametrize("hardship", HARDSHIPS)
def test_nccls_ib_transport_carries_host_memory(up, hardship):
    lab = up(TWO_SPINES + HARDSHIPS[hardship])
    command = sys.executable, PROGRAMS / "nccl_net.py", STACK / "lib/libnccl.so.2", lab.folder / "handle"
    printed = assert_survives(lab, hardship, lambda stop: lab.start("all", *command, stop), 4 * MEBIBYTE)
    assert "right bytes from weft0" in printed


@pytest.mark.parametrize("hardship", HARDSHIPS)
def test_pytorchs_rpc_carries_tensors(up, hardship):
    lab = up(TWO_SPINES + HARDSHIPS[hardship])
    printed = assert_survives(lab, hardship, lambda stop: lab.start("all", PYTHON, PROGRAMS / "torch_rpc.py", stop),
                              4 * MEBIBYTE)
    assert "right sums" in printed


def test_the_pytorch_example_finds_its_ranks_and_weft_tells_that_gloo_used_tcp(up):
    lab = up(TWO_SPINES)
    assert "right sums on 2 ranks" in lab.run("all", PYTHON, TORCH_JOB, "gloo", timeout=120)
    assert rdma_bytes(lab) == 0 < other_bytes(lab)
    assert lab.show("findings")[0]["kind"] == "little_rdma"
