"""weft runs in a QEMU guest, and drives its PCI devices through UIO, or vfio and an IOMMU. A host is on each tap."""

import json
import re

import echo
import pytest
from testbed import wait_until
from testbed.virtio import SwitchGuest, vfio_image, weft_image

PORTS = ("alice", "bob")


@pytest.fixture(scope="module")
def image():
    return weft_image()


@pytest.fixture(scope="module")
def image_with_vfio():
    return vfio_image()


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


@pytest.mark.parametrize("model, speed", [("e1000e", "1G"), ("vmxnet3", None)])
def test_it_bridges_under_vfio_with_ordinary_pages_and_with_hugepages(bed, box, image_with_vfio, model, speed):
    guest = SwitchGuest(bed, box, image_with_vfio, PORTS, model, iommu=True)
    guest.wait_until_ready()
    alice, bob = host_on(bed, box, "alice", "192.168.0.1/24"), host_on(bed, box, "bob", "192.168.0.2/24")

    for hugepages, pages in ((0, "no hugepages"), (256, ", hugepages")):
        guest.run(f"echo {hugepages} >/proc/sys/vm/nr_hugepages")
        guest.start_weft({"ports": ports(guest, alice={"vlan": 10}, bob={"vlan": 10})})
        assert_carries_traffic(bed, guest, alice, bob, "192.168.0.2")
        # These go round the transmit rings more than once.
        assert " 1500 received" in alice.run("ping -q -f -l 16 -c 1500 192.168.0.2")
        for port in guest.show("ports"):
            assert (port["speed"], port["pause_by"], port["sends_pauses"]) == (speed, "weft", True)
        log = guest.run("cat /log")
        assert pages in log and "warning" not in log
        assert guest.stop_weft() == 0
    # While its driver probes it, vmxnet3 reads from a table that it has not yet been given.
    assert set(re.findall(r"fault addr (\w+)", guest.run("dmesg"))) <= {"0x0"}


def test_a_pool_grows_into_ordinary_pages_when_the_hugepages_run_out(bed, box, image_with_vfio):
    guest = SwitchGuest(bed, box, image_with_vfio, PORTS, "e1000e", iommu=True)
    guest.wait_until_ready()
    alice = host_on(bed, box, "alice", "192.168.0.1/24")
    guest.run("echo 128 >/proc/sys/vm/nr_hugepages")
    guest.start_weft({"qos": {"buffer": "1MB"}, "ports": ports(guest, alice={"vlan": 10}, bob={"vlan": 10})})
    assert ", hugepages" in guest.run("cat /log")
    pool = guest.show("counters")["packet_pool"]["size"]

    guest.run("echo 0 >/proc/sys/vm/nr_hugepages")  # this takes only the free ones
    guest.run("weft config apply --set qos.buffer=3MB --set vlans.10.gateway=192.168.0.9/24")
    assert guest.show("counters")["packet_pool"]["size"] > pool
    # The switch's own frames come from the new pools.
    alice.wait_to_reach("192.168.0.9")
    assert guest.stop_weft() == 0


def test_an_af_packet_port_on_a_nic_takes_the_speed_of_its_link(bed, box):
    image = weft_image((), ["e1000e"], setup="")
    guest = SwitchGuest(bed, box, image, PORTS, "e1000e")
    guest.wait_until_ready()
    alice, bob = host_on(bed, box, "alice", "192.168.0.1/24"), host_on(bed, box, "bob", "192.168.0.2/24")
    guest.run("ip link set eth0 mtu 9000; ip link set eth1 mtu 9000")
    guest.start_weft({"ports": {name: {"attach": f"af_packet:{name},shared", "vlan": 10} for name in ("eth0", "eth1")}})
    assert [port["speed"] for port in guest.show("ports")] == [None, None]

    guest.run("ip link set eth0 up; ip link set eth1 up")
    wait_until(lambda: [port["speed"] for port in guest.show("ports")] == ["1G", "1G"], "the ports to take the speed")
    assert_carries_traffic(bed, guest, alice, bob, "192.168.0.2")
    assert guest.stop_weft() == 0


def test_two_switches_that_start_together_do_not_count_on_the_same_hugepages(guest):
    config = json.dumps({"ports": {"a": {"attach": "vhost:/tmp/NAME.sock", "vlan": 10}}, "name": "NAME"})
    guest.run(f"echo '{config}' >/both.yaml; for name in one two; do sed s/NAME/$name/g /both.yaml >/$name.yaml; done")
    guest.run("echo 128 >/proc/sys/vm/nr_hugepages; : >/log")
    switches = [guest.start(f"weft run /{name}.yaml >>/log 2>&1") for name in ("one", "two")]
    wait_until(lambda: guest.run("cat /log").count("ready") + sum(not job.running for job in switches) == 2,
               "both switches to start", 120)
    log = guest.run("cat /log")
    assert (log.count("ready"), log.count(", hugepages"), log.count("no hugepages")) == (2, 1, 1), log
