"""`weft fault`, the faults of a lab's file, and a lab that falls behind."""

import json
import re
import time

import pytest
from labs import FABRIC, SLOW_ENOUGH_TO_CONGEST, assert_rping, decode, start_endless_writes, wait_for_frames
from testbed import WEFT, wait_until

pytestmark = pytest.mark.multiworker


@pytest.fixture
def lab(up):
    """Without LLDP, whose frames a fault would harm too."""
    return up(FABRIC, "--set", "switches.lldp=false")


def round_trip(lab, *options):
    """From h0 to h2, in milliseconds."""
    return float(re.search(r"time=([\d.]+) ms", lab.run("h0", "ping", "-n", "-c", 1, "-W", 20, *options, "h2"))[1])


def assert_no_reply(lab):
    assert lab.start("h0", "ping", "-n", "-c", 1, "-W", 0.1, "h2").wait() != 0


def links_of(lab, switch):
    return {port["name"]: port["link"] for port in lab.show("ports", "--switch", switch)}


def test_loss_is_counted_on_its_link_until_cleared(lab):
    lab.fault("spine0-leaf1", "loss=100%")
    assert_no_reply(lab)
    [row] = wait_until(lambda: lab.show("drops"), "the request to be lost")
    assert (row["reason"], row["place"], row["frames"]) == ("fault_loss", "spine0-leaf1", 1)
    lab.fault("leaf1-spine0", "clear")
    round_trip(lab)


def test_a_slower_link_takes_longer_over_a_frame(lab):
    lab.fault("leaf0-spine0", "speed=1M")
    assert round_trip(lab, "-s", 8000) >= 2 * 64


def test_delay_holds_both_directions(lab):
    lab.fault("h2", "delay=30ms")
    assert round_trip(lab) >= 60


def test_traffic_goes_round_a_link_that_is_down(up):
    lab = up(FABRIC + "routing: bgp", "--set", "topology.spines=2")
    assert json.loads(lab.weft("fault", "leaf0-spine0", "down", "--json").output())["up"] is False
    assert links_of(lab, "leaf0") == {"h0": "up", "h1": "up", "spine0": "down", "spine1": "up"}
    assert_rping(lab)
    lab.fault("leaf0-spine1", "down")
    assert_no_reply(lab)
    lab.fault("leaf0-spine0", "clear")
    assert_rping(lab)


def test_a_host_sees_its_link_go_down_and_come_back(lab):
    def wait_for_port(state):
        wait_until(lambda: state in lab.run("h0", "ibv_devinfo"), state)

    lab.fault("h0", "down")
    assert lab.host("h0")["link"] == "down"
    wait_for_port("PORT_DOWN")
    assert "NO-CARRIER" in lab.run("h0", "ip", "link", "show", "eth0")
    lab.fault("h0", "clear")
    wait_for_port("PORT_ACTIVE")
    assert_rping(lab)


def test_a_pause_storm_trips_the_watchdog_until_cleared(lab):
    start_endless_writes(lab, "-u", 20)
    lab.fault("h2", "pause_storm")
    wait_until(lambda: lab.drops("pfc_watchdog"), "the watchdog to drop")
    lab.fault("h2", "clear")
    lab.run("h1", "ping", "-n", "-c", 1, "-i", 0.1, "-w", 20, "-Q", 26 << 2, "h2")


def test_bad_input_is_explained_and_changes_nothing(lab):
    for words, message in [("leaf0-spine7 down", "spine7"), ("leaf0-leaf1 down", "leaf1"), ("leaf0 down", "leaf0"),
                           ("leaf0-spine0 los=1%", "loss"), ("leaf0-spine0 loss=150%", "150%"),
                           ("leaf0-spine0 loss", "loss"), ("leaf0-spine0 down speed=fast", "fast"),
                           ("leaf0-spine0 down until=1s", "clear ends it"), ("leaf0-spine0 pause_storm", "pause_storm"),
                           ("leaf0-spine0", "FAULT")]:
        refused = lab.weft("fault", *words.split())
        assert refused.wait() == 2, words
        assert message in refused.stderr, words
    round_trip(lab)


def test_a_files_faults_count_from_ready(bed):
    """So many hosts take a while to make. The lab's clock may run slow, but never ahead of the wall's."""
    config = bed.write_config("""
        topology: {shape: star, hosts: 100, speed: 100M}
        faults: [{at: 300ms, link: h0-leaf0, down: true}]
        """)
    box, unready_at = bed.box(), time.monotonic()
    lab = bed.start(box, WEFT, "up", config)

    def is_ready():
        nonlocal unready_at
        now = time.monotonic()
        if not lab.stdout:
            unready_at = now
        return lab.stdout

    def ask(*arguments):
        return json.loads(bed.start(box, WEFT, *arguments, "--json").output())

    lab.wait_for(is_ready, "the lab to be ready")
    assert ask("fault", "h1", "clear")["at_us"] <= (time.monotonic() - unready_at) * 1e6
    wait_until(lambda: ask("show", "hosts")[0]["link"] == "down", "the fault to begin")
    assert time.monotonic() - unready_at >= 0.3
    assert lab.stop() == 0


def test_a_suspended_lab_reports_it_and_no_program_notices(up, tmp_path, stall):
    lab = up(FABRIC + "hosts: {congestion: none}", "--set", "topology.links=[{ends: [leaf1, h2], speed: 300M}]",
             "--capture", f"h0-leaf0={tmp_path}/sender.pcap", *SLOW_ENOUGH_TO_CONGEST)
    run = start_endless_writes(lab)
    wait_until(lambda: lab.host("h0")["pauses_received"], "pauses to reach the sender")
    before = lab.show("counters")

    stall(lab.process, 1)  # which outlasts the watchdog's patience and all of a queue pair's retries

    wait_for_frames(lab, run.client, "h2", lab.host("h2")["rx_frames"] + 500)
    lab.process.wait_for(lambda: re.search(r"fell \d+ ms behind", lab.process.stderr), "a warning")
    after = lab.show("counters")
    assert after["stalls"] > before["stalls"]
    assert after["late_us"] - before["late_us"] > 500_000
    assert after["drops"] == {}
    assert not any(queue["watchdog_trips"] for queue in lab.show("queues"))
    lab.down()
    sent = [frame["roce"]["psn"] for frame in decode(tmp_path / "sender.pcap")
            if "write" in frame.get("roce", {}).get("name", "")]
    assert len(sent) == len(set(sent)) > 500
