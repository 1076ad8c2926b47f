"""What a live lab says of real programs' traffic: its findings, its queue pairs and its faults."""

import re
import signal

import pytest
from labs import FABRIC, assert_perftest, start_endless_writes, wait_for_frames
from testbed import perftest, wait_until

# Slow enough that a sender on a busy machine still fills a link.
SLOW = "topology: {shape: leaf-spine, leaves: 2, spines: 2, hosts_per_leaf: 3, speed: 100M}\n"
EVPN = "routing: bgp\ntenants: {red: {hosts: all}}\n"
MESSAGE = 65536
OBSERVATIONS = {"no_pauses", "no_marks", "edge_transport"}


def blamed(lab):
    """The findings that are more than observations."""
    return [finding for finding in lab.show("findings") if finding["kind"] not in OBSERVATIONS]


def faults_named(lab):
    return [(finding["kind"], set(finding["links"][0].split("-"))) for finding in blamed(lab) if finding["fault"]]


def wait_for_finding(lab, kind):
    found = []
    wait_until(lambda: found.extend(each for each in blamed(lab) if each["kind"] == kind) or found, f"a {kind}")
    return found[0]


def write(lab, *options, **hosts):
    # The timeout, of 4 s, outlasts a wait for a core.
    assert_perftest(lab, "ib_write_bw", "-u", 20, *options, **hosts)


def spine_in_use(lab):
    ports = [port for port in lab.show("ports", "--switch", "leaf0") if port["name"].startswith("spine")]
    return max(ports, key=lambda port: port["tx_bytes"])["name"]


def test_a_healthy_lab_and_faults_that_no_traffic_met_are_not_blamed(up):
    lab = up(FABRIC + "faults: [{link: leaf0-h1, loss: 50%}]\n")
    assert lab.table("findings") == "Nothing stood out.\n"
    lab.fault("leaf0-spine0", "speed=10M")
    lab.run("h0", "ping", "-c", 1, "-w", 25, "h2")  # one small frame does not wait for a slow link
    lab.fault("leaf0-spine0", "clear")
    lab.fault("h1", "pause_storm")
    lab.fault("h3", "down")
    write(lab)
    [cut] = blamed(lab)
    assert (cut["text"], cut["fault"]) == ("leaf1-h3 is down, so h3 cannot reach the other hosts.", False)
    assert [fault["met"] for fault in lab.show("faults")] == [False] * 3


def test_links_that_part_the_hosts_are_named_though_no_job_could_start(up):
    lab = up(SLOW)
    lab.fault("leaf0-spine0", "down")
    assert blamed(lab) == []
    lab.fault("leaf0-spine1", "down")
    [cut] = blamed(lab)
    assert (cut["kind"], cut["links"]) == ("cut_off", ["leaf0-spine0", "leaf0-spine1"])
    assert "h3, h4 and h5 cannot reach" in cut["text"]


@pytest.mark.parametrize("program, name", [("ib_write_bw", "link, queue"), ("ib_read_bw", "the reads of queue")])
def test_a_finding_names_the_queue_pair_that_asked_with_the_rate_in_its_row(up, program, name):
    lab = up(SLOW + "faults: [{link: leaf0-h0, delay: 1ms}]")
    perftest.start(lab, "h3", ["h0"], program, "-n", 10, "-u", 20)[0].figures()
    asker = lab.show("qps")[0]
    megabits = re.search(rf"{name} pair {asker['qp']} of .* ran at ([\d.]+) Mbps", blamed(lab)[0]["text"])[1]
    assert float(megabits) * 1e6 == pytest.approx(asker["goodput_bps"], rel=0.01)


def test_flows_that_have_moved_are_still_known_where_they_congested(up):
    lab = up(SLOW)
    runs = [perftest.start(lab, f"h{3 + client}", [f"h{client}"], "ib_write_bw", "--run_infinitely", "-u", 20)[0]
            for client in range(3)]
    [link] = wait_for_finding(lab, "congestion_root")["links"]
    lab.fault(link, "down")
    for client, run in enumerate(runs):
        wait_for_frames(lab, run.client, f"h{3 + client}", lab.host(f"h{3 + client}")["rx_frames"] + 100)
    [root] = [each for each in blamed(lab) if (each["kind"], each["links"]) == ("congestion_root", [link])]
    assert re.search("congestion: [23] flows kept", root["text"])


