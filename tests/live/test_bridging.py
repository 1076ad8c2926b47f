import random
import socket

import pytest
from scapy.layers.l2 import Dot1Q, Ether
from testbed import wait_until
from topologies import ALICE, ALICE6, BOB, BOB6, bridged
from traffic import PORT, assert_both_ways, udp_receiver, udp_sender
from wire import Wire

UDP_SEGMENT = 103
EXPERIMENTAL = 0x88b5
EVERYONE = "ff:ff:ff:ff:ff:ff"


@pytest.mark.parametrize("mtu", [1500, 9500])
def test_ping_and_tcp_cross_a_vlan(bed, workers, mtu):
    net = bridged(bed, *workers, mtu=mtu)
    assert "tcp-segmentation-offload: on" in net.alice.run("ethtool --show-offload eth0")
    assert_both_ways(net.alice, ALICE, net.bob, BOB, mtu)
    assert_both_ways(net.alice, ALICE6, net.bob, BOB6, mtu)
    assert len({port["worker"] for port in net.switch.show("ports")}) == workers[1]


@pytest.mark.parametrize("address", [BOB, BOB6])
def test_udp_arrives_intact_with_and_without_segmentation_offload(bed, address):
    net = bridged(bed)
    data = random.Random(1).randbytes(10_500)
    with udp_receiver(net.bob, address) as receiver, udp_sender(net.alice, address) as sender:
        for size in (0, 1, 17, 1001, 1452, 4000):  # the last goes in fragments
            sender.sendto(data[:size], (address, PORT))
            assert receiver.recv(65536) == data[:size]

        sender.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, 1000)
        sender.sendto(data, (address, PORT))
        assert [receiver.recv(65536) for _ in range(11)] == [data[at:at + 1000] for at in range(0, len(data), 1000)]


def frame(payload, source, destination=EVERYONE, vlan=None):
    header = Ether(src=source, dst=destination)
    if vlan is not None:
        header /= Dot1Q(vlan=vlan)
    header.lastlayer().type = EXPERIMENTAL
    return header / payload.ljust(64, b".")


def test_a_trunk_tags_all_but_its_native_vlan(bed):
    box = bed.box()
    red, blue, native, trunk = (Wire(bed, bed.host(box, name)) for name in ("red", "blue", "native", "trunk"))
    switch = bed.switch(box, """
        ports:
          red: {attach: "af_packet:red", vlan: 10}
          blue: {attach: "af_packet:blue", vlan: 20}
          native: {attach: "af_packet:native", vlan: 30}
          trunk: {attach: "af_packet:trunk", trunk: [10, 20], vlan: 30}
        """)
    far = "02:00:00:00:00:0f"
    trunk.send(frame(b"for nobody", far, vlan=40))
    access_ports = ((red, 10, b"red"), (blue, 20, b"blue"), (native, None, b"native"))
    for number, (wire, tag, name) in enumerate(access_ports):
        near = f"02:00:00:00:00:0{number}"
        trunk.send(frame(b"for " + name, far, vlan=tag))
        assert bytes(wire.wait_for(b"for " + name)) == bytes(frame(b"for " + name, far))
        wire.send(frame(b"from " + name, near, far))
        assert bytes(trunk.wait_for(b"from " + name)) == bytes(frame(b"from " + name, near, far, vlan=tag))

    assert [len(wire.holding(b"for ")) for wire in (red, blue, native)] == [1, 1, 1]
    assert sum(switch.show("counters")["drops"].values()) >= 1


def test_a_learned_address_is_not_flooded(bed):
    box = bed.box()
    alice, bob, carol = (Wire(bed, bed.host(box, name)) for name in ("alice", "bob", "carol"))
    switch = bed.switch(box, """
        ports:
          alice: {attach: "af_packet:alice", vlan: 10}
          bob: {attach: "af_packet:bob", vlan: 10}
          carol: {attach: "af_packet:carol", vlan: 10}
        """)
    alice_mac, bob_mac = "02:00:00:00:00:0a", "02:00:00:00:00:0b"
    bob.send(frame(b"flooded", bob_mac, alice_mac))
    alice.wait_for(b"flooded")
    carol.wait_for(b"flooded")
    switch.process.wait_for(lambda: bob_mac in switch.table("macs"), "bob to be learned")

    alice.send(frame(b"direct", alice_mac, bob_mac))
    alice.send(frame(b"last", alice_mac))
    assert bob.wait_for(b"direct").src == alice_mac
    carol.wait_for(b"last")
    assert carol.holding(b"direct") == []


def test_a_linux_bridge_with_two_links_to_the_switch_blocks_one(bed):
    box, neighbor = bed.box(), bed.box()
    neighbor.ip("link add br0 type bridge stp_state 1 hello_time 100 mcast_snooping 0")
    for name in "ab":
        bed.cable(box, name, neighbor, f"to-{name}")
        neighbor.ip(f"link set dev to-{name} master br0")
    bed.switch(box, 'ports: {a: {attach: "af_packet:a", vlan: 10}, b: {attach: "af_packet:b", vlan: 10}}')
    neighbor.ip("link set br0 up")
    wait_until(lambda: neighbor.run("bridge link").count("state blocking") == 1, "Linux to see the loop")
