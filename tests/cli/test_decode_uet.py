"""weft decode and the Wireshark dissector each read xdp2's UET frames as their makers meant them, and agree."""

import json
import random
import subprocess

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap

from captures import START, write_pcap
from conftest import ROOT
from uet import assert_tshark_agrees, decoded, dissected

FIXTURES = ROOT / "tests/fixtures/uet"
SET_ASIDE = {12, 14, 15, 16}
REQUEST = dict(type=2, next_hdr=3, retx=1, ar=0, syn=1, clear_psn_offset=0x1234, psn=0x98765432, spdcid=0x3456)
LISTED = [
    ("xdp2-pds", 2, "uet", dict(REQUEST, use_rsv_pdc=1, psn_offset=0x876)),
    ("xdp2-pds", 2, "ses", dict(
        opcode=2, dc=1, ie=0, rel=1, hd=0, eom=1, som=1, message_id=0x1234, ri_generation=0x77, job_id=0xabcdef,
        pid_on_fep=0x678, resource_index=0x9ab, buffer_offset=0xfedcba9876543210, initiator=0xfedcba98,
        match_bits=0x1122334455667788, header_data=0xaabbddddeeff0011, request_length=0x99887766)),
    ("xdp2-pds", 3, "uet", dict(REQUEST, type=13, syn=0, dpdcid=0x9abc, ccc_id=0x77, credit_target=0x887766)),
    ("xdp2-pds", 9, "uet", dict(type=7, next_hdr=4, m=1, retx=1, p=0, req=1, ack_psn_offset=-31166, cack_psn=0x2468ace0,
                                spdcid=0x3456, dpdcid=0x789a)),
    ("xdp2-pds", 9, "ses", dict(list=3, opcode=1, return_code=9, message_id=0x1234, ri_generation=0x99, job_id=0x654321,
                                modified_length=0x09abcdef)),
    ("xdp2-pds", 10, "uet", dict(
        type=8, ack_psn_offset=0x2121, cc_type=0, cc_flags=0xf, mpr=0x87, sack_psn_offset=0x6789,
        sack_bitmap=0x123456789abcdef0, service_time=0x99aa, rc=1, rcv_cwnd_pend=127, rcvd_bytes=0x887766,
        ooo_count=0x8765)),
    ("xdp2-pds", 11, "uet", dict(type=8, cc_type=1, sack_psn_offset=-26232, credit=0x123456, ooo_count=0x8765)),
    ("xdp2-pds", 13, "uet", dict(type=10, m=1, retx=1, nt=1, nack_code=0x16, vendor_code=0x87, nack_psn=0x99887766,
                                 payload=0x56789abc)),
    ("xdp2-pds", 18, "uet", dict(type=4, next_hdr=3, m=1, retx=0, pkt_id=0x99887766)),
    ("xdp2-ses", 2, "ses", dict(opcode=1, som=0, payload_length=0x345, message_offset=0x77665544)),
    ("xdp2-ses", 14, "ses", dict(list=3, opcode=2, return_code=9, message_id=0x1234, job_id=0x654321,
                                 read_request_message_id=0x1234, payload_length=0x321, modified_length=0x87654321,
                                 message_offset=0x09abcdef)),
    ("write-with-trim", 1, "uet", dict(syn=1, psn=0xfffffffe, psn_offset=0, clear_psn_offset=-1, entropy=49152)),
    ("write-with-trim", 2, "uet", dict(psn=0xffffffff, trimmed=True, crc_ok=None)),
    ("write-with-trim", 3, "ses", dict(eom=1, message_offset=512)),
    ("write-with-trim", 4, "uet", dict(type=8, cack_psn=0xfffffffe, ack_psn_offset=0, mpr=8, rcvd_bytes=2)),
    ("write-with-trim", 5, "uet", dict(type=10, nack_code=1, psn=0xffffffff, meaning="trimmed")),
    ("write-with-trim", 6, "uet", dict(m=1, psn=0, sack_psn_offset=1, sack_bitmap=2, rcvd_bytes=3, ooo_count=1)),
    ("write-with-trim", 7, "uet", dict(psn=0xffffffff, retx=1, syn=0, dpdcid=9)),
    ("write-with-trim", 8, "uet", dict(retx=1, cack_psn=0, ack_psn_offset=-1, rcvd_bytes=5)),
    ("write-with-trim", 9, "uet", dict(name="close", psn=1, ar=1)),
    ("write-with-trim", 10, "uet", dict(type=7, cack_psn=1)),
]


