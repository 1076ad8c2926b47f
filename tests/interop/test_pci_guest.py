"""weft runs in a QEMU guest, and drives its virtio-net PCI devices through UIO. A host is on each tap."""

import echo
import pytest
from testbed.virtio import SwitchGuest, weft_image

PORTS = ("alice", "bob")


@pytest.fixture(scope="module")
def image():
    return weft_image()


@pytest.fixture
def box(bed):
    return bed.box()


@pytest.fixture
def guest(bed, box, image):
    booted = SwitchGuest(bed, box, image, PORTS)
    booted.wait_until_ready()
    return booted


def host_on(bed, box, tap, address):
    host = bed.bare_host()
    box.ip(f"link set dev {tap} netns {host.path}")
    host.ip(f"link set dev {tap} name eth0 mtu 9000 up")
    host.add_addresses(address)
    return host


def ports(guest, **settings):
    return {port: {"attach": f"pci:{guest.pci[port]}", **settings[port]} for port in PORTS}


def assert_carries_traffic(bed, guest, alice, bob, bobs_address):
    alice.wait_to_reach(bobs_address)
    assert alice.round_trips(bobs_address, "-M do -s 8972")
    bed.start(bob, *echo.SERVER.split())
    with echo.connect(alice, bobs_address) as connection:
        echo.assert_echoes(connection)
    for port in guest.show("counters")["ports"].values():
        assert port["rx_bytes"] > 1_000_000 and port["tx_bytes"] > 1_000_000


def test_it_bridges_and_takes_the_devices_again_after_a_restart(bed, box, guest):
    alice, bob = host_on(bed, box, "alice", "192.168.0.1/24"), host_on(bed, box, "bob", "192.168.0.2/24")
    for _ in range(2):
        guest.start_weft({"ports": ports(guest, alice={"vlan": 10}, bob={"vlan": 10})})
        assert_carries_traffic(bed, guest, alice, bob, "192.168.0.2")
        assert guest.stop_weft() == 0


def test_it_routes_from_the_devices_own_addresses(bed, box, guest):
    alice, bob = host_on(bed, box, "alice", "10.0.1.2/24"), host_on(bed, box, "bob", "10.0.2.2/24")
    alice.ip("route add default via 10.0.1.1")
    bob.ip("route add default via 10.0.2.1")
    guest.start_weft({"ports": ports(guest, alice={"address": "10.0.1.1/24"}, bob={"address": "10.0.2.1/24"})})

    assert_carries_traffic(bed, guest, alice, bob, "10.0.2.2")
    assert "02:00:00:00:01:01" in bob.run("ip neighbor show 10.0.2.1")
    assert guest.stop_weft() == 0
