"""weft against the Linux kernel's own VXLAN device, on veth with its default offloads."""

from types import SimpleNamespace

import pytest
from testbed import wait_until
from topologies import ALICE, ALICE6, BOB, BOB6
from traffic import assert_both_ways, assert_ping, assert_tcp
from wire import Wire

UNDERLAYS = {
    "ipv4": SimpleNamespace(weft="10.0.0.1", linux="10.0.0.2", length=24, loopback="10.255.0.1", overhead=50),
    "ipv6": SimpleNamespace(weft="fd01::1", linux="fd01::2", length=64, loopback="fdff::1", overhead=70),
}


def weft_facing_linux(bed, underlay, mtu, underlay_mtu, *options, linux_vni=100):
    """alice -- weft == VXLAN == a Linux bridge -- bob"""
    box = bed.box()
    alice = bed.host(box, "alice", f"{ALICE}/24", f"{ALICE6}/64", mtu=mtu)
    vtep = bed.host(box, "uplink", f"{underlay.linux}/{underlay.length}", mtu=underlay_mtu)
    bob = bed.host(vtep, "bob", f"{BOB}/24", f"{BOB6}/64", mtu=mtu)
    switch = bed.switch(box, f"""
        loopback: "{underlay.loopback}"
        ports:
          alice: {{attach: "af_packet:alice", vlan: 10}}
          uplink: {{attach: "af_packet:uplink", address: "{underlay.weft}/{underlay.length}"}}
        vlans:
          10: {{vni: 100, flood: ["{underlay.linux}"]}}
        """, *options)
    vtep.ip(f"route add {underlay.loopback} via {underlay.weft}",
            "link add name br0 up type bridge mcast_snooping 0",
            f"link add name vx0 mtu {mtu} master br0 up type vxlan id {linux_vni} dstport 4789 "
            f"local {underlay.linux} remote {underlay.loopback}",
            "link set dev bob master br0")
    vtep.wait_for_carrier("br0")
    return SimpleNamespace(alice=alice, bob=bob, vtep=vtep, switch=switch)


@pytest.mark.parametrize("size", ["standard", "jumbo"])
@pytest.mark.parametrize("family", UNDERLAYS)
def test_ping_and_tcp_cross_the_tunnel(bed, family, size):
    underlay = UNDERLAYS[family]
    mtu = 1500 if size == "standard" else 9500 - underlay.overhead
    net = weft_facing_linux(bed, underlay, mtu, mtu + underlay.overhead)
    encapsulated, decapsulated = Wire(bed, net.vtep), Wire(bed, net.alice)

    assert_both_ways(net.alice, ALICE, net.bob, BOB, mtu)
    assert_both_ways(net.alice, ALICE6, net.bob, BOB6, mtu)

    encapsulated.assert_well_formed("vxlan.vni == 100 && tcp.len > 1000")
    decapsulated.assert_well_formed("tcp.len > 1000")
    learned = {entry["mac"]: entry for entry in net.switch.show("macs")}
    assert learned[net.bob.link()["address"]]["vtep"] == underlay.linux


@pytest.mark.multiworker
def test_two_workers_share_the_tunnel(bed):
    net = weft_facing_linux(bed, UNDERLAYS["ipv4"], 1500, 1550, "--workers", 2)
    assert net.switch.port("alice")["worker"] != net.switch.port("uplink")["worker"]
    assert_both_ways(net.alice, ALICE, net.bob, BOB)


@pytest.mark.parametrize("address", [BOB, BOB6])
@pytest.mark.parametrize("family", UNDERLAYS)
def test_a_host_discovers_that_the_underlay_is_too_small(bed, family, address):
    underlay = UNDERLAYS[family]
    net = weft_facing_linux(bed, underlay, 1500, 1500)
    assert_tcp(net.alice, net.bob, address)
    assert f"mtu {1500 - underlay.overhead}" in net.alice.run(f"ip route get {address}")
    assert_ping(net.alice, address, 1500 - underlay.overhead)
    assert net.switch.drops("mtu_exceeded") > 0


def test_an_unknown_vni_is_dropped_by_name(bed):
    net = weft_facing_linux(bed, UNDERLAYS["ipv4"], 1500, 1550, linux_vni=999)
    assert not net.bob.round_trips(ALICE, wait=0.2)
    wait_until(lambda: net.switch.drops("vxlan_unknown_vni"), "the drop to be counted")


@pytest.mark.parametrize("left_net, right_net, length", [("10.0.1.", "10.0.2.", 24), ("fd01::", "fd02::", 64)])
def test_tunnelled_super_frames_cross_weft_as_a_plain_router(bed, left_net, right_net, length):
    box = bed.box()
    left = bed.host(box, "left", f"{left_net}2/{length}", mtu=1600)
    right = bed.host(box, "right", f"{right_net}2/{length}", mtu=1600)
    bed.switch(box, f"""
        ports:
          left: {{attach: "af_packet:left", address: "{left_net}1/{length}"}}
          right: {{attach: "af_packet:right", address: "{right_net}1/{length}"}}
        """)
    for vtep, near, far, inner, inner6 in ((left, left_net, right_net, ALICE, ALICE6),
                                           (right, right_net, left_net, BOB, BOB6)):
        vtep.ip(f"route add default via {near}1",
                f"link add name vx0 mtu 1500 up type vxlan id 100 dstport 4789 local {near}2 remote {far}2")
        vtep.add_addresses(f"{inner}/24", f"{inner6}/64", device="vx0")
    routed = Wire(bed, right)

    assert_both_ways(left, ALICE, right, BOB)
    assert_both_ways(left, ALICE6, right, BOB6)

    routed.assert_well_formed("vxlan && tcp.len > 1000")
