"""BGP's sessions on the kernel's TCP."""

import contextlib
import signal
import socket
import sys
import time

import pytest
from evpn_fabrics import SPINE_AS, frr_spine, peers, router, uplink, wait_for_sessions, weft_leaf
from scapy.layers.l2 import ARP, Ether
from testbed import iperf, wait_until
from testbed.routers import INJECTOR, Frr
from traffic import assert_ping, kernel_counter


def leaf_under_router(bed, *ports):
    box, spine = bed.box(), router(bed)
    hosts = [bed.host(box, port, f"192.168.0.{1 + index}/24") for index, port in enumerate(ports)]
    uplink(bed, box, spine, 1, ["spine"])
    return box, spine, hosts


def inject(bed, where, peer, next_hop, count, asn=65009):
    return bed.start(where, sys.executable, INJECTOR, "--peer", peer, "--local-as", asn, "--next-hop", next_hop,
                     "--count", count)


def kernel_has_md5():
    with socket.socket() as probe:
        try:
            probe.setsockopt(socket.IPPROTO_TCP, 14, b"")
        except OSError as error:
            return error.errno != 92  # ENOPROTOOPT
    return True


@pytest.mark.parametrize("passive", ["false", "true"])
def test_a_password_must_match(bed, passive):
    if not kernel_has_md5():
        pytest.skip("this kernel has no TCP MD5")
    box, spine, _ = leaf_under_router(bed, "host")
    frr = frr_spine(bed, spine, ["10.0.1.1"], "password wrong")
    switch = weft_leaf(bed, box, 1, peer=f"asn: external, password: secret, passive: {passive}")
    refusal = "TcpExtTCPSynRetrans" if passive == "true" else "TcpExtTCPMD5Failure"
    wait_until(lambda: kernel_counter(spine, refusal), "one end to refuse the other's signature")
    assert peers(switch)[0]["state"] != "established" and "secret" not in switch.table("config")
    frr.command("configure", f"router bgp {SPINE_AS}", "neighbor 10.0.1.1 password secret",
                "neighbor 10.0.1.1 timers connect 1")
    wait_for_sessions(switch)


def test_a_wrong_as_is_named(bed):
    box, spine, _ = leaf_under_router(bed, "host")
    frr_spine(bed, spine, ["10.0.1.1"])
    switch = weft_leaf(bed, box, 1, peer="asn: 65000")
    wait_until(lambda: f"its AS is {SPINE_AS}, not 65000" in switch.table("bgp"), "the cause")
    assert "bad peer AS" in switch.process.stderr


def test_a_session_that_cannot_begin_says_why(bed):
    box = bed.box()
    hosts = {port: bed.host(box, port) for port in ("quiet", "deaf", "cut")}
    hosts["cut"].ip("link set eth0 down")
    switch = bed.switch(box, """
        ports:
          quiet: {attach: "af_packet:quiet"}
          deaf: {attach: "af_packet:deaf", address: 10.0.0.1/31}
          cut: {attach: "af_packet:cut"}
        bgp: {asn: 1, peers: {quiet: {asn: 2}, 10.0.0.0: {asn: 2}, cut: {asn: 2}}}
        """)
    for cause in ("no router advertisement has been heard on quiet", "not answered ARP on deaf", "cut is down"):
        wait_until(lambda: cause in switch.table("bgp"), cause)


def test_frrs_graceful_shutdown_is_seen(bed):
    box, spine, _ = leaf_under_router(bed, "host")
    frr = frr_spine(bed, spine, ["10.0.1.1"])
    switch = weft_leaf(bed, box, 1)
    other = bed.host(box, "other", "10.0.9.0/31")
    switch.command("config", "apply", '--set=ports.other={attach: "af_packet:other", address: 10.0.9.1/31}',
                   "--set=bgp.peers[10.0.9.0]={asn: external}")
    Frr(bed, other, """
        router bgp 65009
         bgp router-id 10.255.9.9
         no bgp network import-check
         neighbor 10.0.9.1 remote-as external
         address-family ipv4 unicast
          network 10.9.0.0/24
        """)
    frr.command("configure", f"router bgp {SPINE_AS}", "no bgp network import-check", "address-family ipv4 unicast",
                "network 10.9.0.0/24")

    def ways():
        return [hop["interface"] for route in switch.show("routes") if route["prefix"] == "10.9.0.0/24"
                for hop in route["next_hops"]]

    wait_until(lambda: len(ways()) == 2, "both routes")
    frr.command("configure", f"router bgp {SPINE_AS}", "bgp graceful-shutdown")
    wait_until(lambda: ways() == ["other"] and "graceful shutdown" in switch.table("bgp"), "the spine to be left")


