"""tshark and Scapy judge frames of every opcode that the NIC makes, before and after a CE mark."""

import os
import subprocess

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether

from captures import read_pcap
from conftest import WEFT

OPCODES = {*range(0x15), 0x64, 0x65, 0x81}
WARNING = 0x00600000  # the least severity of tshark's that means a fault
CE = 3

# What tshark must find in the extended headers of each opcode that has one.
WRITE = {"reth.va": 0x8000, "reth.r_key": 7}
IMMEDIATE = {"immdt": 0x11223344}
ACK = {"aeth.syndrome": 0x1F}
ATOMIC = {**WRITE, "atomiceth.swapdt": 5}
DATAGRAM = {"deth.q_key": 0x1111}
EXTENDED = {
    0x03: IMMEDIATE, 0x05: IMMEDIATE, 0x06: {**WRITE, "reth.dmalen": 2101}, 0x09: IMMEDIATE, 0x0A: WRITE,
    0x0B: {**WRITE, **IMMEDIATE}, 0x0C: WRITE, 0x0D: ACK, 0x0F: ACK, 0x10: ACK, 0x11: ACK, 0x12: ACK,
    0x13: {**ATOMIC, "atomiceth.cmpdt": 3}, 0x14: ATOMIC, 0x64: DATAGRAM, 0x65: {**DATAGRAM, **IMMEDIATE},
}


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    file = tmp_path_factory.mktemp("nic") / "frames.pcap"
    subprocess.run([WEFT.parent / "tests/weft-tests", "--gtest_filter=NicFrames.*"], check=True, timeout=120,
                   env={**os.environ, "NIC_CAPTURE": str(file)})
    return file


def number(field, text):
    first = text.split(",")[0]
    return int(first.replace(":", ""), 16) if field == "immdt" else int(first, 0)


def test_tshark_reads_every_opcode_over_both_families(capture):
    transport = ["bth.opcode", *sorted({field for fields in EXTENDED.values() for field in fields})]
    fields = ["_ws.malformed", "_ws.expert.severity", "eth.type", *(f"infiniband.{field}" for field in transport)]
    # Without the first option, tshark guesses at payloads and calls short sends malformed. Without the second, it
    # objects to RoCE's UDP checksum of 0 over IPv6, from any sender.
    command = ["tshark", "--disable-protocol", "rpcordma", "-oudp.ignore_ipv6_zero_checksum:TRUE",
               "-oip.check_checksum:TRUE", "-n", "-r", capture, "-T", "fields", *(f"-e{field}" for field in fields)]
    seen = set()
    for line in subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout.splitlines():
        malformed, severities, family, *values = line.split("\t")
        found = {field: number(field, value) for field, value in zip(transport, values) if value}
        assert not malformed and all(int(severity or 0) < WARNING for severity in severities.split(",")), line
        assert EXTENDED.get(found["bth.opcode"], {}).items() <= found.items()
        seen.add((int(family, 0), found["bth.opcode"]))
    assert seen == {(family, opcode) for family in (0x0800, 0x86DD) for opcode in OPCODES}


def test_scapy_computes_the_same_icrc(capture):
    """Scapy's RoCE is for IPv4 only."""
    seen = set()
    for _, data in read_pcap(capture):
        if IP not in Ether(data):
            continue
        packet = data[14:14 + Ether(data)[IP].len]
        rebuilt = IP(packet)
        rebuilt[BTH].icrc = None
        assert bytes(rebuilt) == packet
        seen.add((rebuilt[BTH].opcode, rebuilt.tos & CE == CE))
    assert {opcode for opcode, marked in seen if not marked} == OPCODES
    assert {opcode for opcode, marked in seen if marked} == OPCODES - {0x11, 0x12}, "only ACKs are Not-ECT"
