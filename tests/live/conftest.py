"""Every test gets new network namespaces, inside PID and mount namespaces that end with the run."""

import contextlib
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from testbed import WEFT, Lab, Testbed, TestbedError, isolate, wait_until
from testbed.lab import as_user
from testbed.quota import run_under_quota

pytest.register_assert_rewrite("ai_jobs", "api", "labs", "traffic", "wire")
ISOLATION_FAILURE = pytest.StashKey[str]()
NOBODY = 65534
ISOLATED = Path(__file__).parents[2] / "tools" / "isolated.py"


def pytest_configure(config):
    try:
        isolate()
    except TestbedError as error:
        config.stash[ISOLATION_FAILURE] = str(error)


def pytest_xdist_setupnodes(config, specs):
    """Each worker of `pytest -n` gets namespaces of its own, since tests count the processes and mounts around them.

    A worker has threads by the time that it reads this file, so it has to be isolated before Python starts it.
    """
    if ISOLATION_FAILURE not in config.stash:
        for spec in specs:
            spec.python = shlex.join([sys.executable, str(ISOLATED), sys.executable])


def require_testbed(config):
    if failure := config.stash.get(ISOLATION_FAILURE, None):
        pytest.fail(failure, pytrace=False)
    if not WEFT.is_file():
        pytest.fail(f"{WEFT} is missing; run ./dev build, or set WEFT", pytrace=False)


@pytest.fixture
def bed(request):
    """After the test, every switch must account for its frames and stop cleanly, which is when sanitisers report."""
    require_testbed(request.config)
    with Testbed() as testbed:
        yield testbed
        try:
            for switch in testbed.switches:
                print(f"counters of {switch.process}:\n{switch.table('counters')}{switch.table('drops')}")
                wait_until(switch.counters_add_up, "the counters to add up", timeout=5)
                assert switch.process.stop() == 0
        finally:
            for process in testbed.processes:  # pytest shows this when the test fails
                print(f"stderr of {process}:\n{process.stderr}")


@pytest.fixture
def up(request):
    """Starts labs. After the test, each that still runs must stop cleanly."""
    require_testbed(request.config)
    labs = []
    with contextlib.ExitStack() as stack:
        def start(config, *options, program=WEFT, user=None):
            labs.append(stack.enter_context(Lab(config, *options, program=program, user=user)))
            return labs[-1]

        yield start
        try:
            for lab in labs:
                if lab.process.running:
                    print(lab.table("hosts"), lab.table("drops"), sep="")
                    lab.down()
                assert lab.process.wait() in (0, -signal.SIGKILL)
        finally:
            for process in (process for lab in labs for process in lab.processes):
                print(f"stderr of {process}:\n{process.stderr}")


@pytest.fixture(scope="session")
def ordinary_user():
    """The id of a user with no privilege, or None where the tests cannot become one. They then run as one already."""
    trial = subprocess.run([*as_user(NOBODY), "unshare", "-rn", "sh", "-c", ": <> /dev/net/tun"], capture_output=True)
    if trial.returncode == 0:
        return NOBODY
    if Path("/proc/self/uid_map").read_text().split()[1] == "0":
        pytest.skip(f"cannot be another user, with user namespaces and /dev/net/tun: {trial.stderr.decode().strip()}")
    return None


@pytest.fixture
def up_as_user(up, ordinary_user):
    return lambda config: up(config, user=ordinary_user)


@pytest.fixture
def ignoring_sigio():
    """For a test that holds a lease on a file."""
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    yield
    signal.signal(signal.SIGIO, before)


@pytest.fixture(params=[1, pytest.param(2, marks=pytest.mark.multiworker)], ids=["one_worker", "two_workers"])
def workers(request):
    """Options for `weft run`."""
    return "--workers", request.param


@pytest.fixture(params=["stop", *(pytest.param(name, marks=pytest.mark.large) for name in ("minute", "quota"))])
def stall(request):
    """Keeps a process from the CPU for at least so many seconds. Only a busy one feels the quota."""
    def keep_from_cpu(process, seconds):
        if request.param == "quota":
            return print("The quota was imposed by", run_under_quota(process, 10))
        process.suspend()
        time.sleep(60 if request.param == "minute" else seconds)
        process.send(signal.SIGCONT)

    keep_from_cpu.options = ["--spin"] if request.param == "quota" else []
    return keep_from_cpu