def test_ipv6_and_multihop_between_loopbacks(bed):
    box, middle, far = bed.box(), router(bed), router(bed)
    bed.cable(box, "up0", middle, "near")
    bed.cable(middle, "far", far, "up0")
    middle.add_addresses("fd01::2/64", device="near")
    middle.add_addresses("fd02::2/64", device="far")
    middle.ip("route add fdff::1 via fd01::1", "route add fdff::2 via fd02::1", "route add fd99::/64 via fd02::1")
    far.add_addresses("fd02::1/64", device="up0")
    far.add_addresses("fdff::2/128", "fd99::1/64", device="lo")
    far.ip("route add fd00::/8 via fd02::2")
    frr = Frr(bed, far, """
        router bgp 65002
         bgp router-id 10.255.0.2
         neighbor fdff::1 remote-as 65001
         neighbor fdff::1 ebgp-multihop
         neighbor fdff::1 update-source fdff::2
         address-family ipv6 unicast
          network fd99::/64
          neighbor fdff::1 activate
        """)
    switch = bed.switch(box, """
        loopback: "fdff::1"
        ports: {up0: {attach: "af_packet:up0", address: "fd01::1/64"}}
        routes: {"fdff::/64": "fd01::2"}
        bgp: {asn: 65001, router_id: 10.255.0.1, networks: "fd77::/48", peers: {"fdff::2": {asn: 65002, multihop: 2}}}
        """)
    wait_until(lambda: "fd77::/48" in frr.show("bgp ipv6 unicast").get("routes", {}), "FRR to hear of weft's network")
    [route] = wait_until(lambda: [route for route in switch.show("routes") if route["kind"] == "bgp"], "FRR's")
    assert (route["prefix"], route["next_hops"]) == ("fd99::/64", [{"interface": "up0", "address": "fd01::2"}])

    received = frr.show("bgp neighbors")["fdff::1"]["messageStats"]["updatesRecv"]
    frr.command("clear bgp ipv6 unicast fdff::1 soft in")
    wait_until(lambda: frr.show("bgp neighbors")["fdff::1"]["messageStats"]["updatesRecv"] > received, "a refresh")


def test_a_peer_beside_the_machine_past_max_routes_is_told_and_forwarding_goes_on(bed):
    box, _, (alice, bob) = leaf_under_router(bed, "host", "other")
    manager = bed.host(box, "management", "172.16.0.2/24")
    box.add_addresses("172.16.0.1/24", device="management")
    switch = weft_leaf(bed, box, 1, "--set", "bgp.peers[172.16.0.2]={asn: 65009, passive: true, max_routes: 1000}",
                       ports=("host", "other"))
    injector = inject(bed, manager, "172.16.0.1", "10.0.1.0", 5000)
    assert injector.wait() == 1 and "NOTIFICATION 6/1 001946000003e8" in injector.stderr
    assert "max_routes is 1,000" in peers(switch)[1]["last_error"] and peers(switch)[1]["routes_received"] == 0
    assert_ping(alice, "192.168.0.2")


def test_a_peer_that_stops_reading_holds_up_only_itself(bed):
    box, sources = bed.box(), [router(bed) for _ in range(3)]
    for number, source in enumerate(sources):
        bed.cable(box, f"up{number}", source, "eth0")
        source.add_addresses(f"10.0.{number}.0/31")
    switch = bed.switch(box, "ports:\n" + "".join(
        f'  up{number}: {{attach: "af_packet:up{number}", address: 10.0.{number}.1/31}}\n' for number in range(3))
        + "bgp: {asn: 65001, timers: {hold: 0s}, peers: {"
        + ", ".join(f"10.0.{number}.0: {{asn: external, passive: true}}" for number in range(3)) + "}}")
    stopped, _ = (inject(bed, sources[number], f"10.0.{number}.1", f"10.0.{number}.0", 0, 65002 + number)
                  for number in (0, 1))
    wait_until(lambda: [peer["routes_received"] for peer in peers(switch)] == [1, 1, 0], "two sessions")
    stopped.suspend()
    inject(bed, sources[2], "10.0.2.1", "10.0.2.0", 300_000)
    wait_until(lambda: peers(switch)[1]["routes_sent"] == 300_002, "the peer that reads to have them all", timeout=120)
    assert peers(switch)[0]["routes_sent"] < 300_000
    stopped.send(signal.SIGCONT)
    wait_until(lambda: peers(switch)[0]["routes_sent"] == 300_002, "the other to catch up", timeout=120)


def test_neither_an_incast_nor_an_arp_flood_drops_the_session(bed):
    box, spine, hosts = leaf_under_router(bed, "host", "other")
    spine.ip("route add 192.168.0.0/24 via 10.0.1.1")
    frr_spine(bed, spine, ["10.0.1.1"])
    switch = weft_leaf(bed, box, 1, "--set", "ports.up0.speed=5M", "--set", "vlans.10.gateway=192.168.0.254/24",
                       "--set", "bgp.timers.hold=3s", ports=("host", "other"))
    wait_for_sessions(switch)
    for port, host in enumerate(hosts, 5201):
        host.ip("route add default via 192.168.0.254")
        iperf.listen(bed, spine, port)
        bed.start(host, "iperf3", "--client", "10.0.1.0", "--port", port, "--udp", "--bitrate", "50M", "--time", 8)
    wait_until(lambda: switch.show("counters")["drops"].keys() & {"queue_full", "buffer_full"}, "an overflow")
    drops = peers(switch)[0]["drops"]  # of connections that collided at the start

    request = bytes(Ether(src="02:00:00:00:00:99", dst="ff:ff:ff:ff:ff:ff")
                    / ARP(hwsrc="02:00:00:00:00:99", psrc="192.168.0.99", pdst="192.168.0.254"))
    with hosts[0].open_socket(socket.AF_PACKET, socket.SOCK_RAW) as flood:
        with hosts[0].entered():
            flood.bind(("eth0", 0))
        until = time.monotonic() + 4  # longer than the hold time
        while time.monotonic() < until:
            with contextlib.suppress(OSError):
                flood.send(request)
    assert switch.drops("control_rate_limit") > 0
    assert (peers(switch)[0]["state"], peers(switch)[0]["drops"]) == ("established", drops)
