"""Work that ports share with their devices. DPDK's tap driver offers a NIC's checksums, and does them in software."""

from types import SimpleNamespace

import pytest
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.layers.vxlan import VXLAN
from testbed import wait_until
from topologies import ALICE, ALICE6, BOB, BOB6
from traffic import assert_both_ways, assert_tcp, kernel_counter
from wire import Wire

WEFT_MAC = "02:00:00:00:00:f1"


@pytest.fixture
def net(bed):
    """alice -- weft == VXLAN over IPv6 == Linux, which is bob. Linux insists on the UDP checksum."""
    box = bed.box()
    alice = bed.host(box, "alice", f"{ALICE}/24", mtu=1400)
    switch = bed.switch(box, f"""
        loopback: "fd01::1"
        ports:
          alice: {{attach: "af_packet:alice", vlan: 10}}
          uplink: {{attach: "dpdk:net_tap0,iface=up0", address: "fd01::1/64", mac: "{WEFT_MAC}", mtu: 1500,
                    rx_queues: 2}}
        vlans:
          10: {{vni: 100, flood: ["fd01::2"]}}
        """, "--workers", 2)
    box.sysctl("net.ipv6.conf.up0.disable_ipv6", 0)
    box.sysctl("net.ipv4.conf.alice.arp_ignore", 1)
    box.ip("address add fd01::2/64 dev up0 nodad",
           "link add name vx0 mtu 1400 up type vxlan id 100 dstport 4789 local fd01::2 remote fd01::1",
           f"address add {BOB}/24 dev vx0")
    alice.wait_to_reach(BOB)
    return SimpleNamespace(alice=alice, bob=box, switch=switch)


@pytest.mark.multiworker
def test_linux_accepts_the_checksums_that_the_device_fills_in(bed, net):
    assert net.switch.port("uplink")["offloads"] == ["rss", "rx_checksum", "tx_checksum"]
    assert net.switch.port("uplink")["pause_by"] == net.switch.port("alice")["pause_by"] == "weft"
    wire = Wire(bed, net.bob, "up0")
    assert_both_ways(net.alice, ALICE, net.bob, BOB, 1400)
    wire.assert_well_formed("vxlan && tcp.len > 1000 && udp.checksum.status == 1")
    assert kernel_counter(net.bob, "Udp6InCsumErrors") == 0


def test_a_checksum_that_the_device_finds_bad_is_a_named_drop(bed, net):
    link = Ether(src="02:00:00:00:00:f2", dst=WEFT_MAC)
    Wire(bed, net.bob, "up0").send(link / IPv6(src="fd01::2", dst="fd01::1") / UDP(dport=4789, chksum=1)
                                   / VXLAN(flags=8, vni=100) / link / bytes(100))
    wait_until(lambda: net.switch.drops("vxlan_bad_checksum") == 1, "the drop")


@pytest.mark.parametrize("address", [BOB, BOB6], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("attach, coalesces", [("af_packet:bob", False), ("af_packet:bob,gro", True),
                                               ("tap:eth0,GRO", True)])
def test_linux_takes_coalesced_segments_only_when_asked(bed, attach, coalesces, address):
    box = bed.box()
    alice = bed.host(box, "alice", f"{ALICE}/24", f"{ALICE6}/64")
    is_tap = attach.startswith("tap")
    bob = bed.bare_host() if is_tap else bed.host(box, "bob")
    switch = bed.switch(box, f"""
        ports:
          alice: {{attach: "af_packet:alice", vlan: 10}}
          bob: {{attach: "{attach}", vlan: 10, mtu: 1500}}
        """)
    if is_tap:
        box.ip(f"link set dev eth0 netns {bob.path}")
        bob.ip("link set dev eth0 up")
    bob.add_addresses(f"{BOB}/24", f"{BOB6}/64")
    alice.wait_to_reach(address)
    wire = Wire(bed, bob)
    assert_tcp(alice, bob, address)
    assert bool(wire.tshark("frame.len > 1514")) == coalesces
    assert switch.port("bob")["tx_frames"] > 1_000_000 / 1500
