"""The arm64 build, which WEFT names, writes the same bytes as the x86 build."""

import hashlib
import json
import os
import struct
import subprocess
from pathlib import Path

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap

ROOT = Path(__file__).resolve().parents[2]
X86 = ROOT / "build/weft"
ARM = Path(os.environ.get("WEFT", ROOT / "build/arm/weft-emulated")).resolve()
EM_X86_64, EM_AARCH64 = 62, 183

# A slow and lossy uplink, so that frames are paced, tunnelled, queued, marked, paused and dropped.
CONGESTED_VTEP = """
loopback: 10.255.0.1
ports:
  a: {vlan: 10, speed: 10G}
  b: {vlan: 20, speed: 10G}
  up: {address: 10.0.0.0/31, speed: 1G, loss: 10%}
vlans:
  10: {vni: 10010, flood: [10.255.0.2]}
  20: {vni: 10020, flood: [10.255.0.2]}
routes: {10.255.0.2/32: [10.0.0.1]}
neighbors: {10.0.0.1: "02:00:00:00:00:02"}
qos: {priorities: {3: {xoff: 60KB, ecn: {min: 2KB, max: 50KB, probability: 50%}}}}
"""


def machine_of(program):
    with open(str(program).removesuffix("-emulated"), "rb") as elf:
        return struct.unpack_from("<H", elf.read(20), 18)[0]


@pytest.fixture
def assert_same(tmp_path):
    """Runs both builds, each in an empty folder, and compares every file that they write. Gives what they print."""
    assert (machine_of(X86), machine_of(ARM)) == (EM_X86_64, EM_AARCH64)

    def digests(program, folder, arguments):
        folder.mkdir()
        done = subprocess.run([program, *arguments], cwd=folder, capture_output=True, timeout=600)
        assert done.returncode == 0, done.stderr
        (folder / "stdout").write_bytes(done.stdout)
        return {str(file.relative_to(folder)): hashlib.sha256(file.read_bytes()).hexdigest()
                for file in folder.rglob("*") if file.is_file()}

    def compare(*arguments):
        expected = digests(X86, tmp_path / "x86", arguments)
        assert len(expected) > 1
        assert digests(ARM, tmp_path / "arm", arguments) == expected
        return (tmp_path / "arm/stdout").read_text()

    return compare


@pytest.mark.parametrize("workers", ["1", "2"])
def test_replay(assert_same, tmp_path, workers):
    switch, capture = tmp_path / "switch.yaml", tmp_path / "in.pcap"
    switch.write_text(CONGESTED_VTEP)
    frames = [Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:09") / IP(src="10.1.0.1", dst="10.1.0.2", tos=0x6a)
              / UDP(sport=1000 + n, dport=9) / bytes([n % 256] * 3 * n) for n in range(400)]
    for n, frame in enumerate(frames):
        frame.time = 1 + n / 1e6
    wrpcap(str(capture), frames)

    counters = json.loads(assert_same("replay", switch, "--in", f"a={capture}", f"b={capture}", "--out", "out",
                                      "--json", "--workers", workers))
    assert counters["drops"]["fault_loss"] and counters["ports"]["up"]["priorities"]["3"]["ecn_marked"]
    assert counters["ports"]["a"]["priorities"]["3"]["pauses_sent"]


@pytest.mark.parametrize("example", [
    "incast.yaml --set workload.0.size=2MB --capture leaf3-h15=link.pcap",
    "incast.yaml --set workload.0.size=2MB --set transport=uet --set hosts.congestion=nscc --capture leaf3-h15=a.pcap",
    "bad-link.yaml",
    "deadlock.yaml",
    "edge-transport.yaml",
    "victim.yaml --set switches.dcqcn=true",
])
def test_sim(assert_same, example):
    file, *options = example.split()
    assert_same("sim", ROOT / "examples" / file, *options, "--json", "--csv", "csv")
