"""weft capture and weft show events, on a switch and on a lab."""

import json
import signal
import socket
import time
from datetime import datetime

import pytest
from api import connect
from labs import FABRIC, IS_SANITISED, tshark
from testbed import WEFT, wait_until
from topologies import ALICE, BOB, BRIDGE, bridged
from traffic import PORT, assert_tcp, udp_receiver, udp_sender

UDP_SEGMENT = 103


def capturing(process):
    process.wait_for(lambda: "capturing" in process.stderr, "the capture to begin")
    return process


def capture(bed, net, *options):
    return capturing(bed.start(net.box, WEFT, "capture", "--socket", net.switch.socket, *options))


def test_wireshark_reads_a_port_with_its_directions(bed, workers):
    net = bridged(bed, *workers)
    net.alice.wait_to_reach(BOB)
    file = bed.folder / "bob.pcapng"
    one = capture(bed, net, "bob", "icmp", "-w", file)
    every = capture(bed, net, "any", "--filter", "icmp", "--count", 4, "--json", "--snap", 50)
    net.alice.ping(BOB)
    assert [(frame["port"], frame["direction"]) for frame in map(json.loads, every.output().splitlines())] == [
        ("alice", "in"), ("bob", "out"), ("bob", "in"), ("alice", "out")]
    assert one.stop(signal.SIGINT) == 0 and "2 frames captured\n" in one.stderr
    request, reply = tshark(file, "", "frame.interface_name", "frame.packet_flags_direction", "icmp.type",
                            "frame.time_epoch")
    assert (request[:3], reply[:3]) == (("bob", "0x00000002", "8"), ("bob", "0x00000001", "0"))
    assert abs(float(request[3]) - time.time()) < 60


def test_drops_go_down_a_pipe_with_their_reason(bed):
    net = bridged(bed, config=BRIDGE.replace('bob", vlan: 10', 'bob", vlan: 10, mtu: 500'))
    net.alice.wait_to_reach(BOB)
    pipe = capturing(bed.start(net.box, "sh", "-c", f"{WEFT} capture --socket {net.switch.socket} -c 1 "
                               "--drop mtu_exceeded | tshark -r - -Tfields -eframe.comment -eip.len"))
    net.alice.ping(BOB)
    net.alice.ping(BOB, "-s 972", wait=0.1)
    assert pipe.output() == "dropped: mtu_exceeded\t1000\n"
    [drop] = net.switch.events("drop")
    assert (drop["port"], drop["reason"], drop["flow"]["source"]) == ("bob", "mtu_exceeded", ALICE)


def test_a_reader_that_stops_costs_only_its_own_frames(bed):
    net = bridged(bed)
    reader = capture(bed, net, "any", "-w", "/dev/null")
    reader.suspend()
    assert_tcp(net.alice, net.bob, BOB, size=30_000_000)
    reader.send(signal.SIGCONT)
    assert reader.stop() == 0 and "missed because" in reader.stderr


def test_captures_are_few_and_end_with_their_readers_or_ports(bed):
    net = bridged(bed)
    readers = [capture(bed, net, port, "--print") for port in ("alice", "alice", "alice", "bob")]
    assert "4 captures are running" in net.switch.command("capture", "bob", status=1)
    readers[0].stop(signal.SIGKILL)

    def is_let_in():
        with connect(net.switch.socket) as client:
            client.sendall(b"POST /v1/capture HTTP/1.1\r\n\r\n")
            return b" 200 " in client.recv(100)

    wait_until(is_let_in, "a place")
    net.switch.command("config", "apply", "--unset", "ports.bob")
    assert readers[3].wait() == 0 and readers[1].running


def test_a_new_port_does_not_go_by_the_name_of_one_that_was_removed(bed):
    net = bridged(bed)
    reader = capture(bed, net, "any", "icmp", "--json", "-c", 4)
    net.switch.command("config", "apply", "--unset", "ports.bob")
    net.switch.command("config", "apply", "--set", 'ports.robert={attach: "af_packet:bob", vlan: 10}')
    net.alice.wait_to_reach(BOB)
    assert {json.loads(line)["port"] for line in reader.output().splitlines()} == {"alice", "other"}


