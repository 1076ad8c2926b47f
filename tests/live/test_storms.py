"""Floods that are far more than the switch can carry. BGP stays up, and all is well once they end."""

import sys
import time
from socket import inet_aton
from types import SimpleNamespace

import pytest
from evpn_fabrics import frr_spine, peers, router, uplink, wait_for_sessions
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Dot1Q, Ether
from testbed import wait_until
from testbed.routers import INJECTOR
from topologies import ALICE, BOB, two_hosts, wait_for_link
from traffic import LOSSLESS_TOS, repeating
from wire import Wire

HOLD_SECONDS = 3
GATEWAY_MAC = "02:00:00:00:00:fe"
GATEWAY = f'vlans.10={{gateway: 192.168.0.254/16, gateway_mac: "{GATEWAY_MAC}"}}'
BROADCAST = Ether(src="02:00:00:00:00:77", dst="ff:ff:ff:ff:ff:ff")
ARP_REQUEST = BROADCAST / ARP(hwsrc=BROADCAST.src, psrc="192.168.0.77", pdst="192.168.0.78")
LOSSLESS = BROADCAST / IP(src="192.168.0.77", dst="192.168.0.255", tos=LOSSLESS_TOS) / UDP() / bytes(1000)
IN_BGPS_QUEUE = BROADCAST / Dot1Q(vlan=0, prio=7, type=0x88b5) / bytes(1000)


def leaf_among_vteps(bed, vteps, *options, cables=0):
    """FRR is its spine, a second peer announces the VTEPs, and each cable joins two of its own ports."""
    box, spine = bed.box(), router(bed, "10.9.0.1")
    alice, bob = two_hosts(bed, box)
    uplink(bed, box, spine, 1, ["spine"])
    spine.ip("route add blackhole 10.200.0.0/16")
    for number in range(cables):
        bed.cable(box, f"near{number}", box, f"far{number}")
    ports = ["alice", "bob", *(f"{end}{number}" for number in range(cables) for end in ("near", "far"))]
    frr = frr_spine(bed, spine, ["10.0.1.1"], "passive")
    for port in ports[2:]:
        box.ip(f"link set dev {port} down")
    switch = bed.switch(box, f"""
        loopback: 10.255.0.1
        ports: {{up0: {{attach: "af_packet:up0", address: 10.0.1.1/31}},
                {", ".join(f'{port}: {{attach: "af_packet:{port}", vlan: 10}}' for port in ports)}}}
        vlans: {{10: {{vni: 100}}}}
        routes: {{10.0.0.0/8: 10.0.1.0}}
        bgp:
          asn: 65001
          timers: {{hold: {HOLD_SECONDS}s, keepalive: 500ms, retry: 1s}}
          peers: {{10.0.1.0: {{asn: external}}, 10.9.0.1: {{asn: 65009, multihop: true, passive: true}}}}
        """, *options)
    spine.ip("route add 10.255.0.1 via 10.0.1.1")
    bed.start(spine, sys.executable, INJECTOR, "--peer", "10.255.0.1", "--source", "10.9.0.1", "--local-as", 65009,
              "--next-hop", "10.200.0.1", "--vteps", vteps, "--count", 0)
    wait_for_sessions(switch)
    wait_until(lambda: len(switch.show("evpn")["vteps"]) == vteps, "the VTEPs")
    return SimpleNamespace(bed=bed, box=box, alice=alice, bob=bob, spine=spine, frr=frr, switch=switch,
                           looped=ports[2:])


def assert_bgp_outlasts_its_hold_time(net):
    time.sleep(1.5 * HOLD_SECONDS)
    assert [(peer["state"], peer["drops"], peer["last_error"]) for peer in peers(net.switch)] == [
        ("established", 0, None)] * 2
    seen_by_frr = net.frr.show("bgp neighbors")["10.0.1.1"]
    assert (seen_by_frr["bgpTimerHoldTimeMsecs"], seen_by_frr["connectionsDropped"]) == (1000 * HOLD_SECONDS, 0)


