"""Runs tests/verbs, a verbs program of our own, on a lab's hosts. It keeps the sanitisers' leak check on."""

import signal

import pytest
from testbed import WEFT, Lab

PROGRAM = ("env", "ASAN_OPTIONS=detect_leaks=1", "PEER=h1", WEFT.parent / "tests" / "verbs-tests")
PEER_PORT = 7471
TWO_HOSTS = "topology: {shape: leaf-spine, leaves: 2, spines: 1, hosts_per_leaf: 1, speed: 2G}\n"

pytestmark = pytest.mark.multiworker


@pytest.fixture
def fabric():
    with Lab(TWO_HOSTS) as lab:
        yield lab
        lab.down()


def passes(lab, tests):
    printed = lab.run("h0", *PROGRAM, f"--gtest_filter={tests}", timeout=600)
    return "[       OK ]" in printed


def passes_against_the_peer(lab, tests):
    peer = lab.serve("h1", *PROGRAM, "--serve", port=PEER_PORT)
    return passes(lab, tests) and passes(lab, "Finish.*") and peer.output() == ""


@pytest.mark.parametrize("group", ["Operations", "States", "Process", "Memory", "Windows", "Loader", "Gids"])
def test_the_verbs_on_one_host(fabric, group):
    assert passes(fabric, f"{group}.*")


def test_ports_are_shared_and_addresses_resolved_as_in_linux(fabric):
    fabric.run("h0", "ip", "address", "add", "198.51.100.1/24", "dev", "eth0")
    assert passes(fabric, "Binding.*")


def test_addresses_added_after_the_device_opened_carry_data(up):
    # Switches route only the lab's own addresses, so the hosts share a tenant's VLAN.
    lab = up(TWO_HOSTS + "tenants: {red: {hosts: all}}")
    lab.serve("h1", *PROGRAM, "--serve", port=PEER_PORT)
    lab.run("h1", "ip", "address", "add", "192.0.2.2/24", "dev", "eth0")
    assert passes(lab, "NewAddress.*")


def test_what_comes_from_the_network_is_checked(fabric):
    assert passes_against_the_peer(fabric, "Remote.*")


def test_ten_thousand_reconnects(fabric):
    fabric.fault("leaf0-spine0", "duplicate=2%", "reorder={probability: 1%, delay: 1ms}")
    assert passes_against_the_peer(fabric, "Reconnects.*")
    assert fabric.host("h1")["unclaimed_frames"] > 0, "no packet was late, so the test showed nothing"


def test_a_killed_peer_is_noticed(fabric):
    peer = fabric.serve("h1", *PROGRAM, "--serve", port=PEER_PORT)
    assert passes(fabric, "KilledPeer.*")
    assert peer.wait() == -signal.SIGKILL
