"""What weft decode says about frames built for the purpose, damaged frames and damaged files."""

import json
import random
import struct
import subprocess
from pathlib import Path

import pytest
from scapy.contrib.roce import BTH, CNPPadding
from scapy.layers.inet import IP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1AD, Dot1Q, Ether
from scapy.layers.vxlan import VXLAN
from scapy.utils import rdpcap

from captures import START, write_pcap
from conftest import ROOT, WEFT

FIXTURES = ROOT / "tests/fixtures"
ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
CONTROL = bytes.fromhex("0180c2000001 020000000001 8808")
PFC = CONTROL + struct.pack(">HH8H", 0x0101, 0b101000, 7, 0, 0, 65535, 0, 0, 0, 0) + bytes(26)
LLDP = bytes.fromhex("0180c200000e 020000000001 88cc fe06 0080c2 0b 88 08 fe0b 0080c2 0c 00 6312b7 65001a"
                     "fe19 0080c2 09 00 00010000 3232000000000000 0202000000000000 0000")
RETH = struct.pack(">QII", 0x7f0000001000, 0x1234, 8)


def roce(opcode=0x0a, body=RETH + b"12345678", link=ETHERNET, ip=None, udp=None, **bth):
    network = IP(src="192.0.2.1", dst="192.0.2.2", tos=26 << 2 | 3, **ip or {})
    datagram = UDP(**{"sport": 49152, "dport": 4791, "chksum": 0, **(udp or {})})
    return bytes(link / network / datagram / BTH(opcode=opcode, dqpn=0x19, psn=7, **bth) / body)


def tunnelled(inner, underlay=IP(src="10.0.0.1", dst="10.0.0.2"), flags=8):
    return bytes(ETHERNET / underlay / UDP(sport=50000, dport=4789) / VXLAN(flags=flags, vni=10010) / inner)


def changed(frame, offset, value):
    return frame[:offset] + bytes([value]) + frame[offset + 1:]


def frames_in(name):
    return [packet.original for packet in rdpcap(str(FIXTURES / name))]


def write_snapped(name, records):
    """`records` are pairs of the bytes kept and the length on the wire."""
    write_pcap(name, [])
    with open(name, "ab") as file:
        file.writelines(struct.pack("<IIII", 1, 0, len(kept), length) + kept for kept, length in records)


def objects(weft, file):
    return [json.loads(line) for line in weft("decode", "--json", file).stdout.splitlines()]


@pytest.fixture
def decode(weft):
    def run(*frames):
        write_pcap("in.pcap", [(START + 1500 * index, frame) for index, frame in enumerate(frames)])
        return objects(weft, "in.pcap")

    return run


def test_the_text_form_has_a_line_a_frame(weft, decode):
    decode(roce(ackreq=1), tunnelled(roce(0x11, b"\x60\0\0\x05")), PFC, changed(roce(), 75, 0), b"\0" * 5)
    assert [" ".join(line.split()) for line in weft("decode", "in.pcap").stdout.splitlines()] == [
        "1 0.000us 82B 192.0.2.1 > 192.0.2.2 dscp 26 CE RC write only qp 0x19 psn 7 ack_request"
        " address 0x7f0000001000 rkey 0x1234 length 8 payload 8",
        "2 1.500us 112B 10.0.0.1 > 10.0.0.2 dscp 0 VXLAN 10010 | 192.0.2.1 > 192.0.2.2 dscp 26 CE"
        " RC acknowledge qp 0x19 psn 7 nak_sequence_error msn 5",
        "3 3.000us 60B 02:00:00:00:00:01 > 01:80:c2:00:00:01 PFC pause 3 for 65535 quanta resume 5",
        "4 4.500us 82B 192.0.2.1 > 192.0.2.2 dscp 26 CE RC write only qp 0x19 psn 7"
        " address 0x7f0000001000 rkey 0x1234 length 8 payload 8 [bad_icrc]",
        "5 6.000us 5B [short_header]",
    ]


@pytest.mark.parametrize("underlay", [IP(src="10.0.0.1", dst="10.0.0.2"), IPv6(src="2001:db8::1", dst="2001:db8::2")])
def test_roce_in_a_tunnel_reads_as_it_does_outside(decode, underlay):
    plain, wrapped = decode(roce(), tunnelled(roce(), underlay))
    assert wrapped["vxlan"] == {"vni": 10010} and wrapped["outer"]["ip"]["src"] == underlay.src
    assert plain["roce"]["icrc_ok"] is True
    assert all(wrapped[layer] == plain[layer] for layer in ("eth", "ip", "udp", "roce"))