def test_each_fault_that_traffic_met_is_named_even_once_it_is_cleared(up):
    lab = up(FABRIC)
    lab.fault("leaf1-spine0", "loss=2%", "direction=reverse")
    assert_perftest(lab, "ib_write_bw", iterations=60)
    [fault] = lab.show("faults")
    lab.fault("leaf1-spine0", "clear")
    lossy = blamed(lab)[0]
    assert (lossy["kind"], lossy["links"], lossy["cost_us"]) == ("straggler_link", ["spine0-leaf1"], None)
    assert f"lost {fault['lost']:,} of {fault['frames']:,} frames" in lossy["text"]
    assert "of ib_write_bw (h0 to h2)" in lossy["text"]
    assert 0 < fault["lost"] <= lab.drops("fault_loss")
    assert sum(pair["retransmits"] for pair in lab.show("qps")) == lab.host("h0")["retransmits"] >= fault["lost"]

    lab.fault("leaf0-spine0", "speed=100M")
    lab.fault("h2", "receive_rate=50M")
    write(lab, iterations=10)
    named = faults_named(lab)
    assert len(named) == 3 and named[2] == ("straggler_link", {"leaf1", "spine0"})
    assert ("straggler_link", {"leaf0", "spine0"}) in named and ("slow_receiver", {"leaf1", "h2"}) in named


@pytest.mark.parametrize("more", ["", pytest.param(EVPN, marks=pytest.mark.large)], ids=["static", "evpn"])
def test_a_link_that_is_cut_under_a_flow_is_named_and_so_is_a_storm(up, more):
    lab = up(SLOW.replace("hosts_per_leaf: 3", "hosts_per_leaf: 2") + more)
    start_endless_writes(lab)
    used = spine_in_use(lab)
    lab.fault(f"leaf0-{used}", "down")
    assert faults_named(lab) == [("dead_link", {"leaf0", used})]
    lab.fault("h2", "pause_storm")
    storm = wait_for_finding(lab, "pause_storm")
    assert storm["links"] == ["leaf1-h2"] and storm["text"].startswith("h2 stormed pause frames")


def test_an_incast_is_found_at_its_port_after_the_programs_have_gone(up):
    lab = up(SLOW)
    runs = perftest.start(lab, "h0", ["h1", "h2"], "ib_write_bw", "--run_infinitely", "-u", 20)
    wait_for_finding(lab, "congestion_root")
    for run in runs:
        run.client.stop(signal.SIGKILL)
    wait_until(lambda: {pair["state"] for pair in lab.show("qps") if pair["host"] != "h0"} == {"destroyed"}, "the end")
    root = wait_for_finding(lab, "congestion_root")
    assert root["links"] == ["leaf0-h0"] and "2 flows kept its 100M link busy" in root["text"]
    assert faults_named(lab) == []


def test_flows_that_hash_onto_one_uplink_are_a_collision(up):
    for _ in range(20):  # queue pairs' numbers are random, and so is each flow's spine
        lab = up(SLOW)
        runs = [perftest.start(lab, server, [client], "ib_write_bw", "--run_infinitely", "-u", 20)[0]
                for client, server in (("h0", "h3"), ("h1", "h4"))]
        for run, server in zip(runs, ("h3", "h4")):
            wait_for_frames(lab, run.client, server, 400)
        sent = {port["name"]: port["tx_bytes"] for port in lab.show("ports", "--switch", "leaf0")}
        spare, used = sorted(("spine0", "spine1"), key=sent.get)
        if sent[spare] < 100 * 4096:
            break
        assert "ecmp_collision" not in [finding["kind"] for finding in blamed(lab)]
        lab.down()
    assert wait_for_finding(lab, "ecmp_collision")["links"] == [f"leaf0-{used}", f"leaf0-{spare}"]


