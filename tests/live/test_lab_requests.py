"""A live lab goes on carrying traffic while it serves a request, and loses nothing to one."""

import fcntl
import json
import re
from pathlib import Path

import pytest
from labs import FABRIC
from testbed import wait_until

pytestmark = pytest.mark.multiworker

TWO_SPINES = FABRIC.replace("spines: 1", "spines: 2")
# So that a change takes long enough for frames to meet it.
MANY_ROUTES = "nodes:\n  leaf0:\n    routes:\n" + "".join(
    f"      11.0.{n >> 8}.{n & 255}/32: spine1\n" for n in range(3000))


def start_pings(lab):
    ping = lab.start("h0", "ping", "-n", "-i", 0.002, "h2")
    ping.wait_for(lambda: "icmp_seq" in ping.stdout, "a reply")
    return ping


def assert_no_ping_is_lost(ping):
    replies = ping.stdout.count("icmp_seq")
    ping.wait_for(lambda: ping.stdout.count("icmp_seq") > replies + 20, "more replies")
    numbers = sorted(map(int, re.findall(r"icmp_seq=(\d+) ttl", ping.stdout)))
    assert numbers == list(range(1, len(numbers) + 1))


@pytest.mark.usefixtures("ignoring_sigio")
def test_traffic_flows_while_a_change_waits_for_the_disk(up):
    lab = up(FABRIC)
    # Whoever opens a file waits for its lease to be given up.
    lock = Path(json.loads(lab.server.command("config", "history", "--json"))["stored_in"] + ".lock")
    lock.parent.mkdir(parents=True, exist_ok=True)
    lock.touch()
    with lock.open() as leased:
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        ping = start_pings(lab)  # weft exec asks the lab for the way in, so it cannot wait behind the change
        change = lab.weft("config", "apply", "--set=switches.ageing=1h")
        wait_until(lambda: fcntl.fcntl(leased, fcntl.F_GETLEASE) == fcntl.F_UNLCK, "the change to reach the disk")
        assert_no_ping_is_lost(ping)
        assert change.running
    assert "Version 2 is in effect" in change.output()


@pytest.mark.parametrize("routing", ["static", "bgp"])
def test_changes_to_a_large_table_cost_no_frame_and_no_session(up, routing):
    lab = up(TWO_SPINES + f"routing: {routing}\ntenants: {{red: {{hosts: all}}}}\n" + MANY_ROUTES)
    ping = start_pings(lab)
    for seconds in (70, 80, 90):
        lab.server.command("config", "apply", f"--set=switches.ageing={seconds}s")
    assert {config["ageing"] for config in lab.show("config")["switches"].values()} == {"90s"}
    assert_no_ping_is_lost(ping)
    if routing == "bgp":
        sessions = [peer for bgp in lab.show("bgp")["switches"].values() for peer in bgp["peers"]]
        assert [(peer["state"], peer["drops"]) for peer in sessions] == [("established", 0)] * 8


def test_static_routes_follow_a_link_down_and_up(up):
    lab = up(TWO_SPINES + MANY_ROUTES)
    before = lab.show("routes")
    lab.fault("leaf1-spine0", "down")
    for port in range(8):
        hops = json.loads(lab.server.command("trace", "h0", "--dst", "h2", "--src-port", 50000 + port, "--json"))
        assert [hop["out"] for hop in hops] == ["spine1", "leaf1", "h2"]
    ping = start_pings(lab)
    lab.fault("leaf1-spine0", "clear")
    assert lab.show("routes") == before
    assert_no_ping_is_lost(ping)


def test_a_files_faults_keep_their_times_and_routes_among_those_of_commands(up):
    flaps = ", ".join(f"{{at: {at}ms, until: {at + 5}ms, link: leaf1-spine1, down: true}}"
                      for at in range(100, 500, 10))
    lab = up(TWO_SPINES + MANY_ROUTES + f"faults: [{flaps}]")

    def flap():
        lab.fault("leaf0-spine0", "clear")
        return json.loads(lab.server.command("fault", "leaf0-spine0", "down", "--json"))["at_us"]

    wait_until(lambda: flap() > 500_000, "the file's faults to end")
    events = lab.show("events", "--switch", "spine1", "--match", "link")
    assert [event["at_us"] for event in events] == list(range(100_000, 500_000, 5_000))
    reference = up(TWO_SPINES + MANY_ROUTES + "faults: [{link: leaf0-spine0, down: true}]")
    assert lab.show("routes") == reference.show("routes")


def test_a_labs_lists_are_those_of_its_switches_one_after_another(up):
    lab = up(FABRIC + "tenants: {red: {hosts: all}}")
    lab.run("h0", "ping", "-c", 1, "h2")
    for topic in ("macs", "routes", "neighbors"):
        rows = [{"switch": name, **row} for name in ("leaf0", "leaf1", "spine0")
                for row in lab.show(topic, "--switch", name)]
        assert rows and lab.show(topic) == rows