def test_tags_options_and_trailing_bytes_do_not_disturb_the_icrc(decode):
    tags = ETHERNET / Dot1AD(vlan=100, prio=1) / Dot1Q(vlan=10, prio=3)
    frames = decode(roce(link=tags), roce(ip={"options": [IPOption_NOP()] * 4}), roce() + b"FCS!")
    assert frames[0]["vlans"] == [{"id": 100, "pcp": 1}, {"id": 10, "pcp": 3}]
    assert [(frame["roce"]["icrc_ok"], frame["roce"]["payload_bytes"]) for frame in frames] == [(True, 8)] * 3


def test_pause_frames_and_dcbx(decode):
    pfc, link, lldp = decode(PFC, CONTROL + b"\0\x01\x01\0" + bytes(42), LLDP)
    assert pfc["pfc"] == {"enabled": [3, 5], "quanta": [7, 0, 0, 65535, 0, 0, 0, 0]}
    assert link["pause"] == {"quanta": 256} and "pfc" not in link
    assert lldp["lldp"] == {
        "pfc": {"willing": True, "capability": 8, "enabled": [3]},
        "applications": [{"priority": 3, "selector": 3, "protocol": 4791},
                         {"priority": 3, "selector": 5, "protocol": 26}],
        "ets": {"willing": False, "classes": [0, 0, 0, 1, 0, 0, 0, 0], "percent": [50, 50] + [0] * 6,
                "algorithms": [2, 2] + [0] * 6}}


def test_a_cnp_and_a_send_with_invalidate(decode):
    cnp, send = (frame["roce"] for frame in decode(roce(0x81, CNPPadding(), becn=1), roce(0x17, b"\0\0\x12\x34data")))
    assert (cnp["name"], cnp["becn"], cnp["payload_bytes"], cnp["icrc_ok"]) == ("CNP", True, 0, True)
    assert (send["name"], send["invalidate_rkey"]) == ("RC send only with invalidate", 0x1234)


def test_syndromes_are_named(decode):
    expected = {0x00: ("ack", None), 0x1f: ("ack", None), 0x20: ("rnr_nak", 655_360), 0x21: ("rnr_nak", 10),
                0x22: ("rnr_nak", 20), 0x23: ("rnr_nak", 30), 0x2d: ("rnr_nak", 960), 0x38: ("rnr_nak", 40_960),
                0x3f: ("rnr_nak", 491_520), 0x40: ("reserved", None), 0x60: ("nak_sequence_error", None),
                0x61: ("nak_invalid_request", None), 0x62: ("nak_remote_access_error", None),
                0x63: ("nak_remote_operation_error", None)}
    found = [frame["roce"]["aeth"] for frame in decode(*(roce(0x11, bytes([code, 0, 0, 1])) for code in expected))]
    assert {aeth["syndrome"]: (aeth["meaning"], aeth.get("wait_us")) for aeth in found} == expected


def test_a_connection_is_followed_from_request_to_disconnect(decode):
    frames = decode(*frames_in("roce/cm-rping.pcap"))
    assert [frame["cm"]["message"] for frame in frames if "cm" in frame] == ["REQ", "REP", "RTU", "DREQ", "DREP"]


def test_payload_sizes_leave_out_headers_and_padding(decode):
    frames = decode(*frames_in("roce/rc-pingpong.pcap")[:4])
    assert [frame["roce"]["payload_bytes"] for frame in frames] == [1024, 1024, 453, 0]


def test_a_fragment_is_not_read_as_a_datagram(decode):
    frame, = decode(roce(ip={"frag": 3}))
    assert frame["ip"]["fragment_offset"] == 24 and "udp" not in frame and "problems" not in frame


