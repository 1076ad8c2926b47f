"""weft trace on a switch's file, against what weft replay really does with the same frame."""

import json
import random
from pathlib import Path

import pytest
from captures import START, read_pcap, write_pcap
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1Q, Ether
from scapy.layers.vxlan import VXLAN

ROUTER, LOCAL, REMOTE, STRANGER = (f"02:00:00:00:00:{last}" for last in ("01", "0a", "0b", "0c"))
SWITCH = f"""
loopback: 10.255.0.1
ports:
  access: {{vlan: 10}}
  trunk: {{trunk: [10, 20], mtu: 1000}}
  up0: {{address: 10.0.0.0/31, mac: "{ROUTER}"}}
  up1: {{address: 10.0.1.0/31, mtu: 1200}}
vlans:
  10: {{vni: 100, gateway: 192.168.0.1/24, gateway_mac: "{ROUTER}", macs: {{"{LOCAL}": trunk, "{REMOTE}": 10.255.0.2}}}}
routes: {{10.255.0.2/32: [10.0.0.1, 10.0.1.1], 172.16.0.0/16: [10.0.0.1, 10.0.1.1]}}
neighbors: {{10.0.0.1: "02:00:00:00:01:00", 10.0.1.1: "02:00:00:00:01:01", 192.168.0.10: "{LOCAL}"}}
"""


@pytest.fixture
def trace(weft):
    Path("switch.yaml").write_text(SWITCH)
    return lambda *arguments, **options: weft("trace", "--file", "switch.yaml", *arguments, **options)


def random_arrival(draw):
    frame = Ether(src="02:00:00:00:00:99", dst=draw.choice([ROUTER, ROUTER, LOCAL, REMOTE, STRANGER]))
    port = draw.choice(["access", "access", "trunk", "up0"])
    if port == "trunk":
        frame /= Dot1Q(vlan=draw.choice([10, 10, 30]))
    frame /= IP(src="192.168.0.9", dst=draw.choice(["172.16.0.1", "172.16.0.2", "192.168.0.10", "8.8.8.8"]),
                ttl=draw.choice([1, 64, 64, 64]), tos=draw.randrange(64) << 2)
    frame /= UDP(sport=draw.randrange(1024, 65536), dport=9) / bytes(draw.choice([30, 30, 1100, 1400]))
    if port == "up0" and draw.random() < 0.7:
        frame = (Ether(src="02:00:00:00:01:00", dst=ROUTER) / IP(src="10.255.0.2", dst="10.255.0.1")
                 / UDP(dport=4789) / VXLAN(flags=8, vni=draw.choice([100, 100, 7])) / frame)
    return port, bytes(frame)


def test_a_trace_tells_what_the_switch_does(weft, trace):
    draw, outcomes = random.Random(1), set()
    for _ in range(40):
        port, frame = random_arrival(draw)
        write_pcap("in.pcap", [(START, frame)])
        [hop] = json.loads(trace(port, "--pcap", "in.pcap", "--json").stdout)
        counters = json.loads(weft("replay", "switch.yaml", "--in", f"{port}=in.pcap", "--out", "out", "--json").stdout)
        if hop["outcome"] == "sent":
            sent = [data.hex() for _, data in read_pcap(f"out/{hop['out']}.pcap")]
            is_cut = any("2 fragments" in decision["text"] for decision in hop["decisions"])
            assert (sent[0], len(sent)) == (hop["frame"], 2 if is_cut else 1)
        elif hop["outcome"] == "dropped":
            assert counters["drops"].get(hop["reason"]) == 1, hop
        else:
            assert hop["outcome"] == "flooded" and counters["totals"]["sent"] + counters["totals"]["dropped"] > 0
        outcomes.add(hop["reason"] or hop["outcome"])
    assert len(outcomes) >= 7


def test_the_edge_transport_has_its_own_mtu_and_priority(trace):
    def hop(size):
        done = trace("access", "--set", "overlay={transport: uet, peers: [10.255.0.2]}", "--size", size,
                     "--src", "192.168.0.9", "--dst", "192.168.0.20", "--dst-mac", REMOTE, "--json")
        return json.loads(done.stdout)[0]

    assert hop(1200 - 78)["decisions"][-1] == {
        "stage": "sprayed", "text": "each packet takes one of: priority 1 of up0, priority 1 of up1"}
    assert hop(1200 - 77)["reason"] == "mtu_exceeded"


def test_a_tag_has_a_priority(trace):
    assert "its PCP gives priority 3" in trace("trunk", "--set", "qos.trust=pcp", "--vlan", 10, "--pcp", 3,
                                               "--size", 99, "--src", "192.168.0.9", "--dst", "172.16.0.1").stdout


def test_addresses_and_a_dscp_are_enough(trace):
    text = trace("access", "--src", "192.168.0.9", "--dst", "172.16.0.1").stdout
    for words in ["DSCP 26 gives priority 3, which is lossless", "matches 172.16.0.0/16, a static route",
                  "one of 2 by the flow's hash", "marking begins at", "1038 bytes leave by up"]:
        assert words in text
    [hop] = json.loads(trace("trunk", "--vlan", 10, "--size", 500, "--src", "192.168.0.9", "--dst", "192.168.0.20",
                             "--dst-mac", REMOTE, "--dscp", 0, "--json").stdout)
    outer = Ether(bytes.fromhex(hop["frame"]))
    assert (outer[VXLAN].vni, outer[VXLAN][IP].dst, outer[VXLAN][IP].len) == (100, "192.168.0.20", 500)


@pytest.mark.parametrize("arguments, words", [
    (["acces", "--hex", "00"], "did you mean 'access'"),
    (["access", "--hex", "0g"], "hex digits"),
    (["access", "--hex", "00", "--dscp", "1"], "a whole frame says all"),
    (["access", "--src", "10.0.0.1"], "destination is missing"),
    (["access", "--src", "10.0.0.1", "--dst", "::1"], "families"),
    (["access", "--src", "10.0.0.1", "--dst", "192.168.0.77"], "--dst-mac"),
    (["up0", "--src", "10.0.0.1", "--dst", "10.0.1.1", "--dscp", "64"], "0 to 63"),
])
def test_a_bad_question_is_refused(trace, arguments, words):
    assert words in trace(*arguments, status=2).stderr


@pytest.mark.parametrize("protocol, layer", [("tcp", "TCP"), ("icmp", "ICMP")])
@pytest.mark.parametrize("source, destination", [("10.1.0.1", "10.1.0.2"), ("fd00::1", "fd00::2")])
def test_a_frame_of_another_protocol_is_as_scapy_would_make_it(trace, protocol, layer, source, destination):
    done = trace("access", "--src", source, "--dst", destination, "--dst-mac", LOCAL, "--protocol", protocol,
                 "--size", 200, "--dst-port", 80, "--json")
    frame = Ether(bytes.fromhex(json.loads(done.stdout)[0]["frame"]))
    ip = frame[Dot1Q].payload
    assert isinstance(ip, IPv6 if ":" in source else IP) and len(ip) == 200 and layer in type(ip.payload).__name__
    assert (ip.payload.dport, ip.payload.flags) == (80, "S") if protocol == "tcp" else ip.payload.type in (8, 128)
    given = bytes(frame)
    delattr(ip.payload, "cksum" if hasattr(ip.payload, "cksum") else "chksum")
    assert bytes(frame) == given
