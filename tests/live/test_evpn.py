"""EVPN against FRR, as a kernel VTEP and as a spine, and against GoBGP as a reflector."""

import re
import signal
from pathlib import Path

import pytest
from evpn_fabrics import (SPINE_AS, frr_leaf, frr_spine, kernel_leaf, kernel_vtep_of, peers, place_of, router, uplink,
                          wait_for_sessions, weft_and_frr_under_frr, weft_leaf)
from testbed import wait_until
from testbed.routers import Frr, GoBgp, add_kernel_vni
from topologies import ALICE, BOB
from traffic import assert_both_ways, assert_ping, assert_tcp
from wire import Wire

NUMBERING = pytest.mark.parametrize("numbered", [True, False], ids=["numbered", "unnumbered"])


@NUMBERING
def test_hosts_talk_across_frr_and_a_lost_spine_comes_back(bed, numbered, workers):
    net = weft_and_frr_under_frr(bed, *workers, numbered=numbered)
    alice, bob = net.alice.link()["address"], net.bob.link()["address"]
    wire = Wire(bed, net.spine, "leaf1")
    net.alice.ping(BOB, wait=0.1)
    wait_until(lambda: place_of(net.switch, alice), "a MAC address to be learned with no session")

    spine = net.start_spine()
    wait_until(lambda: kernel_vtep_of(net.leaf, alice) == "10.255.0.1", "FRR to install it")
    # When both ends connect at once, each may close the other's choice, which counts as a drop (RFC 4271 §6.8).
    drops = peers(net.switch)[0]["drops"]
    net.alice.wait_to_reach(BOB)
    assert_both_ways(net.alice, ALICE, net.bob, BOB)
    assert place_of(net.switch, bob) == "10.255.0.2"
    assert "established" in net.switch.table("bgp") and bob in net.switch.table("evpn", "--match", bob.upper())
    wire.assert_well_formed("bgp.evpn.nlri.rt == 2 && bgp.evpn.nlri.ip.addr == 192.168.0.1")
    assert wire.tshark("bgp && _ws.expert.severity >= warning && !tcp.analysis.flags") == []

    spine.bgpd.stop(signal.SIGKILL)
    wait_until(lambda: place_of(net.switch, bob) is None, "the spine's routes to go")
    assert [route for route in net.switch.show("routes") if route["kind"] == "bgp"] == []
    assert peers(net.switch)[0]["drops"] == drops + 1
    spine.zebra.stop()
    net.start_spine()
    wait_until(lambda: place_of(net.switch, bob) == "10.255.0.2", "them to return")
    net.alice.wait_to_reach(BOB)


@NUMBERING
def test_weft_is_the_spine_of_two_frr_leaves(bed, numbered):
    box, hosts = bed.box(), []
    for number, address in ((1, ALICE), (2, BOB)):
        leaf, host = kernel_leaf(bed, number, f"{address}/24")
        uplink(bed, leaf, box, number, ["leaf"] if numbered else [])
        frr_leaf(bed, leaf, number, f"10.0.{number}.0" if numbered else "up0")
        hosts.append(host)
    addresses = [f", address: 10.0.{number}.0/31" if numbered else "" for number in (1, 2)]
    names = ["10.0.1.1", "10.0.2.1"] if numbered else ["leaf1", "leaf2"]
    switch = bed.switch(box, f"""
        loopback: 10.255.0.100
        ports:
          leaf1: {{attach: "af_packet:leaf1"{addresses[0]}}}
          leaf2: {{attach: "af_packet:leaf2"{addresses[1]}}}
        bgp: {{asn: {SPINE_AS}, peers: {{{names[0]}: {{asn: 65001}}, {names[1]}: {{asn: external}}}}}}
        """)
    hosts[0].wait_to_reach(BOB)
    assert_both_ways(hosts[0], ALICE, hosts[1], BOB)
    assert {route["vtep"] for route in switch.show("evpn")["routes"]} == {"10.255.0.1", "10.255.0.2"}


