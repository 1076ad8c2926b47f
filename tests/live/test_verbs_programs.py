"""Debian's verbs programs, unchanged, across two leaves and a spine."""

import re
import signal

import pytest
from labs import (CMATOSE_PORT, ENDLESS, FABRIC, RDMA_SERVER_PORT, RPING_PORT, UDADDY_PORT, assert_perftest,
                  assert_pingpong, assert_pingpong_ends, assert_rping, assert_rping_ends, decode, start_endless_writes,
                  start_pingpong, start_rping, tshark, wait_for_frames)

RETRY_EXCEEDED = 12  # IBV_WC_RETRY_EXC_ERR


@pytest.fixture
def lab(up):
    return up(FABRIC)


def test_devinfo_shows_an_active_ethernet_port_with_two_gids(lab):
    printed = lab.run("h2", "ibv_devinfo", "-v")
    facts = dict(re.findall(r"^\s*([^:\n]+):\s+(.+)$", printed, re.MULTILINE))
    assert (facts["hca_id"], facts["state"], facts["link_layer"]) == ("weft0", "PORT_ACTIVE (4)", "Ethernet")
    assert facts["active_mtu"] == "4096 (5)"
    assert facts["GID[  0]"] == facts["GID[  1]"] == f"::ffff:{lab.host('h2')['address']}, RoCE v2"


@pytest.mark.parametrize("gid", [0, 1])
@pytest.mark.parametrize("waiting", [(), pytest.param(("-e",), marks=pytest.mark.multiworker)], ids=["polls", "events"])
@pytest.mark.parametrize("kind", ["rc", "ud", "srq"])
def test_pingpong(lab, kind, waiting, gid):
    assert_pingpong(lab, kind, "-g", gid, "-c", *waiting)
    assert lab.show("counters", "--switch", "spine0")["ports"]["leaf1"]["priorities"]["3"]["tx_frames"] >= 50


def test_pingpong_with_the_work_request_calls(lab):
    assert_pingpong(lab, "rc", "-g", 0, "-c", "-N", "-s", 20_000)


def test_pingpong_with_completion_timestamps(lab):
    ends = start_pingpong(lab, "rc", 50, "-g", 0, "-t")
    assert_pingpong_ends(ends, 50)
    for end in ends:
        longest, shortest = map(int, re.findall(r"(?:Max|Min) receive completion clock cycles = (\d+)", end.stdout))
        assert 0 < shortest <= longest < 1 << 40  # a clock that went back would wrap


@pytest.mark.parametrize("size", [64, 60_000])
def test_rping(lab, size):
    assert_rping(lab, "-S", size)


@pytest.mark.parametrize("program, port, connections", [("ucmatose", CMATOSE_PORT, 8), ("udaddy", UDADDY_PORT, 1)])
def test_connection_manager_examples(lab, program, port, connections):
    server = lab.serve("h2", program, "-c", connections, port=port)
    for printed in (lab.run("h0", program, "-c", connections, "-s", "h2"), server.output()):
        assert "data transfers complete" in printed and "return status 0" in printed


def test_rdma_server_and_client(lab):
    server = lab.serve("h2", "rdma_server", port=RDMA_SERVER_PORT)
    assert "rdma_client: end 0" in lab.run("h0", "rdma_client", "-s", "h2")
    assert "rdma_server: end 0" in server.output()


@pytest.mark.parametrize("connection", [(), ("-R",)], ids=["tcp", "rdma_cm"])
@pytest.mark.parametrize("measure", ["bw", "lat"])
@pytest.mark.parametrize("operation", ["write", "read", "send", "atomic"])
def test_perftest(lab, operation, measure, connection):
    assert_perftest(lab, f"ib_{operation}_{measure}", *connection)


def assert_a_sample_of_programs(lab, **hosts):
    assert_pingpong(lab, "rc", "-g", 0, "-c", "-e", **hosts)
    assert_pingpong(lab, "ud", "-g", 1, "-c", **hosts)
    assert_rping(lab, "-S", 10_000, **hosts)
    assert_perftest(lab, "ib_read_bw", "-R", **hosts)


def test_over_ipv6(up, tmp_path):
    """The servers of perftest and the pingpongs listen on IPv4 only."""
    lab = up(FABRIC + "addressing: ipv6", "--capture", f"leaf0-spine0={tmp_path}/core.pcap")
    assert_rping(lab, "-S", 10_000)
    for program, port in (("ucmatose", CMATOSE_PORT), ("udaddy", UDADDY_PORT)):
        server = lab.serve("h2", program, "-b", "h2", port=port)
        lab.run("h0", program, "-s", "h2")
        assert "data transfers complete" in server.output()
    lab.down()
    assert {(frame["ip"]["version"], frame["roce"]["icrc_ok"])
            for frame in decode(tmp_path / "core.pcap") if "roce" in frame} == {(6, True)}


def test_in_a_tenant_that_evpn_joins(up):
    lab = up(FABRIC + "routing: bgp\ntenants: {red: {hosts: [h0, h2]}, blue: {hosts: [h1, h3]}}")
    assert_a_sample_of_programs(lab)
    assert lab.host("h2")["tenant"] == "red"
    assert lab.show("evpn", "--switch", "leaf0", "--match", lab.host("h2")["mac"])["routes"]
    assert lab.start("h0", "ping", "-c", 1, "-W", 0.2, "h3").wait() == 1


