"""Three ib_write_bw senders into one slow port."""

import pytest
from labs import FABRIC, SLOW_ENOUGH_TO_CONGEST, decode
from testbed import perftest

pytestmark = pytest.mark.multiworker

CE, CNP = 3, 0x81
WRITES = range(0x06, 0x0c)
MESSAGES, PACKETS_A_MESSAGE = 100, 16
SENDERS = "h0", "h1", "h2"


def run_incast(up, folder, congestion):
    """Returns the lab's counters, its hosts, and the frames on the slow link and on the link of its neighbour."""
    lab = up(FABRIC, "--set", "topology.links=[{ends: [leaf1, h3], speed: 300M}]",
             "--set", f"hosts.congestion={congestion}", *SLOW_ENOUGH_TO_CONGEST,
             "--capture", f"leaf1-h3={folder}/receiver.pcap", "--capture", f"leaf1-h2={folder}/sender.pcap")
    # The timeout, of 4 s, outlasts any queue, so a packet is sent twice only if it was lost.
    for run in perftest.start(lab, "h3", SENDERS, "ib_write_bw", "-n", MESSAGES, "-u", 20):
        assert run.figures()[:2] == [65536, MESSAGES]
    counters, hosts = lab.show("counters"), {host["name"]: host for host in lab.show("hosts")}
    lab.down()

    at_receiver = decode(folder / "receiver.pcap")
    writes = [(frame["roce"]["dest_qp"], frame["roce"]["psn"]) for frame in at_receiver if opcode(frame) in WRITES]
    assert len(writes) == len(set(writes)) == len(SENDERS) * MESSAGES * PACKETS_A_MESSAGE
    assert counters["drops"] == {}
    return counters, hosts, at_receiver, decode(folder / "sender.pcap")


def opcode(frame):
    return frame.get("roce", {}).get("opcode")


def test_dcqcn_answers_marks_with_cnps_and_nothing_is_lost(up, tmp_path):
    counters, hosts, at_receiver, _ = run_incast(up, tmp_path, "dcqcn")
    marked = [frame for frame in at_receiver if opcode(frame) in WRITES and frame["ip"]["ecn"] == CE]
    cnps = [frame for frame in at_receiver if opcode(frame) == CNP]
    assert 0 < len(cnps) <= len(marked) <= counters["ecn_marked"]
    assert {frame["ip"]["dst"] for frame in cnps} == {hosts[name]["address"] for name in SENDERS}
    assert len(cnps) == hosts["h3"]["cnps_sent"] == sum(hosts[name]["cnps_received"] for name in SENDERS)


def test_pfc_alone_pauses_the_senders_and_nothing_is_lost(up, tmp_path):
    counters, hosts, at_receiver, at_sender = run_incast(up, tmp_path, "none")
    assert any("pfc" in frame for frame in at_sender)
    assert all(hosts[name]["paused_us"] > 0 for name in SENDERS)
    assert counters["ecn_marked"] == 0
    assert not any(opcode(frame) == CNP for frame in at_receiver)
