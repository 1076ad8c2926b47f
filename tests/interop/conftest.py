"""Tests against QEMU guests. Two Soft-RoCE guests boot once for the whole run, and tests put switches on their taps."""

from types import SimpleNamespace

import pytest
from testbed import WEFT, Testbed, TestbedError, isolate
from testbed.guest_image import fetch_kernel
from testbed.soft_roce import SoftRoceGuest, soft_roce_image

FAILURE = pytest.StashKey[str]()


def pytest_configure(config):
    try:
        fetch_kernel()
        isolate()
    except TestbedError as error:
        config.stash[FAILURE] = str(error)


@pytest.fixture(scope="session", autouse=True)
def prerequisites(request):
    if failure := request.config.stash.get(FAILURE, None):
        pytest.fail(failure, pytrace=False)
    if not WEFT.is_file():
        pytest.fail(f"{WEFT} is missing; run ./dev build, or set WEFT", pytrace=False)


def print_output(*processes):
    """It is shown when the test fails."""
    for process in processes:
        print(f"output of {process}:\n{process.stdout}{process.stderr}")


@pytest.fixture
def bed():
    """After the test, every switch must stop cleanly, which is when sanitisers report."""
    with Testbed() as testbed:
        yield testbed
        try:
            for switch in testbed.switches:
                print(f"counters of {switch.process}:\n{switch.table('counters')}{switch.table('drops')}")
                assert switch.process.stop() == 0
        finally:
            print_output(*testbed.processes)


@pytest.fixture(scope="session")
def booted_guests():
    image = soft_roce_image()
    with Testbed() as testbed:
        box = testbed.box()
        alice = SoftRoceGuest(testbed, box, image, "alice", "192.168.0.1")
        bob = SoftRoceGuest(testbed, box, image, "bob", "192.168.0.2")
        alice.wait_until_ready()
        bob.wait_until_ready()
        yield SimpleNamespace(box=box, alice=alice, bob=bob)


@pytest.fixture
def guests(booted_guests, bed):
    """alice and bob, whose taps have those names in the box. They are reset before the bed's switches stop."""
    yield booted_guests
    print_output(booted_guests.alice.process, booted_guests.bob.process)
    booted_guests.alice.reset()
    booted_guests.bob.reset()
