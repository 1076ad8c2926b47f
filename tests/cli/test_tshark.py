"""Scapy builds what goes in, and tshark judges every kind of frame that comes out."""

import subprocess
from pathlib import Path

from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6EchoRequest, ICMPv6ND_NS, ICMPv6NDOptSrcLLAddr, IPv6
from scapy.layers.l2 import ARP, Ether

from captures import START, tshark, write_pcap

SWITCH = """
loopback: [10.255.0.1, "2001:db8:ff::1"]
ports:
  west: {address: [10.0.1.1/24, "2001:db8:1::1/64"], mac: "02:00:00:00:00:f1"}
  up: {address: [10.0.2.1/24, "2001:db8:2::1/64"], mac: "02:00:00:00:00:f2", mtu: 1500}
  host: {vlan: 10, speed: 10G, mac: "02:00:00:00:00:f3"}
  trunk: {trunk: [10], speed: 1G}
vlans:
  10: {vni: 10010, flood: [10.255.0.2, "2001:db8:ff::2"], macs: {"02:00:00:00:00:04": trunk}}
routes: {10.255.0.2: [10.0.2.2], "2001:db8:ff::2": ["2001:db8:2::2"]}
neighbors: {10.0.2.2: "02:00:00:00:00:02", "2001:db8:2::2": "02:00:00:00:00:02"}
qos: {priorities: {3: {xoff: 5KB, ecn: {min: 0, max: 0}}}}
"""
WEST = "02:00:00:00:00:01"
HOST = "02:00:00:00:00:03"
WARNING = 0x00600000  # the least severity of tshark's that means a fault

# The fields by which each kind of frame is known. For a tunnel or an ICMP error, the outer header's come first.
EXPECTED = [
    {"arp.opcode": "1", "arp.src.proto_ipv4": "10.0.2.1", "arp.dst.proto_ipv4": "10.0.2.9"},
    {"arp.opcode": "2", "arp.src.hw_mac": "02:00:00:00:00:f1", "arp.dst.proto_ipv4": "10.0.1.2"},
    {"icmpv6.type": "135", "icmpv6.nd.ns.target_address": "2001:db8:2::9", "ipv6.dst": "ff02::1:ff00:9"},
    {"icmpv6.type": "136", "icmpv6.nd.na.flag": "0xe0000000", "icmpv6.opt.linkaddr": "02:00:00:00:00:f1"},
    {"icmp.type": "0", "icmp.seq": "7", "ip.src": "10.255.0.1"},
    {"icmp.type": "11", "icmp.code": "0", "ip.src": "10.0.1.1,10.0.1.2"},
    {"icmp.type": "3", "icmp.code": "0"},
    {"icmp.type": "3", "icmp.code": "1"},
    {"icmp.type": "3", "icmp.code": "4", "icmp.mtu": "1500"},
    {"icmp.type": "3", "icmp.code": "4", "icmp.mtu": "1450"},
    {"icmpv6.type": "129", "ipv6.src": "2001:db8:ff::1"},
    {"icmpv6.type": "3", "icmpv6.code": "0", "ipv6.src": "2001:db8:1::1,2001:db8:1::2"},
    {"icmpv6.type": "1", "icmpv6.code": "0"},
    {"icmpv6.type": "1", "icmpv6.code": "3"},
    {"icmpv6.type": "2", "icmpv6.mtu": "1500"},
    {"icmpv6.type": "2", "icmpv6.mtu": "1430"},
    {"ip.dst": "10.0.2.2", "ip.ttl": "63", "ip.checksum.status": "1", "udp.checksum.status": "1"},
    {"ipv6.dst": "2001:db8:2::2", "ipv6.hlim": "63", "udp.checksum.status": "1"},
    {"vxlan.vni": "10010", "ip.dst": "10.255.0.2,192.168.0.2", "ip.dsfield.dscp": "26,26", "ip.dsfield.ecn": "2,2",
     "ip.checksum.status": "1,1", "tcp.checksum.status": "1"},
    {"vxlan.vni": "10010", "ipv6.dst": "2001:db8:ff::2", "ipv6.tclass.dscp": "26", "udp.checksum.status": "1",
     "tcp.checksum.status": "1"},
    {"vlan.id": "10", "vlan.priority": "3", "ip.dsfield.ecn": "3", "ip.checksum.status": "1"},
    {"vlan.id": "10", "vlan.priority": "3", "ipv6.tclass.ecn": "3"},
    {"macc.opcode": "0x0101", "macc.cbfc.enbv": "0x0008", "macc.cbfc.pause_time.c3": "65535"},
    {"macc.opcode": "0x0101", "macc.cbfc.enbv": "0x0008", "macc.cbfc.pause_time.c3": "0"},
]