def frames_in(name):
    return [packet.original for packet in rdpcap(str(FIXTURES / f"{name}.pcap"))]


def written(frames):
    write_pcap("frames.pcap", [(START, frame) for frame in frames])
    return "frames.pcap"


@pytest.mark.parametrize("name, number, layer, values", LISTED)
def test_frames_decode_to_the_values_that_they_were_made_with(weft, name, number, layer, values):
    fields = decoded(weft, FIXTURES / f"{name}.pcap")[number - 1][layer]
    assert {key: fields[key] for key in values} == values


def test_a_whole_story_has_right_crcs_and_no_problems(weft):
    frames = decoded(weft, FIXTURES / "write-with-trim.pcap")
    assert [frame["uet"]["crc_ok"] for frame in frames] == [True, None] + 8 * [True]
    assert [frame["uet"].get("payload_bytes") for frame in frames[:3]] == [256, None, 256]
    assert not any("problems" in frame for frame in frames)
    lines = weft("decode", FIXTURES / "write-with-trim.pcap").stdout.splitlines()
    assert "UET RUD request trimmed" in lines[1] and "UET NACK" in lines[4] and lines[4].endswith("trimmed")


@pytest.mark.parametrize("name", ["xdp2-pds", "xdp2-ses", "write-with-trim"])
def test_the_dissector_reads_every_field_as_weft_does(weft, name):
    assert_tshark_agrees(weft, FIXTURES / f"{name}.pcap", crc=name == "write-with-trim",
                         but=SET_ASIDE if name == "xdp2-pds" else ())


def test_both_see_a_flipped_bit(weft):
    good = frames_in("write-with-trim")[0]
    file = written([good[:200] + bytes([good[200] ^ 1]) + good[201:]])
    assert decoded(weft, file)[0]["problems"] == ["bad_uet_crc"]
    assert dissected(file)[0]["uet.crc_ok"] == 0


def test_both_open_the_frame_in_a_tunnel(weft):
    inner = bytes(Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / IP(src="10.9.0.1", dst="10.9.0.2") / UDP())
    headers = bytes.fromhex(f"1080ffff 00000005 0001 0002  3003 {len(inner):04x} 00 00271a") + bytes(12)
    outer = Ether(src="02:00:00:00:01:01", dst="02:00:00:00:01:02") / IP(src="10.255.0.1", dst="10.255.0.2")
    file = written([bytes(outer / UDP(sport=50000, dport=4793) / (headers + inner))])
    frame = decoded(weft, file)[0]
    assert (frame["outer"]["ip"]["dst"], frame["ip"]["dst"]) == ("10.255.0.2", "10.9.0.2")
    assert frame["ses"]["job_id"] == 10010
    assert "psn 5 VNI 10010 | 10.9.0.1 > 10.9.0.2" in weft("decode", file).stdout
    assert dissected(file, crc=False)[0]["ip.dst"] == "10.9.0.2"


def test_both_survive_damage(weft):
    chance = random.Random(4)
    frames = []
    for frame in 20 * (frames_in("xdp2-pds") + frames_in("xdp2-ses") + frames_in("write-with-trim")):
        damaged = bytearray(frame)
        for _ in range(3):
            damaged[chance.choice([15, 17, 39, 42, 42, 43, 43, 54, 55])] = chance.randrange(256)
        frames.append(bytes(damaged[:chance.choice([len(frame), len(frame), chance.randrange(42, len(frame))])]))
    file = written(frames)
    assert len(weft("decode", file).stdout.splitlines()) == len(frames)
    command = ["tshark", "-X", f"lua_script:{ROOT}/tools/wireshark/uet.lua", "-r", file, "-T", "json"]
    packets = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert len(packets) == len(frames) and "Lua Error" not in json.dumps(packets)
