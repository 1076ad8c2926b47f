"""Scapy makes RoCE frames and the CNPs to expect, and tshark reads what a switch with `dcqcn` ports sends."""

import json
import subprocess
from pathlib import Path

import pytest
from scapy.contrib.roce import AETH, BTH, cnp
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from captures import START, read_pcap, write_pcap

# The slow port marks every frame that has another behind it.
SWITCH = """
ports:
  a: {vlan: 10, speed: 10G}
  b: {vlan: 10, speed: 1G, dcqcn: true, qos: {priorities: {3: {ecn: {min: 0, max: 0}}}}}
vlans: {10: {macs: {"02:00:00:00:00:01": a, "02:00:00:00:00:02": b}}}
"""
SENDER_QP, RECEIVER_QP = 0x11, 0x22
MILLISECOND = 10**6


def roce(source, destination, tos, source_port, transport):
    return bytes(Ether(src=f"02:00:00:00:00:0{source}", dst=f"02:00:00:00:00:0{destination}")
                 / IP(src=f"10.0.0.{source}", dst=f"10.0.0.{destination}", tos=tos, id=0, flags="DF")
                 / UDP(sport=source_port, dport=4791, chksum=0) / transport)


def send(psn, tos):
    return roce(1, 2, tos, 0xC001, BTH(opcode=4, dqpn=RECEIVER_QP, psn=psn, ackreq=1) / bytes(1000))


def replay(weft, tos, *settings):
    """Three sends, an acknowledgement, and three more."""
    Path("switch.yaml").write_text(SWITCH)
    write_pcap("a.pcap", [(START + psn // 3 * 4 * MILLISECOND, send(psn, tos)) for psn in range(6)])
    ack = roce(2, 1, 0x6A, 0xC001, BTH(opcode=0x11, dqpn=SENDER_QP, psn=2) / AETH(syndrome=0x1F, msn=3))
    write_pcap("b.pcap", [(START + MILLISECOND, ack)])
    done = weft("replay", "switch.yaml", "--in", "a=a.pcap", "b=b.pcap", "--out", "out", "--json", *settings)
    return ack, json.loads(done.stdout)


def frames(port):
    return [frame for _, frame in read_pcap(f"out/{port}.pcap")]


def dissect(port, *fields):
    command = ["tshark", "-n", "-r", f"out/{port}.pcap", "--disable-protocol", "rpcordma", "-oip.check_checksum:TRUE",
               "-Y", "!_ws.malformed && ip.checksum.status == 1", "-T", "fields", *(f"-e{field}" for field in fields)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout.splitlines()
    return [tuple(int(value, 0) for value in line.split("\t")) for line in lines]


def test_scapy_and_tshark_agree_with_the_cnps(weft):
    ack, counters = replay(weft, 0x6A)
    echo = cnp(RECEIVER_QP)
    echo.pkey = 0
    assert frames("a") == [roce(2, 1, 0xC2, 4791, echo), ack, roce(2, 1, 0xC2, 0, cnp(SENDER_QP))]
    assert dissect("a", "infiniband.bth.opcode", "infiniband.bth.destqp", "ip.dsfield.dscp") == [
        (0x81, RECEIVER_QP, 48), (0x11, SENDER_QP, 26), (0x81, SENDER_QP, 48)]
    port = counters["ports"]["b"]
    assert (port["priorities"]["3"]["cnps_sent"], port["dcqcn"]["cnps_echoed"]) == (2, 1)
    assert "dcqcn" not in counters["ports"]["a"]


@pytest.mark.parametrize("tos", [0, 0x6A])
def test_the_icrc_holds_before_and_after_a_mark(weft, tos):
    ack, counters = replay(weft, tos, "--set", "ports.a.dcqcn=true")
    ecn = [2, 3, 2] * 2
    assert frames("b") == [send(psn, 0x68 | ecn[psn]) for psn in range(6)]
    assert dissect("b", "infiniband.bth.psn", "ip.dsfield.ecn") == list(enumerate(ecn))
    assert frames("a") == [ack]
    assert counters["ports"]["a"]["dcqcn"]["cnps_received"] == 2


def test_the_configuration_reads_back(weft):
    Path("switch.yaml").write_text(SWITCH)
    shown = weft("check", "switch.yaml", "--effective", "--set", "ports.a.dcqcn={variant: nvidia, g: 1/16}").stdout
    assert "variant: nvidia" in shown and "g: 0.0625" in shown
    Path("again.yaml").write_text(shown)
    assert weft("check", "again.yaml", "--effective").stdout == shown