def to_gateway(destination):
    return Ether(src=BROADCAST.src, dst=GATEWAY_MAC) / IP(src="192.168.0.77", dst=destination) / UDP()


def assert_reaches_every_vtep(net, frame, sign=None):
    """Of the frame itself, unless another is known by `sign`."""
    wire = Wire(net.bed, net.spine, "leaf1")
    with net.alice.frame_sender() as sender:
        sender.send(bytes(frame))
    wait_until(lambda: len({copy[IP].dst for copy in wire.holding(sign or bytes(frame))}) == 500, "every copy")


def assert_recovers(net):
    wait_until(net.switch.holds_nothing, "every mbuf to be back")
    net.alice.wait_to_reach(BOB)
    net.bob.wait_to_reach(ALICE)
    assert [peer["drops"] for peer in peers(net.switch)] == [0, 0]


@pytest.mark.parametrize("cables, workers", [(2, 2), pytest.param(1, 1, marks=pytest.mark.large)])
def test_a_bridging_loop_leaves_bgp_up(bed, cables, workers):
    """Frames circle in one cable for ever, and multiply in two."""
    net = leaf_among_vteps(bed, 1, "--workers", workers, cables=cables)
    for port in net.looped:
        net.box.ip(f"link set dev {port} up")
    for port in net.looped:
        wait_for_link(net.switch, port, "up")
    with repeating(net.alice, [ARP_REQUEST, LOSSLESS, IN_BGPS_QUEUE], 1):
        assert_bgp_outlasts_its_hold_time(net)
    counters = net.switch.show("counters")
    assert counters["totals"]["received"] > 5000 and counters["mac_moves"] > 0

    for number in range(cables):
        net.box.ip(f"link delete dev near{number}")
    assert_recovers(net)


def flood_at_10m(bed, frames, gap, *options):
    net = leaf_among_vteps(bed, 500, "--set", "ports.up0.speed=10M", *options)
    with repeating(net.alice, frames, gap):
        assert_bgp_outlasts_its_hold_time(net)
    drops = net.switch.show("counters")["drops"]
    net.switch.command("config", "apply", "--unset", "ports.up0.speed")  # or the queue would take a minute to drain
    assert_recovers(net)
    return net, drops


def test_a_lossless_flood_to_500_vteps_runs_short_of_mbufs_and_leaves_bgp_up(bed):
    net, drops = flood_at_10m(bed, [LOSSLESS] * 50, 0.01)
    assert drops["no_packet_memory"] > 0
    assert_reaches_every_vtep(net, LOSSLESS)


@pytest.mark.large
@pytest.mark.parametrize("frame", [ARP_REQUEST, IN_BGPS_QUEUE], ids=["arp", "priority_7"])
def test_a_lossy_flood_to_500_vteps_leaves_bgp_up(bed, frame):
    _, drops = flood_at_10m(bed, [frame] * 20, 0.01)
    assert drops.get("queue_full", 0) + drops.get("buffer_full", 0) > 10_000


@pytest.mark.large
def test_a_scan_that_makes_the_gateway_ask_500_vteps_leaves_bgp_up(bed):
    scan = [to_gateway(f"192.168.{1 + number // 250}.{1 + number % 250}") for number in range(1000)]
    _, drops = flood_at_10m(bed, scan, 0.2, "--set", GATEWAY)
    assert drops.get("queue_full", 0) + drops.get("buffer_full", 0) > 10_000


def test_an_arp_request_reaches_all_of_500_vteps(bed):
    """Both a host's and the gateway's come by way of the control side, whose own frames have less room than that."""
    net = leaf_among_vteps(bed, 500)
    assert_reaches_every_vtep(net, ARP_REQUEST)
    net.switch.command("config", "apply", "--set", GATEWAY)
    assert_reaches_every_vtep(net, to_gateway("192.168.9.9"), inet_aton("192.168.9.9"))