def test_a_program_that_is_stopped_is_not_the_fabrics_fault(up):
    lab = up(FABRIC)
    run = start_endless_writes(lab, "-u", 10, "-t", 1)
    run.server.stop(signal.SIGKILL)
    failed = wait_for_finding(lab, "failed_flows")
    assert "its peer's queue pair had gone" in failed["text"]
    assert [finding for finding in blamed(lab) if finding["links"]] == []
    assert [pair["error"] for pair in lab.show("qps") if pair["host"] == "h0"] == ["retry_exceeded"]


def test_queue_pairs_have_their_process_their_peer_and_their_bytes(up):
    lab = up(FABRIC)
    assert lab.table("qps") == "No program has a queue pair.\n"
    [run] = perftest.start(lab, "h2", ["h0"], "ib_write_bw", "-n", 20, "-u", 20)
    run.figures()
    sender, receiver = lab.show("qps")
    assert (sender["host"], sender["pid"], sender["peer"]) == ("h0", run.client.pid, "h2")
    assert (receiver["host"], receiver["pid"], receiver["peer"]) == ("h2", run.server.pid, "h0")
    assert (sender["peer_qp"], receiver["peer_qp"]) == (receiver["qp"], sender["qp"])
    assert (sender["process"], sender["type"], sender["state"]) == ("ib_write_bw", "RC", "destroyed")
    assert sender["bytes_completed"] == receiver["bytes_received"] == 20 * MESSAGE
    assert (sender["packets_sent"], sender["retransmits"], sender["cnps_received"]) == (20 * MESSAGE // 4096, 0, 0)
    assert 0 < sender["goodput_bps"] < sender["rate_bps"] == 10**9

    perftest.start(lab, "h3", ["h1"], "ib_send_bw", "-c", "UD", "-s", 1000, "-n", 20)[0].figures()
    assert [pair["bytes_completed"] for pair in lab.show("qps") if pair["host"] == "h1"] == [20 * 1000]

    endless = start_endless_writes(lab)
    living = lab.show("qps")[0]
    assert (living["pid"], living["state"]) == (endless.client.pid, "RTS")
    assert f" {endless.client.pid}  ib_write_bw  RC    RTS " in lab.table("qps")


def test_faults_in_force_show_in_faults_ports_and_events(up):
    lab = up(FABRIC + "faults: [{link: leaf0-spine0, delay: 5us, until: 1000s}, {link: h3-leaf1, down: true, "
             "at: 999s}]")
    lab.fault("leaf0-spine0", "loss=1%", "direction=forward")
    lab.fault("h2", "receive_rate=10M")
    assert {(fault["link"], fault["host"], fault["setting"], fault["until_us"]) for fault in lab.show("faults")} == {
        ("leaf0-spine0", None, "delay=5us", 1e9), ("leaf0-spine0", None, "loss=1% direction=forward", None),
        ("h2-leaf1", "h2", "receive_rate=10M", None)}
    assert {(port["switch"], port["name"]): port["faults"] for port in lab.show("ports") if port["faults"]} == {
        ("leaf0", "spine0"): ["delay=5us", "loss=1% direction=forward"], ("leaf1", "h2"): ["receive_rate=10M"],
        ("spine0", "leaf0"): ["delay=5us", "loss=1% direction=reverse"]}
    assert "receive_rate=10M" in lab.table("ports", "--switch", "leaf1")

    lab.fault("leaf0-spine0", "clear")
    lab.fault("h2", "clear")
    assert lab.table("faults") == "No fault is in force.\n"
    events = lab.show("events", "--switch", "leaf1", "--match", "fault")
    assert [(event["port"], event["text"]) for event in events] == [
        ("h2", "receive_rate=10M began on h2"), ("h2", "receive_rate=10M ended on h2")]
    assert "delay=5us ended on leaf0-spine0" in lab.table("events")
