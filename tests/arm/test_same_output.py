"""The arm64 build, which WEFT names, writes the same bytes as the x86 build."""

import hashlib
import os
import struct
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
X86 = ROOT / "build/weft"
ARM = Path(os.environ.get("WEFT", ROOT / "build/arm/weft-emulated")).resolve()
EM_X86_64, EM_AARCH64 = 62, 183

# A slow and lossy uplink, so that frames are paced, tunnelled, queued, marked, paused and dropped.
CONGESTED_VTEP = """
loopback: 10.255.0.1
ports:
  a: {vlan: 10, speed: 10G}
  b: {vlan: 20, speed: 10G, dcqcn: true}
  up: {address: 10.0.0.0/31, speed: 10M, loss: 10%}
vlans:
  10: {vni: 10010, flood: [10.255.0.2]}
  20: {vni: 10020, flood: [10.255.0.2]}
routes: {10.255.0.2/32: [10.0.0.1]}
neighbors: {10.0.0.1: "02:00:00:00:00:02"}
qos: {priorities: {0: {pfc: true, ecn: {min: 2KB, max: 50KB, probability: 50%}}}}
"""


def machine_of(program):
    with open(str(program).removesuffix("-emulated"), "rb") as elf:
        return struct.unpack_from("<H", elf.read(20), 18)[0]


@pytest.fixture
def assert_same(tmp_path):
    """Runs both builds, each in an empty folder, and compares what they print and every file that they write."""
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

    return compare


@pytest.mark.parametrize("workers", ["1", "2"])
def test_replay(assert_same, tmp_path, workers):
    switch, captures = tmp_path / "switch.yaml", ROOT / "tests/fixtures/roce"
    switch.write_text(CONGESTED_VTEP)
    assert_same("replay", switch, "--in", f"a={captures}/write-bw.pcap", f"b={captures}/rc-all-ops.pcap",
                "--out", "out", "--json", "--workers", workers)


@pytest.mark.parametrize("example", [
    "incast.yaml --set workload.0.size=2MB --capture leaf3-h15=link.pcap",
    "incast.yaml --set workload.0.size=2MB --set transport=uet --capture leaf3-h15=link.pcap",
    "bad-link.yaml",
    "deadlock.yaml",
    "edge-transport.yaml",
    "victim.yaml --set switches.dcqcn=true",
])
def test_sim(assert_same, example):
    file, *options = example.split()
    assert_same("sim", ROOT / "examples" / file, *options, "--json", "--csv", "csv")