def test_on_a_dilated_lab(up):
    lab = up(FABRIC, "--set", "topology.speed=100G")
    assert lab.show("counters")["dilation"] > 1
    assert_a_sample_of_programs(lab)


@pytest.mark.multiworker
def test_on_the_edge_transport(up):
    lab = up(FABRIC + "transport: uet", "--set", "topology.spines=2")
    assert "UET edge transport" in lab.process.stderr
    assert_a_sample_of_programs(lab)
    leaf = lab.show("counters", "--switch", "leaf1")
    assert leaf["overlay"]["frames_sent"] >= 20 * 16  # the reads' responses
    assert all(leaf["ports"][spine]["tx_bytes"] > 100_000 for spine in ("spine0", "spine1"))


def test_between_two_processes_of_one_host(lab):
    assert_a_sample_of_programs(lab, server="h0", client="h0")
    assert lab.show("counters", "--switch", "leaf0")["ports"]["h0"]["priorities"]["3"]["tx_frames"] == 0


def test_tshark_and_decode_read_a_capture_of_rping(up, tmp_path):
    capture = tmp_path / "rping.pcap"
    lab = up(FABRIC, "--capture", f"h0-leaf0={capture}")
    assert_rping(lab)
    client = lab.host("h0")["address"]
    lab.down()

    rows = tshark(capture, "infiniband && !_ws.malformed", "_ws.col.Info", "ip.src", "ip.dsfield.dscp", "ip.ttl")
    messages = list(dict.fromkeys(info for info, *_ in rows if info.startswith("CM: ")))
    assert messages == [f"CM: {name}" for name in
                        ("ConnectRequest", "ConnectReply", "ReadyToUse", "DisconnectRequest", "DisconnectReply")]
    assert {(source == client, dscp, ttl) for _, source, dscp, ttl in rows} == {(True, "26", "64"), (False, "26", "61")}
    assert [frame["roce"]["icrc_ok"] for frame in decode(capture) if "roce" in frame] == [True] * len(rows)


def mend_after_losses(lab, client):
    """On any RDMA stack, a program fails if its last ACK is lost and its peer has exited. So the end is spared."""
    client.wait_for(lambda: lab.drops("fault_loss") >= 5, "five losses")
    lab.fault("leaf0-spine0", "clear")


@pytest.fixture
def lossy(lab):
    lab.fault("leaf0-spine0", "loss=1%")
    yield lab
    assert lab.drops("fault_loss") > 0


def test_pingpong_with_loss(lossy):
    ends = start_pingpong(lossy, "rc", 500, "-g", 0, "-c", "-e")
    mend_after_losses(lossy, ends[1])
    assert_pingpong_ends(ends, 500)


def test_rping_with_loss(lossy):
    ends = start_rping(lossy, "-C", 300)
    mend_after_losses(lossy, ends[1])
    assert_rping_ends(ends, 300)


@pytest.mark.parametrize("program, options", [("ib_write_bw", ()), ("ib_read_bw", ()), ("ib_atomic_bw", ("-t", 4))])
def test_perftest_with_loss(lossy, program, options):
    """Its ends part over TCP, after the last completion."""
    assert_perftest(lossy, program, *options, iterations=1000 if options else 100)


def test_perftest_over_rdma_cm_with_loss(lossy):
    assert_perftest(lossy, "ib_send_lat", "-R", iterations=1000,
                    meanwhile=lambda run: mend_after_losses(lossy, run.client))


@pytest.mark.parametrize("victim", [0, 1], ids=["server", "client"])
def test_rping_sees_a_disconnect_when_its_peer_is_killed(lab, victim):
    ends = start_rping(lab)
    wait_for_frames(lab, ends[1], "h2", 100)
    ends[victim].stop(signal.SIGKILL)
    survivor = ends[1 - victim]
    survivor.wait()
    assert "DISCONNECT EVENT" in survivor.stderr


def test_writes_to_a_killed_peer_exceed_their_retries(lab):
    run = start_endless_writes(lab)
    run.server.stop(signal.SIGKILL)
    assert run.client.wait() != 0
    assert f"Failed status {RETRY_EXCEEDED}:" in run.client.stderr
    assert lab.host("h2")["unclaimed_frames"] > 0


def test_a_send_to_a_killed_peer_exceeds_its_retries(lab):
    """A pingpong that waits to receive would wait for ever on any stack, so the kill comes during the first send."""
    lab.fault("h2", "speed=10M")
    server, client = start_pingpong(lab, "rc", ENDLESS, "-g", 0, "-e", "-s", 50_000_000)
    wait_for_frames(lab, client, "h2", 50)
    server.stop(signal.SIGKILL)
    lab.fault("h2", "clear")
    assert client.wait() == 1
    assert f"transport retry counter exceeded ({RETRY_EXCEEDED})" in client.stderr


@pytest.mark.parametrize("others_listen", [False, True], ids=["idle_host", "other_port"])
def test_a_connection_to_no_listener_is_rejected(lab, others_listen):
    if others_listen:
        lab.serve("h2", "rping", "-s", "-p", RPING_PORT + 1, port=RPING_PORT + 1)
    client = lab.start("h0", "rping", "-c", "-a", "h2", "-C", 1)
    assert client.wait() != 0
    assert "RDMA_CM_EVENT_REJECTED, error 8" in client.stderr  # invalid service ID