def test_gobgp_reflects_between_weft_and_frr(bed):
    box, middle = bed.box(), router(bed)
    alice = bed.host(box, "host", f"{ALICE}/24")
    leaf, bob = kernel_leaf(bed, 2, f"{BOB}/24")
    uplink(bed, box, middle, 1, ["spine"])
    uplink(bed, leaf, middle, 2, ["leaf", "spine"])
    middle.add_addresses("10.255.0.100/32", device="lo")
    middle.ip("route add 10.255.0.1 via 10.0.1.1", "route add 10.255.0.2 via 10.0.2.1")
    leaf.ip("route add 10.255.0.0/24 via 10.0.2.0")
    reflector = GoBgp(bed, middle, 'global.config = { as = 65000, router-id = "10.255.0.100" }\n' + "".join(f"""
        [[neighbors]]
        config = {{ neighbor-address = "10.255.0.{number}", peer-as = 65000 }}
        transport.config = {{ passive-mode = true }}
        route-reflector.config = {{ route-reflector-client = true, route-reflector-cluster-id = "10.255.0.100" }}
        afi-safis = [{{ config = {{ afi-safi-name = "l2vpn-evpn" }} }}]
        """ for number in (1, 2)))
    Frr(bed, leaf, """
        router bgp 65000
         bgp router-id 10.255.0.2
         neighbor 10.255.0.100 remote-as internal
         neighbor 10.255.0.100 update-source 10.255.0.2
         neighbor 10.255.0.100 timers connect 1
         address-family l2vpn evpn
          neighbor 10.255.0.100 activate
          advertise-all-vni
        """)
    switch = bed.switch(box, """
        loopback: 10.255.0.1
        ports:
          host: {attach: "af_packet:host", vlan: 10}
          up0: {attach: "af_packet:up0", address: 10.0.1.1/31}
        vlans: {10: {vni: 100}}
        routes: {10.255.0.0/24: 10.0.1.0}
        bgp: {asn: 65000, peers: {10.255.0.100: {asn: internal, families: evpn}}}
        """)
    alice.wait_to_reach(BOB)
    assert_both_ways(alice, ALICE, bob, BOB)

    for number, label, target, vtep in ((1, 100, "1:100", "10.255.0.9"), (2, 100, "1:7", "10.255.0.9"),
                                        (3, 7, "1:7", "10.255.0.9"), (4, 100, "1:100", "10.9.9.9")):
        reflector.command(f"global rib -a evpn add macadv 02:00:00:00:03:0{number} 0.0.0.0 etag 0 label {label} "
                          f"rd 10.0.0.3:2 rt {target} encap vxlan nexthop {vtep}")

    def reasons():
        return [route["reason"] for route in switch.show("evpn")["routes"] if route["rd"] == "10.0.0.3:2"]

    wait_until(lambda: len(reasons()) == 4, "GoBGP's own routes")
    assert reasons() == [None, "no matching route target", "unknown VNI", "unreachable next hop"]


def test_a_host_that_moves_back_and_forth_under_traffic_is_followed(bed):
    net = weft_and_frr_under_frr(bed, ports=("host", "spare"))
    mac, address = "02:00:00:00:00:77", "192.168.0.77"
    far = bed.host(net.leaf, "spare")
    net.leaf.ip("link set dev spare master br100")
    near = net.hosts[1]
    for place in (near, far):
        place.ip("address flush dev eth0", f"link set dev eth0 address {mac}")
        place.sysctl("net.ipv6.conf.eth0.disable_ipv6", 1)
    net.start_spine()
    net.alice.wait_to_reach(BOB)
    pings = [bed.start(host, "ping", "-i", "0.02", address) for host in (net.alice, net.bob)]

    def replies():
        return [len(re.findall("bytes from", ping.stdout)) for ping in pings]

    def speaks_and_is_followed(place, where):
        place.ping("192.168.0.99", wait=0.1)
        return (place_of(net.switch, mac), kernel_vtep_of(net.leaf, mac)) == where

    for old, new in [(far, near), (near, far)] * 4:
        old.ip("address flush dev eth0")
        new.add_addresses(f"{address}/24")
        where = ("spare", "10.255.0.1") if new is near else ("10.255.0.2", None)
        wait_until(lambda: speaks_and_is_followed(new, where), "both leaves to follow")
        before = replies()
        wait_until(lambda: all(now > then + 2 for now, then in zip(replies(), before)), "both hosts to reach it")
    assert max(route.get("sequence", 0) for route in net.switch.show("evpn")["routes"]) >= 7
    assert [entry["mac"] for entry in net.switch.show("evpn")["duplicates"]] == [mac]


