"""Suites that others wrote, unchanged, against the verbs library: rdma-core's own tests, and libfabric's pingpong."""

import gzip
import json
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from testbed import Lab

LAB = "topology: {shape: leaf-spine, leaves: 2, spines: 1, hosts_per_leaf: 1, speed: 100M}"
SUITE = Path("/usr/share/doc/rdma-core/tests")
RUNNER = Path(__file__).with_name("pyverbs_runner.py")
FI_PINGPONG_PORT = 47592

# How many pass in each module of rdma-core 44. A test skips itself when a call answers EOPNOTSUPP, so a feature that
# is lost shows only here.
PASSES = {
    "test_addr": 3,
    "test_atomic": 7,
    "test_cq": 4,
    "test_cq_events": 2,
    "test_cqex": 4,
    "test_device": 13,
    "test_fork": 1,
    "test_mr": 12,
    "test_pd": 4,
    "test_qp": 21,
    "test_qpex": 17,
    "test_rdmacm": 7,
    "test_relaxed_ordering": 2,
}
# Each with the error that it must end in.
KNOWN_FAILURES = {
    # Importing is unsupported. Before it could learn that, the test duplicates the kernel's descriptor for the device.
    "test_shared_pd.SharedPDTestCase.test_imported_rc_ex_rdma_write": "Bad file descriptor",
}
# One that does not exist, so that the dma-buf tests do the same on every machine.
NO_GPU = ("--gpu", 1000)

pytestmark = pytest.mark.xdist_group("pyverbs")  # one worker runs them all, so that rdma-core's suite runs once


@pytest.fixture(scope="module")
def lab():
    with Lab(LAB) as lab:
        yield lab
        lab.down()


def unpack_suite(folder):
    """Debian ships it as documentation, and so compresses the larger files."""
    if not (SUITE / "run_tests.py").exists():
        pytest.fail(f"{SUITE} is missing. Even where dpkg leaves out documentation, this installs it:\n"
                    f"apt-get install --reinstall -o 'DPkg::Options::=--path-include={SUITE.parent}/*' python3-pyverbs",
                    pytrace=False)
    folder.mkdir()
    for source in SUITE.glob("*.py"):
        (folder / source.name).write_bytes(source.read_bytes())
    for source in SUITE.glob("*.py.gz"):
        (folder / source.stem).write_bytes(gzip.decompress(source.read_bytes()))
    return folder


@pytest.fixture(scope="module")
def outcomes(lab):
    suite, report = unpack_suite(lab.folder / "tests"), lab.folder / "report.json"
    runner = lab.start("h0", sys.executable, "-X", "faulthandler", RUNNER, suite, report,
                       "--dev", "weft0", *NO_GPU)
    try:
        runner.output(timeout=120)
    finally:
        print(runner.stdout, runner.stderr)  # ends with the name of a test that hangs
    # The rdma_cm tests take a child that a signal has killed for one that has passed.
    assert "Fatal Python error" not in runner.stderr
    return json.loads(report.read_text())


def test_rdma_cores_tests_fail_only_where_known(outcomes):
    surprises = [f"{name}\n{trace}" for name, trace in outcomes["failed"].items()
                 if name not in KNOWN_FAILURES or KNOWN_FAILURES[name] not in trace]
    if surprises:
        pytest.fail("\n".join(surprises), pytrace=False)


@pytest.mark.parametrize("module", PASSES)
def test_rdma_cores_tests_pass_rather_than_skip(outcomes, module):
    passes = Counter(name.partition(".")[0] for name in outcomes["passed"])
    skips = [f"{name}: {reason}" for name, reason in outcomes["skipped"].items() if name.startswith(f"{module}.")]
    assert passes[module] >= PASSES[module], "\n".join(["these were skipped:", *skips])


@pytest.mark.parametrize("endpoint, size", [("msg", 64), ("msg", 65536), ("rdm", 65536), ("dgram", 512)])
def test_libfabric_pingpongs_across_the_fabric(lab, endpoint, size):
    """-c checks the data."""
    command = ("fi_pingpong", "-p", "verbs", "-e", endpoint, "-c", "-I", 10, "-S", size)
    server = lab.serve("h0", *command, port=FI_PINGPONG_PORT)
    for printed in (lab.run("h1", *command, "h0"), server.output()):
        assert re.search(r"^\S+ +10 +=10 ", printed, re.MULTILINE), "ten should be sent, and as many acknowledged"
