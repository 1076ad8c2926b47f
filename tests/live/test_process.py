"""weft as a process: privileges, cores, signals and its socket."""

import json
import os
import shutil
import signal
import stat
from pathlib import Path

import pytest
from testbed import WEFT, wait_until
from topologies import ALICE, BOB, BRIDGE, bridged, two_hosts
from traffic import assert_both_ways, assert_ping

NOBODY = 65534


def thread_affinities(switch):
    return [os.sched_getaffinity(int(thread)) for thread in os.listdir(f"/proc/{switch.process.pid}/task")]


def default_sockets(bed):
    return [path for path in Path(bed.environment["WEFT_RUNTIME_DIR"]).rglob("*") if path.is_socket()]


def test_ten_switches_run_at_once(bed):
    boxes = [bed.box() for _ in range(10)]
    hosts = [two_hosts(bed, box) for box in boxes]
    config = bed.write_config(BRIDGE)
    switches = [bed.start(box, WEFT, "run", config) for box in boxes]
    for weft, (alice, _) in zip(switches, hosts):
        weft.wait_for(lambda: "ready" in weft.stdout, "weft to be ready", timeout=120)
        assert_ping(alice, BOB)
    assert len(default_sockets(bed)) == 10
    assert bed.start(boxes[0], WEFT, "show", "ports").wait() != 0  # it cannot know which is meant
    assert [weft.stop() for weft in switches] == [0] * 10


def test_an_ordinary_user_runs_it_in_a_user_namespace(bed):
    # The checkout may lie where that user cannot read.
    binary = shutil.copy(WEFT, bed.folder / "weft")
    config = shutil.copy(bed.write_config(BRIDGE), bed.folder / "switch.yaml")
    for path, mode in ((bed.folder, 0o777), (binary, 0o755), (config, 0o644)):
        os.chmod(path, mode)
    del bed.environment["RUNTIME_DIRECTORY"]  # it must manage without a writable /var/run
    user_ids = int(Path("/proc/self/uid_map").read_text().split()[2])  # one, if the tests run unprivileged already
    as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if user_ids > NOBODY else []

    outer = bed.box()
    weft = bed.start(outer, *as_nobody, "unshare", "--map-root-user", "--net",
                     binary, "run", config, "--wait-ports", "60s")
    weft.wait_for(lambda: not os.path.samefile(f"/proc/{weft.pid}/ns/net", outer.path), "its own network namespace")
    alice, bob = two_hosts(bed, bed.namespace(of_process=weft.pid))
    weft.wait_for(lambda: "ready" in weft.stdout, "weft to be ready")

    alice.wait_to_reach(BOB)
    assert_both_ways(alice, ALICE, bob, BOB)
    assert weft.stop() == 0


def test_it_stays_within_a_restricted_affinity(bed, workers):
    core = max(os.sched_getaffinity(0))
    box = bed.box()
    alice, bob = two_hosts(bed, box)
    switch = bed.switch(box, BRIDGE, *workers, program=("taskset", "--cpu-list", core, WEFT))
    assert_both_ways(alice, ALICE, bob, BOB)
    assert all(affinity == {core} for affinity in thread_affinities(switch))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="pinning shows only with two cores")
class TestPinning:
    def test_nothing_is_pinned_unless_asked(self, bed):
        assert all(len(affinity) > 1 for affinity in thread_affinities(bridged(bed).switch))

    @pytest.mark.multiworker
    def test_cores_pins_one_worker_to_each(self, bed):
        first, second = sorted(os.sched_getaffinity(0))[:2]
        net = bridged(bed, "--cores", f"{first},{second}")
        assert_ping(net.alice, BOB)
        assert len(net.switch.show("counters")["workers"]) == 2
        assert {first} in thread_affinities(net.switch) and {second} in thread_affinities(net.switch)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_stops_it_cleanly_under_load(bed, workers, number):
    box = bed.box()
    alice, _ = two_hosts(bed, box)
    switch = bed.switch(box, f"""
        ports:
          alice: {{attach: "af_packet:alice", vlan: 10}}
          bob: {{attach: "af_packet:bob", vlan: 10, speed: 10M}}
          vm: {{attach: "vhost:{bed.folder}/vm.sock", vlan: 10}}
          app: {{attach: "memif:{bed.folder}/app.sock", vlan: 10}}
        """, *workers)
    assert switch.socket.is_socket() and (bed.folder / "vm.sock").is_socket()
    bed.start(alice, "ping", "-q", "-f", "-l", 50, "-s", 1400, BOB)
    wait_until(lambda: any(queue["queue_bytes"] for queue in switch.show("queues")), "a queue to build")

    assert bed.stop(switch, number) == 0
    assert [path for path in bed.folder.rglob("*") if path.is_socket()] == []
    assert switch.process.stdout == "ready\n"


def test_its_socket_is_private_and_found_unaided(bed):
    box = bed.box()
    two_hosts(bed, box)
    bed.callback(os.umask, os.umask(0))  # the mode must not rely on the umask
    weft = bed.start(box, WEFT, "run", bed.write_config(BRIDGE))
    weft.wait_for(lambda: "ready" in weft.stdout, "weft to be ready")
    [socket] = default_sockets(bed)
    assert stat.S_IMODE(socket.stat().st_mode) & 0o077 == 0

    ports = json.loads(bed.start(box, WEFT, "show", "ports", "--json").output())
    assert {port["name"] for port in ports} == {"alice", "bob"}

    assert weft.stop() == 0
    assert default_sockets(bed) == []
    assert bed.start(box, WEFT, "show", "ports").wait() != 0
