"""All that weft writes, on a disk that fills. test_config.py has the history of configurations."""

import errno
import signal
import subprocess

import pytest
from labs import FABRIC, decode, tshark
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap
from testbed import WEFT, Lab, wait_until
from topologies import BOB, BRIDGE, bridged, two_hosts, wait_for_link
from traffic import assert_ping, assert_tcp

PAGE = 4096
LAB = FABRIC + "workload: [{pattern: incast, from: h0-h2, to: h3, size: 20KB}]"


class Disk:
    def __init__(self, bed):
        self.path = bed.new_folder()
        bed.box().run(f"mount -t tmpfs -o size=4m none {self.path}")
        bed.callback(bed.box().run, f"umount --lazy {self.path}")
        self._filler = self.path / "filler"

    def fill(self, pages_left=0):
        with open(self._filler, "wb", buffering=0) as filler, pytest.raises(OSError) as full:
            while True:
                filler.write(bytes(PAGE))
        assert full.value.errno == errno.ENOSPC
        with open(self._filler, "r+b") as filler:
            filler.truncate(self._filler.stat().st_size - pages_left * PAGE)

    def make_room(self):
        self._filler.unlink()

    def files(self):
        """Hidden ones too."""
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file() and path != self._filler}


@pytest.fixture
def disk(bed):
    return Disk(bed)


def assert_all_or_nothing(disk, command, changed):
    """With ever more room, each run must fail and leave the first run's files, until one replaces them."""
    def run(*more):
        return subprocess.run([WEFT, *command, *more], capture_output=True, text=True, timeout=60)

    assert (first := run()).returncode == 0, first.stderr
    before = disk.files()
    needed = sum(-(-len(content) // PAGE) for content in before.values())
    for pages_left in (0, needed - 1):
        disk.fill(pages_left)
        failed = run(*changed)
        assert failed.returncode == 1 and f"cannot write {disk.path}/" in failed.stderr, failed.stderr
        assert "No space left on device" in failed.stderr
        assert disk.files() == before
    disk.make_room()
    assert run(*changed).returncode == 0
    assert disk.files().keys() == before.keys() and disk.files() != before


@pytest.mark.parametrize("outputs", ["--csv {0}/tables", "--report {0}/report.html", "--fct {0}/fct.txt",
                                     "--capture h0-leaf0={0}/a.pcap --capture h1-leaf0={0}/b.pcap"],
                         ids=["csv", "report", "fct", "capture"])
def test_sim_writes_all_or_nothing(bed, disk, outputs):
    assert_all_or_nothing(disk, ["sim", bed.write_config(LAB), *outputs.format(disk.path).split()],
                          changed=["--set", "topology.speed=900M"])


def test_replay_writes_all_or_nothing(bed, disk):
    frames = bed.folder / "in.pcap"
    wrpcap(str(frames), [Ether(src="02:00:00:00:00:01", dst="ff:ff:ff:ff:ff:ff") / IP(src=BOB, dst=BOB) / UDP()] * 2)
    config = bed.write_config("ports: {a: {vlan: 10}, b: {vlan: 10}, c: {vlan: 10}}")
    assert_all_or_nothing(disk, ["replay", config, "--in", f"a={frames}", "--out", disk.path / "out"],
                          changed=["--set", "ports.b.delay=1ms"])


def test_a_capture_fails_alone_and_its_file_shows_the_cut(bed, disk):
    net, file = bridged(bed), disk.path / "bob.pcapng"

    def capture():
        process = bed.start(net.box, WEFT, "capture", "--socket", net.switch.socket, "bob", "-w", file)
        process.wait_for(lambda: "capturing" in process.stderr, "the capture to begin")
        assert_tcp(net.alice, net.bob, BOB, size=100_000)
        return process

    def is_whole():
        """A capture ends with its statistics."""
        summary = subprocess.run(["capinfos", "-I", file], capture_output=True, text=True)
        return summary.returncode == 0 and "Number of stat entries = 1" in summary.stdout

    disk.fill(pages_left=2)
    failed = capture()
    assert failed.wait() == 1 and "No space left on device" in failed.stderr
    assert not is_whole()
    disk.make_room()
    assert capture().stop(signal.SIGINT) == 0
    assert is_whole() and len(tshark(file, "tcp.len > 0", "tcp.len")) >= 100_000 // 1500


def test_a_lab_gives_up_a_capture_and_goes_on(bed, disk):
    lab = bed.enter_context(Lab(FABRIC, "--capture", f"h0-leaf0={disk.path}/busy.pcap",
                                "--capture", f"h1-leaf0={disk.path}/quiet.pcap"))
    disk.fill(pages_left=2)
    lab.run("h0", "ping", "-c", 4, "-i", 0.01, "-w", 25, "-s", 8000, "h2")
    assert "busy.pcap: No space left on device; this capture is given up" in lab.process.stderr
    disk.make_room()
    lab.run("h1", "ping", "-c", 1, "-w", 25, "h2")
    lab.weft("down").wait()
    assert lab.process.wait() == 1 and "busy.pcap" in lab.process.stderr.splitlines()[-1]
    assert list(disk.files()) == [disk.path / "quiet.pcap"]
    assert sum("icmp" in frame for frame in decode(disk.path / "quiet.pcap")) >= 2


def test_a_log_loses_lines_and_then_resumes(bed, disk):
    box, log = bed.box(), disk.path / "log"
    alice, _ = two_hosts(bed, box)
    disk.fill()
    switch = bed.switch(box, BRIDGE, program=("sh", "-c", f'exec "$0" "$@" 2>>{log}', WEFT))
    box.ip("link set dev bob down")
    wait_for_link(switch, "bob", "down")
    assert log.read_text() == "" and switch.events("link")[-1]["text"] == "bob is down"
    box.ip("link set dev bob up")
    alice.wait_to_reach(BOB)
    disk.make_room()
    assert_ping(alice, BOB)
    box.ip("link set dev alice down")
    wait_until(lambda: "alice: link down\n" in log.read_text(), "the log to resume")
