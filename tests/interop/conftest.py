"""Two Soft-RoCE guests boot once for the whole run. Every test puts new switches on their taps."""

from types import SimpleNamespace

import pytest
from testbed import WEFT, Testbed, TestbedError, isolate
from testbed.soft_roce import Guest, Image, build_image

IMAGE = pytest.StashKey[Image]()
FAILURE = pytest.StashKey[str]()


def pytest_configure(config):
    try:
        config.stash[IMAGE] = build_image()
        isolate()
    except TestbedError as error:
        config.stash[FAILURE] = str(error)


@pytest.fixture(scope="session")
def guests(request):
    """alice and bob, whose taps have those names in the box."""
    if failure := request.config.stash.get(FAILURE, None):
        pytest.fail(failure, pytrace=False)
    if not WEFT.is_file():
        pytest.fail(f"{WEFT} is missing; run ./dev build, or set WEFT", pytrace=False)
    with Testbed() as testbed:
        box = testbed.box()
        alice = Guest(testbed, box, request.config.stash[IMAGE], "alice", "192.168.0.1")
        bob = Guest(testbed, box, request.config.stash[IMAGE], "bob", "192.168.0.2")
        alice.wait_until_ready()
        bob.wait_until_ready()
        yield SimpleNamespace(box=box, alice=alice, bob=bob)


@pytest.fixture
def bed(guests):
    """After the test, every switch must stop cleanly, which is when sanitisers report."""
    with Testbed() as testbed:
        yield testbed
        try:
            for guest in (guests.alice, guests.bob):
                guest.reset()
            for switch in testbed.switches:
                print(f"counters of {switch.process}:\n{switch.table('counters')}{switch.table('drops')}")
                assert switch.process.stop() == 0
        finally:
            for process in (*testbed.processes, guests.alice.process, guests.bob.process):
                print(f"output of {process}:\n{process.stdout}{process.stderr}")  # shown when the test fails