@pytest.mark.parametrize("options, cause", [
    ([], "name a port"), (["bobb"], "did you mean 'bob'"), (["bob", "port port"], "not a filter"),
    (["--drop", "queue_ful"], "did you mean 'queue_full'"), (["bob", "ip6 protochain 6"], "too long over a frame"),
])
def test_a_wrong_capture_is_refused_and_writes_nothing(bed, options, cause):
    file = bed.folder / "out"
    assert cause in bridged(bed).switch.command("capture", "-w", file, *options, status=2)
    assert not file.exists()


def test_a_lab_is_captured_by_host_link_or_reason(up):
    lab = up(FABRIC + "nodes: {spine0: {ports: {leaf1: {mtu: 1000}}}}")
    lab.run("h0", "ping", "-c", 1, "-w", 25, "h3")
    readers = [capturing(lab.weft("capture", *words, "--json", "-c", 1, "--filter", "icmp"))
               for words in (["h0"], ["leaf0-spine0"], ["h3", "--switch", "leaf1"], ["--drop", "any"])]
    lab.run("h0", "ping", "-c", 1, "-w", 25, "h3")
    lab.start("h0", "ping", "-t", 2, "-c", 1, "h3")
    frames = [json.loads(reader.output()) for reader in readers]
    assert [(frame["port"], frame.get("direction") or frame["drop"]) for frame in frames] == [
        ("leaf0-h0", "in"), ("leaf0-spine0", "out"), ("leaf1-h3", "out"), ("spine0-leaf0", "ttl_expired")]
    lab.fault("leaf1-h2", "down")
    assert {(event["switch"], event["kind"]) for event in lab.show("events")} >= {("spine0", "drop"), ("leaf1", "link")}
    assert "leaf1-h2" in lab.table("events", "--match", "link")


def test_a_short_burst_shows_with_its_peak_and_flow(bed, workers):
    """One write of 60 KB, which the port of 1G needs half a millisecond for."""
    speed = "10M" if IS_SANITISED else "1G"  # a sanitised switch is too slow to fill a faster port's queue
    net = bridged(bed, *workers, config=BRIDGE.replace('bob", vlan: 10', f'bob", vlan: 10, speed: {speed}')
                  + "burst_threshold: 4KB")
    net.alice.wait_to_reach(BOB)
    with udp_sender(net.alice, BOB) as sender, udp_receiver(net.bob, BOB):
        sender.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, 1000)

        def write_until_queued():
            """A worker that was just kept off its core makes up line time, and so queues nothing."""
            sent = net.switch.priority("bob", 0)["tx_frames"]
            sender.sendto(bytes(60_000), (BOB, PORT))
            wait_until(lambda: net.switch.priority("bob", 0)["tx_frames"] >= sent + 60, "the write to leave")
            return net.switch.priority("bob", 0)["peak_queue_bytes"] > 10_000

        wait_until(write_until_queued, "a write to queue")
        burst = wait_until(lambda: [each for each in net.switch.events("burst")
                                    if not each["ongoing"] and each["peak_bytes"] > 10_000], "a burst")[0]
    assert burst["port"] == "bob"
    assert max(each["peak_bytes"] for each in net.switch.events("burst")) == (
        net.switch.priority("bob", 0)["peak_queue_bytes"])
    flows = [(flow["source"], flow["destination_port"], flow["share"]) for flow in burst["flows"]]
    if IS_SANITISED:  # at 10M it lasts long enough for the hosts' own chatter to fall within it
        assert flows[0][:2] == (ALICE, PORT) and flows[0][2] > 0.9
    else:
        assert flows == [(ALICE, PORT, 1)]
    assert abs(datetime.fromisoformat(burst["time"]).timestamp() - time.time()) < 60
    assert f"{ALICE} > {BOB} UDP" in net.switch.table("events")
