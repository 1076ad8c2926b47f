import socket
from types import SimpleNamespace

import pytest
from testbed import wait_until
from traffic import assert_both_ways, assert_ping
from wire import Wire

IPV4 = SimpleNamespace(near="10.0.1.1", alice="10.0.1.2", far="10.0.2.1", bob="10.0.2.2", length=24,
                       beyond="10.9.0.1", beyond_prefix="10.9.0.0/16", too_big="mtu = 1400", icmp="icmp")
IPV6 = SimpleNamespace(near="fd01::1", alice="fd01::2", far="fd02::1", bob="fd02::2", length=64,
                       beyond="fd09::1", beyond_prefix="fd09::/32", too_big="mtu=1400", icmp="icmpv6")
pytestmark = pytest.mark.parametrize("ip", [IPV4, IPV6], ids=["ipv4", "ipv6"])


def routed(bed, ip, *options, config=None, extra="", far_mtu=1500):
    """alice -- (near) weft (far) -- bob"""
    box = bed.box()
    alice = bed.host(box, "alice", f"{ip.alice}/{ip.length}")
    bob = bed.host(box, "bob", f"{ip.bob}/{ip.length}", mtu=far_mtu)
    alice.ip(f"route add default via {ip.near}")
    bob.ip(f"route add default via {ip.far}")
    switch = bed.switch(box, config or f"""
        ports:
          alice: {{attach: "af_packet:alice", address: "{ip.near}/{ip.length}"}}
          bob: {{attach: "af_packet:bob", address: "{ip.far}/{ip.length}"}}
        {extra}
        """, *options)
    return alice, bob, switch


def test_the_first_ping_waits_for_the_neighbour_and_tcp_follows(bed, ip, workers):
    alice, bob, switch = routed(bed, ip, *workers)
    assert "ttl=63" in alice.ping(ip.bob)
    neighbors = {entry["address"]: entry for entry in switch.show("neighbors")}
    assert neighbors[ip.bob]["mac"] == bob.link()["address"]
    assert neighbors[ip.bob]["interface"] == "bob"
    assert_both_ways(alice, ip.alice, bob, ip.bob)


def test_the_switch_answers_echo_and_reports_errors(bed, ip):
    alice, _, switch = routed(bed, ip, far_mtu=1400)
    wire = Wire(bed, alice)
    assert_ping(alice, ip.near, mtu=1500)
    assert_ping(alice, ip.far)

    expired = alice.ping(ip.bob, "-t 1")
    assert f"From {ip.near}" in expired and "exceeded" in expired

    assert_ping(alice, ip.bob, mtu=1400)
    assert ip.too_big in alice.ping(ip.bob, "-M do -s 1400")

    assert not alice.round_trips(ip.beyond, wait=0.2)
    wait_until(lambda: switch.drops("no_route"), "the drop to be counted")
    assert (switch.drops("ttl_expired"), switch.drops("mtu_exceeded")) == (1, 1)
    wire.assert_well_formed(ip.icmp)


def test_linux_puts_together_what_was_too_big_for_its_link(bed, ip):
    """The switch makes IPv4's fragments, and tells an IPv6 host to."""
    alice, _, switch = routed(bed, ip, far_mtu=1400)
    alice.wait_to_reach(ip.bob, "-M dont -s 4000")
    assert (switch.drops("mtu_exceeded") == 0) == (ip is IPV4)


@pytest.mark.parametrize("kind", [socket.SOCK_DGRAM, socket.SOCK_STREAM], ids=["udp", "tcp"])
def test_linux_hears_that_the_switch_has_no_such_port(bed, ip, kind):
    alice, _, _ = routed(bed, ip)
    with alice.open_socket(socket.AF_INET if ip is IPV4 else socket.AF_INET6, kind) as probe:
        with pytest.raises(ConnectionRefusedError):
            probe.connect((ip.far, 33434))
            probe.send(b"probe")
            probe.recv(1)


def test_a_static_route_leads_beyond_the_next_hop(bed, ip):
    alice, bob, switch = routed(bed, ip, extra=f'routes: {{"{ip.beyond_prefix}": ["{ip.bob}"]}}')
    bob.add_addresses(ip.beyond, device="lo")
    assert_ping(alice, ip.beyond)
    routes = {route["prefix"]: route for route in switch.show("routes")}
    assert ip.bob in str(routes[ip.beyond_prefix]["next_hops"])


def test_gateways_route_between_vlans(bed, ip):
    alice, bob, _ = routed(bed, ip, config=f"""
        ports:
          alice: {{attach: "af_packet:alice", vlan: 10}}
          bob: {{attach: "af_packet:bob", vlan: 20}}
        vlans:
          10: {{gateway: "{ip.near}/{ip.length}"}}
          20: {{gateway: "{ip.far}/{ip.length}"}}
        """)
    assert "ttl=63" in alice.ping(ip.bob)
    assert_ping(alice, ip.near)
    assert_both_ways(alice, ip.alice, bob, ip.bob)