def test_the_documented_files_route_between_subnets_both_ways(bed):
    manual = Path(__file__).parents[2] / "docs/evpn.md"
    weft_file, zebra, bgpd = re.findall(r"```\w*\n(.*?)```", manual.read_text(), re.DOTALL)[:3]
    box, leaf, red = bed.box(), router(bed, "10.255.0.2"), router(bed)
    bed.cable(box, "eth2", leaf, "up0", mtu=1600)
    alice = bed.host(box, "eth1", "192.168.10.1/24", "fd10::1/64")
    alice.ip("route add default via 192.168.10.254", "route add default via fd10::fe")
    add_kernel_vni(leaf, "10.255.0.2", 50001, inside=red)
    bridge = add_kernel_vni(leaf, "10.255.0.2", 10020, inside=red)
    bob = bed.host(red, "host", "192.168.20.1/24", "fd20::1/64")
    red.ip(f"link set dev host master {bridge}")
    red.add_addresses("192.168.20.254/24", "fd20::fe/64", device=bridge)
    bob.ip("route add default via 192.168.20.254", "route add default via fd20::fe")
    Frr(bed, leaf, bgpd, zebra, vrfs={"red": red})
    switch = bed.switch(box, weft_file)

    # Neither host has spoken, so the first packets go by the type-5 routes.
    for near, far in (("192.168.10.1", "192.168.20.1"), ("fd10::1", "fd20::1")):
        alice.wait_to_reach(far)
        assert_both_ways(alice, near, bob, far)
        assert "ttl=62" in alice.ping(far) and "ttl=62" in bob.ping(near)
    assert_ping(bob, "192.168.10.254")

    def learned():
        return {route["prefix"] for route in switch.show("routes") if (route["vrf"], route["kind"]) == ("red", "evpn")}

    wait_until(lambda: learned() == {"192.168.20.0/24", "192.168.20.1/32", "fd20::/64", "fd20::1/128"}, "host routes")
    wait_until(lambda: "192.168.10.1 " in red.run("ip route") and "fd10::1 " in red.run("ip -6 route"), "FRR's")


def test_frr_bridges_to_wefts_gateway_without_flooding(bed):
    net = weft_and_frr_under_frr(bed, "--set", "vlans.10.gateway=192.168.0.254/24")
    net.start_spine()
    mac = net.switch.show("config")["vlans"]["10"]["gateway_mac"]
    wait_until(lambda: kernel_vtep_of(net.leaf, mac) == "10.255.0.1", "FRR to install the gateway")
    net.bob.wait_to_reach("192.168.0.254")


def test_weft_leaves_learn_that_each_speaks_the_edge_transport(bed):
    net = weft_and_frr_under_frr(bed, "--set", "overlay.transport=uet")
    box = bed.box()
    carol = bed.host(box, "host", "192.168.0.3/24")
    uplink(bed, box, net.spine, 3, ["spine"])
    weft_leaf(bed, box, 3, "--set", "overlay.transport=uet")
    frr_spine(bed, net.spine, [f"10.0.{number}.1" for number in (1, 2, 3)])
    for host, address, vtep in ((net.bob, BOB, "10.255.0.2"), (carol, "192.168.0.3", "10.255.0.3")):
        net.alice.wait_to_reach(address)
        # Until its route comes a host is reached by flooding, which is plain VXLAN.
        wait_until(lambda: place_of(net.switch, host.link()["address"]) == vtep, "the host's route")
        assert_tcp(net.alice, host, address)
    assert ({vtep["address"]: vtep["transport"] for vtep in net.switch.show("evpn")["vteps"]}
            == {"10.255.0.2": "vxlan", "10.255.0.3": "uet"})
    assert net.switch.show("counters")["overlay"]["frames_sent"] > 500


def test_stopping_tells_the_peer(bed):
    box, spine = bed.box(), router(bed)
    bed.host(box, "host")
    uplink(bed, box, spine, 1, ["spine"])
    frr, switch = frr_spine(bed, spine, ["10.0.1.1"]), weft_leaf(bed, box, 1)
    wait_for_sessions(switch)
    assert bed.stop(switch) == 0
    wait_until(lambda: frr.show("bgp neighbors")["10.0.1.1"].get("lastErrorCodeSubcode") == "0602", "FRR to hear")
