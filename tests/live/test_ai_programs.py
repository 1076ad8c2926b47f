"""Debian's UCX and Open MPI, unmodified, in the labs of an ordinary user."""

import re
import sysconfig
from pathlib import Path

import pytest
from ai_jobs import (HARDSHIPS, MEBIBYTE, PROGRAMS, TWO_SPINES, assert_allreduce_survives, assert_every_verb_is_wefts,
                     assert_ucx_perftest, rdma_bytes, unsanitised)
from documentation import block_starting
from testbed import mpi
from testbed.mpi import OPEN_MPI

pytestmark = unsanitised
WAYS = {"ucx": mpi.OVER_UCX, "libfabric": mpi.OVER_LIBFABRIC}
WITH_LIBFABRICS_CACHE = "-x", "FI_MR_CACHE_MAX_COUNT=1024", "--mca", "osc", "^ucx"


def test_no_verb_is_left_to_the_real_libraries():
    assert_every_verb_is_wefts(Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH"))


@pytest.mark.parametrize("hardship, settings", [("healthy", []), ("loss", ["UCX_TLS=rc_v"]), ("uet", [])],
                         ids=["defaults", "rc_with_loss", "uet"])
def test_ucx_uses_the_device(up_as_user, hardship, settings):
    assert_ucx_perftest(up_as_user(TWO_SPINES + HARDSHIPS[hardship]), "ucx_perftest", *settings)


def test_the_manuals_mounts_bring_the_device_into_a_container(up):
    """Its root has the machine's /usr, and nothing else but those mounts."""
    [recipe] = block_starting("docs/verbs.md", "weft exec h0 -- podman").commands
    container = ["bwrap", "--unsetenv", "LD_PRELOAD", "--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev"]
    for folder in ("bin", "lib", "lib64"):
        container += ["--symlink", f"usr/{folder}", f"/{folder}"]
    for path in ("/etc/hosts", *re.findall(r"-v (\S+?):", recipe)):  # Podman brings the first by itself
        container += ["--dev-bind", path, path]
    assert_ucx_perftest(up(TWO_SPINES), "ucx_perftest", *container)


def test_plain_mpirun_uses_the_device(up_as_user):
    lab = up_as_user(TWO_SPINES)
    assert lab.run("h0", "id", "-u") != "0\n" or lab.user is None
    assert_allreduce_survives(lab, "healthy", OPEN_MPI)


@pytest.mark.parametrize("hardship", ["loss", "cut", "uet"])
@pytest.mark.parametrize("way", WAYS)
def test_open_mpi_sums_rightly(up_as_user, way, hardship):
    assert_allreduce_survives(up_as_user(TWO_SPINES + HARDSHIPS[hardship]), hardship, OPEN_MPI, *WAYS[way])


@pytest.mark.parametrize("options", [(), mpi.OVER_LIBFABRIC, (*mpi.OVER_LIBFABRIC, *WITH_LIBFABRICS_CACHE)],
                         ids=["plain", "libfabric", "libfabric_cached"])
def test_a_buffer_that_is_mapped_again_is_registered_again(up_as_user, options):
    lab = up_as_user(TWO_SPINES)
    program = OPEN_MPI.build(PROGRAMS / "mpi_remap.c", lab.folder)
    printed = OPEN_MPI.start(lab, ["h0", "h1"], *options, program).output(120)
    assert "rank 0: ok" in printed and "rank 1: ok" in printed
    assert rdma_bytes(lab) >= 4 * MEBIBYTE


def test_a_job_keeps_its_files_on_its_host(up_as_user):
    """Open MPI names its folder for the host and the user, and every lab on a machine may have the same two."""
    lab = up_as_user(TWO_SPINES)
    printed = OPEN_MPI.start(lab, ["h0", "h1"], "sh", "-c", "ls -d /dev/shm/ompi.*").output()
    assert sorted(folder.rpartition(".")[0] for folder in printed.split()) == ["/dev/shm/ompi.h0", "/dev/shm/ompi.h1"]