def udp(size):
    return UDP(sport=40000, dport=40001) / bytes(size)


def for_the_router():
    link = Ether(src=WEST, dst="02:00:00:00:00:f1")
    yield Ether(src=WEST, dst="ff:ff:ff:ff:ff:ff") / ARP(hwsrc=WEST, psrc="10.0.1.2", pdst="10.0.1.1")
    yield (Ether(src=WEST, dst="33:33:ff:00:00:01") / IPv6(src="2001:db8:1::2", dst="ff02::1:ff00:1")
           / ICMPv6ND_NS(tgt="2001:db8:1::1") / ICMPv6NDOptSrcLLAddr(lladdr=WEST))
    yield link / IP(src="10.0.1.2", dst="10.255.0.1") / ICMP(seq=7) / b"odd"
    yield link / IPv6(src="2001:db8:1::2", dst="2001:db8:ff::1") / ICMPv6EchoRequest(data=b"odd")
    # Forwarded, expired, without a route, without a neighbour, and too big.
    for subnet, host, hops, size in (2, 2, 64, 9), (2, 2, 1, 9), (7, 2, 64, 9), (2, 9, 64, 9), (2, 2, 64, 2000):
        yield link / IP(src="10.0.1.2", dst=f"10.0.{subnet}.{host}", ttl=hops, flags="DF") / udp(size)
        yield link / IPv6(src="2001:db8:1::2", dst=f"2001:db8:{subnet}::{host}", hlim=hops) / udp(size)


def for_the_bridge():
    packets = (IP(src="192.168.0.1", dst="192.168.0.2", tos=0x6A, flags="DF"),
               IPv6(src="2001:db8:10::1", dst="2001:db8:10::2", tc=0x6A))
    unknown = Ether(src=HOST, dst="02:00:00:00:00:09")
    yield unknown / packets[0] / TCP(sport=40000, dport=40001) / bytes(501)
    for packet in packets:
        yield unknown / packet / udp(1460)
    for packet in packets * 10:
        yield Ether(src=HOST, dst="02:00:00:00:00:04") / packet / udp(1000)


def faults(frames):
    return [frame for frame in frames if "_ws.malformed" in frame
            or any(int(severity) >= WARNING for severity in frame.get("_ws.expert.severity", "0").split(","))]


def dissect(file):
    fields = {field for kind in EXPECTED for field in kind}
    return tshark(file, "_ws.malformed", "_ws.expert.severity", "_ws.expert.message", *sorted(fields))


def test_tshark_reads_every_kind_of_frame_and_finds_no_fault(weft):
    Path("switch.yaml").write_text(SWITCH)
    write_pcap("west.pcap", [(START, frame) for frame in for_the_router()])
    write_pcap("host.pcap", [(START, frame) for frame in for_the_bridge()])
    weft("replay", "switch.yaml", "--in", "west=west.pcap", "host=host.pcap", "--out", "out")
    subprocess.run(["mergecap", "-a", "-w", "all.pcapng", *sorted(Path("out").iterdir())], check=True)

    frames = dissect("all.pcapng")
    assert faults(frames) == []
    assert [kind for kind in EXPECTED if not any(kind.items() <= frame.items() for frame in frames)] == []


def test_tshark_would_notice_a_fault(tmp_path):
    link, ip = Ether(src=WEST, dst=HOST), IP(src="10.0.0.1", dst="10.0.0.2")
    bad = [link / IP(src="10.0.0.1", dst="10.0.0.2", chksum=1) / udp(30), link / ip / UDP(dport=40001, chksum=1),
           link / ip / ICMP(chksum=1), link / ip / UDP(sport=50000, dport=4789) / b"cut"]
    write_pcap(tmp_path / "bad.pcap", [(START, frame) for frame in bad])
    assert len(faults(dissect(tmp_path / "bad.pcap"))) == len(bad)