def test_each_fault_has_a_name(decode):
    faults = [
        (b"", ["short_header"]),
        (PFC[:30], ["short_header"]),
        (changed(roce(), 14, 0x55), ["bad_ip_version"]),
        (changed(roce(), 14, 0x44), ["bad_ip_length"]),
        (roce()[:-1], ["bad_ip_length"]),
        (roce(ip={"chksum": 1}), ["bad_ip_checksum"]),
        (roce(udp={"len": 40}), ["bad_udp_length", "bad_roce_length"]),
        (roce(body=RETH[:8]), ["bad_roce_length"]),
        (roce(0x04, b"odd"), ["bad_roce_length"]),
        (roce(version=1), ["unknown_roce_version"]),
        (roce(0x1f), ["unknown_opcode"]),
        (changed(roce(), 75, 0), ["bad_icrc"]),
        (tunnelled(roce(), flags=0), ["bad_vxlan_flags"]),
        (tunnelled(b"short"), ["short_header"]),
        (LLDP[:20], ["bad_lldp_length"]),
    ]
    assert [frame["problems"] for frame in decode(*(frame for frame, _ in faults))] == [names for _, names in faults]


def is_part_of(part, whole):
    if isinstance(part, dict):
        return all(key in whole and is_part_of(part[key], whole[key]) for key in part)
    return part == whole


@pytest.mark.parametrize("frame", [roce(), tunnelled(roce()), PFC, LLDP, frames_in("roce/cm-reject.pcap")[0]],
                         ids=["write", "tunnelled", "pfc", "lldp", "cm"])
def test_a_snap_length_hides_fields_and_invents_none(weft, frame):
    write_snapped("in.pcap", [(frame[:size], len(frame)) for size in range(len(frame) + 1)])
    *parts, whole = objects(weft, "in.pcap")
    for size, part in enumerate(parts):
        assert (part.pop("frame"), part.pop("captured"), part.pop("problems")) == (size + 1, size, ["truncated"])
        assert part.get("roce", {}).pop("icrc_ok", None) is None
        assert is_part_of(part, whole if "vxlan" in part else whole | whole.get("outer", {})), size
    assert ("roce" in parts[-1]) == ("roce" in whole)


def test_no_mutated_frame_stops_it(weft):
    dice = random.Random(1)
    seeds = [PFC, LLDP, tunnelled(tunnelled(roce())), roce(link=ETHERNET / Dot1Q())]
    for name in ("roce/rc-all-ops", "roce/cm-reject", "roce/rc-pingpong-ipv6", "vxlan/ipv6-underlay"):
        seeds += frames_in(f"{name}.pcap")
    records = []
    for _ in range(5000):
        frame = dice.choice(seeds)
        for _ in range(dice.randrange(4)):
            frame = changed(frame, dice.randrange(min(len(frame), 110)), dice.choice([0, 255, dice.randrange(256)]))
        kept = frame[:dice.choice([len(frame), dice.randrange(130)])]
        records.append((kept, dice.choice([len(frame), len(kept), 0, 0xffffffff])))
    write_snapped("in.pcap", records)
    assert [frame["frame"] for frame in objects(weft, "in.pcap")] == list(range(1, 5001))
    assert len(weft("decode", "in.pcap").stdout.splitlines()) == 5000


def test_pcapng_and_standard_input_give_the_same(weft):
    file = FIXTURES / "roce/rc-all-ops.pcap"
    subprocess.run(["editcap", "-F", "pcapng", file, "in.pcapng"], check=True)
    piped = subprocess.run([WEFT, "decode", "-"], input=file.read_bytes(), capture_output=True, check=True, timeout=120)
    assert weft("decode", file).stdout == weft("decode", "in.pcapng").stdout == piped.stdout.decode() != ""


def test_a_cut_file_gives_its_whole_frames_and_then_the_cause(weft, decode):
    decode(roce(), roce(), roce())
    Path("cut.pcap").write_bytes(Path("in.pcap").read_bytes()[:-10])
    done = weft("decode", "cut.pcap", status=2)
    assert len(done.stdout.splitlines()) == 2
    assert "cut.pcap: frame 3" in done.stderr and "cut short" in done.stderr


def test_what_is_not_an_ethernet_capture_is_refused(weft):
    Path("empty.pcap").touch()
    Path("notes.txt").write_text("These are not the frames.\n")
    write_pcap("any.pcap", [], link_type=113)
    causes = {"missing.pcap": "cannot open", "empty.pcap": "not a capture", "notes.txt": "not a capture",
              ".": "not a capture", "any.pcap": "not Ethernet"}
    for file, cause in causes.items():
        assert cause in weft("decode", file, status=2).stderr
