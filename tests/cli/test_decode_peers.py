"""weft decode reads real traffic as tshark does, and judges each ICRC as Scapy does."""

import json
import subprocess
from decimal import Decimal

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.utils import rdpcap

from conftest import ROOT

FIXTURES = ROOT / "tests/fixtures"
# Other people's captures, which weft does not ship.
OUTSIDE = ROOT.parent / "shared/captures/roce"

SOFT_ROCE = {
    "atomic-bw": 10, "bad-icrc-ip-id": 4, "ce-marked": 4, "cm-reject": 2, "cm-rping": 29, "loss-atomic-ack": 5,
    "loss-nak": 12, "loss-read": 8, "loss-tail": 9, "nak-access": 2, "nak-send-too-long": 2, "rc-all-ops": 28,
    "rc-pingpong": 32, "rc-pingpong-ipv6": 16, "read-bw": 20, "retry-exceeded": 4, "rnr": 12, "rnr-exceeded": 6,
    "send-bw": 20, "ud-pingpong": 8, "write-bw": 20,
}
HARDWARE = {"hw-cm-read": 13, "hw-cm-write": 17, "hw-cnp": 1, "hw-send-bw": 10}
DCBX = {"dcbx-app": 1, "dcbx-ets": 31, "dcbx-pfc": 4}
VXLAN = ["ecn-decap-in", "ipv4-underlay", "ipv6-dscp-ecn", "ipv6-underlay"]

# Each of weft's fields, and the ones of tshark's that can hold it.
FIELDS = {
    "frame": "frame.number", "length": "frame.len", "eth.src": "eth.src", "eth.dst": "eth.dst", "eth.type": "eth.type",
    "ip.version": "ip.version", "ip.src": "ip.src ipv6.src", "ip.dst": "ip.dst ipv6.dst",
    "ip.dscp": "ip.dsfield.dscp ipv6.tclass.dscp", "ip.ecn": "ip.dsfield.ecn ipv6.tclass.ecn",
    "ip.ttl": "ip.ttl ipv6.hlim", "ip.protocol": "ip.proto ipv6.nxt", "ip.length": "ip.len ipv6.plen",
    "udp.src_port": "udp.srcport", "udp.dst_port": "udp.dstport", "udp.length": "udp.length",
    "tcp.src_port": "tcp.srcport", "tcp.dst_port": "tcp.dstport", "tcp.seq": "tcp.seq_raw", "tcp.ack": "tcp.ack_raw",
    "tcp.flags": "tcp.flags", "icmp.type": "icmp.type icmpv6.type", "icmp.code": "icmp.code icmpv6.code",
    "arp.operation": "arp.opcode", "arp.sender_mac": "arp.src.hw_mac", "arp.sender": "arp.src.proto_ipv4",
    "arp.target": "arp.dst.proto_ipv4", "vxlan.vni": "vxlan.vni",
    "roce.opcode": "~bth.opcode", "roce.dest_qp": "~bth.destqp", "roce.psn": "~bth.psn", "roce.pkey": "~bth.p_key",
    "roce.solicited": "~bth.se", "roce.ack_request": "~bth.a", "roce.pad": "~bth.padcnt",
    "roce.deth.qkey": "~deth.q_key", "roce.deth.src_qp": "~deth.srcqp",
    "roce.reth.address": "~reth.va", "roce.reth.rkey": "~reth.r_key", "roce.reth.length": "~reth.dmalen",
    "roce.atomic.address": "~reth.va", "roce.atomic.rkey": "~reth.r_key",
    "roce.atomic.swap_or_add": "~atomiceth.swapdt", "roce.atomic.compare": "~atomiceth.cmpdt",
    "roce.aeth.syndrome": "~aeth.syndrome", "roce.aeth.msn": "~aeth.msn",
    "roce.original": "~atomicacketh.origremdt", "roce.immediate": "~immdt",
    "cm.local_id": "~cm.req ~cm.rep ~cm.rtu.localcommid ~cm.rej.localcommid ~cm.dreq.localcommid ~cm.drsp.localcommid",
    "cm.remote_id": " ".join(f"~cm.{message}.remotecommid" for message in ("rep", "rtu", "rej", "dreq", "drsp")),
    "cm.qp": "~cm.req.localqpn ~cm.rep.localqpn", "cm.start_psn": "~cm.req.startpsn ~cm.rep.startpsn",
    "cm.remote_qp": "~cm.req.remoteqpneecn", "cm.reason": "~cm.rej.reason",
}
FIELDS = {ours: theirs.replace("~", "infiniband.").split() for ours, theirs in FIELDS.items()}
# tshark has no field for these. Scapy and test_decode.py check them.
UNSHARED = {"roce.name", "roce.becn", "roce.payload_bytes", "roce.icrc_ok", "roce.aeth.meaning", "roce.aeth.wait_us",
            "cm.message", "problems"}
TIMES = {"time_ns": ("frame.time_epoch", 10**9), "elapsed_us": ("frame.time_relative", 10**6)}


def capture(name):
    if name in SOFT_ROCE or name in VXLAN:
        return FIXTURES / ("roce" if name in SOFT_ROCE else "vxlan") / f"{name}.pcap"
    if not OUTSIDE.is_dir():
        pytest.skip(f"needs the captures in {OUTSIDE}")
    return OUTSIDE / f"{name}.pcap"


def decoded(weft, file):
    return [json.loads(line) for line in weft("decode", "--json", file).stdout.splitlines()]


def dissected(file, fields):
    """For each frame, the values of each field that it has, outermost first."""
    command = ["tshark", "-n", "--disable-protocol", "rpcordma", "-r", file, "-T", "json"]
    output = subprocess.run(command + [f"-e{field}" for field in fields], capture_output=True, check=True, timeout=120)
    return [frame["_source"]["layers"] for frame in json.loads(output.stdout)]


def leaves(value, path=""):
    if not isinstance(value, dict):
        return {path[1:]: value}
    return {leaf: found for key in value for leaf, found in leaves(value[key], f"{path}.{key}").items()}


def value_of(field, text, like):
    if isinstance(like, str):
        return text
    if field == "infiniband.immdt":
        return int(text.replace(":", ""), 16)
    return int(text, 0) + (40 if field == "ipv6.plen" else 0)


@pytest.mark.parametrize("name", [*SOFT_ROCE, *HARDWARE, *VXLAN])
def test_every_field_is_what_tshark_reads(weft, name):
    file = capture(name)
    asked = {field for fields in FIELDS.values() for field in fields}
    references = dissected(file, asked | {field for field, _ in TIMES.values()})
    for frame, reference in zip(decoded(weft, file), references, strict=True):
        for key, (field, scale) in TIMES.items():
            assert Decimal(str(frame.pop(key))) == Decimal(reference.pop(field)[0]) * scale
        compared = set()
        for path, value in leaves(frame).items():
            if path in UNSHARED:
                continue
            outer = path.startswith("outer.")
            candidates = [field for field in FIELDS[path.removeprefix("outer.")] if field in reference]
            if len(candidates) > 1:  # a tunnel of one family around the other
                version = (frame["outer"] if outer else frame)["ip"]["version"]
                candidates = [field for field in candidates if field.startswith("ipv6") == (version == 6)]
            field, = candidates
            assert value == value_of(field, reference[field][0 if outer else -1], value), (frame["frame"], path)
            compared.add(field)
        assert compared == set(reference), frame["frame"]


@pytest.mark.parametrize("name, count", [*SOFT_ROCE.items(), *HARDWARE.items()])
def test_only_the_capture_with_a_flipped_bit_has_bad_icrcs(weft, name, count):
    frames = decoded(weft, capture(name))
    intact = name != "bad-icrc-ip-id"
    assert [frame["roce"]["icrc_ok"] for frame in frames] == [intact] * count
    assert [frame.get("problems") for frame in frames] == [None if intact else ["bad_icrc"]] * count


@pytest.mark.parametrize("name", [name for name in [*SOFT_ROCE, *HARDWARE] if "ipv6" not in name])
def test_scapy_agrees_on_the_icrc_and_the_base_header(weft, name):
    file = capture(name)
    for frame, packet in zip(decoded(weft, file), rdpcap(str(file)), strict=True):
        bth, roce = packet[BTH], frame["roce"]
        assert roce["icrc_ok"] == (bth.compute_icrc(None) == bytes(packet[IP])[packet[IP].len - 4:packet[IP].len])
        assert [roce[key] for key in ("opcode", "dest_qp", "psn", "becn")] == [bth.opcode, bth.dqpn, bth.psn, bth.becn]


@pytest.mark.parametrize("name, count", DCBX.items())
def test_dcbx_tables_are_what_tshark_reads(weft, name, count):
    file = capture(name)
    tables = {"classes": "feature.pg.pgid_prio", "percent": "feature.pg.per", "algorithms": "ieee.ets.tsa"}
    fields = [f"{stem}{index}" for stem in [*tables.values(), "feature.pfc.prio"] for index in range(8)]
    fields += ["ieee.willing", "ieee.pfc.numtcs", "ieee.app.prio", "feature.app.proto"]
    frames = decoded(weft, file)
    assert len(frames) == count
    for frame, reference in zip(frames, dissected(file, [f"lldp.dcbx.{field}" for field in fields]), strict=True):
        assert "problems" not in frame
        lldp = frame["lldp"]
        ets = [lldp[key] for key in lldp if key.startswith("ets")]
        pfc = [lldp[key] for key in lldp if key == "pfc"]
        ours = {"ieee.willing": [table["willing"] for table in lldp.values() if "willing" in table],
                "ieee.pfc.numtcs": [table["capability"] for table in pfc],
                "ieee.app.prio": [entry["priority"] for entry in lldp.get("applications", [])],
                "feature.app.proto": [entry["protocol"] for entry in lldp.get("applications", [])]}
        for index in range(8):
            ours[f"feature.pfc.prio{index}"] = [index in table["enabled"] for table in pfc]
            ours |= {f"{stem}{index}": [table[key][index] for table in ets] for key, stem in tables.items()}
        assert ours == {field: [int(text, 0) for text in reference.get(f"lldp.dcbx.{field}", [])] for field in fields}
