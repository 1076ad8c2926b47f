"""Each kind of port, and links that come and go."""

import json
import os
import signal
from pathlib import Path

import pytest
from testbed import WEFT, wait_until
from topologies import ALICE, BOB, bridged, wait_for_link
from traffic import assert_both_ways, assert_ping, assert_tcp

VHOST_LOAD = Path(os.environ.get("VHOST_LOAD") or Path(__file__).parents[2] / "build/tests/bench/vhost-load")
SHARED_MEMORY_LINKS = {"vhost": ("vhost:{}", "virtio:{}"), "memif": ("memif:{}", "memif:{},role=client")}


@pytest.mark.parametrize("mtu", [1500, 9000])
def test_a_tap_keeps_working_in_another_namespace(bed, mtu):
    box = bed.box()
    alice, bob = bed.host(box, "alice", f"{ALICE}/24", mtu=mtu), bed.bare_host()
    bed.switch(box, f"""
        ports:
          alice: {{attach: "af_packet:alice", vlan: 10}}
          bob: {{attach: "tap:tap0", vlan: 10, mtu: {mtu}}}
        """)
    assert "UP" in box.link("tap0")["flags"]
    assert box.link("tap0")["mtu"] == mtu
    box.ip(f"link set dev tap0 netns {bob.path}")
    bob.ip(f"address add {BOB}/24 dev tap0", "link set dev tap0 up")
    alice.wait_to_reach(BOB)
    assert_both_ways(alice, ALICE, bob, BOB, mtu)


class End:
    """A host and its switch, at one end of a shared-memory link."""

    def __init__(self, bed, attach, address, mtu, options):
        self._bed, self._box, self._options = bed, bed.box(), options
        self.host = bed.host(self._box, "host", f"{address}/24", mtu=mtu)
        self._config = f"""
            ports:
              host: {{attach: "af_packet:host", vlan: 10}}
              peer: {{attach: "{attach.format(bed.folder / 'link.sock')}", vlan: 10, mtu: {mtu}}}
            """
        self.start()

    def start(self):
        self.switch = self._bed.switch(self._box, self._config, *self._options)


def linked_switches(bed, kind, mtu=1500, options=()):
    server, client = (End(bed, attach, address, mtu, options)
                      for attach, address in zip(SHARED_MEMORY_LINKS[kind], (ALICE, BOB)))
    server.host.wait_to_reach(BOB)
    return server, client


@pytest.mark.parametrize("mtu", [1500, 9000])
@pytest.mark.parametrize("kind", SHARED_MEMORY_LINKS)
def test_two_switches_meet_over_shared_memory(bed, kind, mtu):
    server, client = linked_switches(bed, kind, mtu)
    assert_both_ways(server.host, ALICE, client.host, BOB, mtu)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
@pytest.mark.parametrize("restarted", ["server", "client"])
@pytest.mark.parametrize("kind", SHARED_MEMORY_LINKS)
def test_either_end_of_a_shared_memory_link_can_restart(bed, kind, restarted, ending):
    server, client = linked_switches(bed, kind)
    leaving, staying = (server, client) if restarted == "server" else (client, server)

    assert bed.stop(leaving.switch, ending) == (0 if ending == signal.SIGTERM else -signal.SIGKILL)
    wait_for_link(staying.switch, "peer", "down")
    leaving.start()
    wait_for_link(staying.switch, "peer", "up")

    server.host.wait_to_reach(BOB)
    assert_both_ways(server.host, ALICE, client.host, BOB)


@pytest.mark.parametrize("case, port_b", [
    ("l2", "vlan: 10"),
    ("encap", 'address: 192.0.2.1/24, mac: "02:00:00:00:00:01"'),
    ("decap", 'address: 192.0.2.1/24, mac: "02:00:00:00:00:01"'),
], ids=["l2", "encap", "decap"])
def test_every_frame_from_dpdks_own_virtio_driver_arrives_intact(bed, case, port_b):
    if not VHOST_LOAD.is_file():
        pytest.skip(f"{VHOST_LOAD} is not built")
    box = bed.box()
    bed.switch(box, f"""
        loopback: 192.0.2.1
        ports:
          a: {{attach: "vhost:{bed.folder}/a.sock", vlan: 10}}
          b: {{attach: "vhost:{bed.folder}/b.sock", {port_b}}}
        vlans:
          10: {"{}" if case == "l2" else "{vni: 100, flood: [192.0.2.2]}"}
        """)
    load = bed.start(box, VHOST_LOAD, case, bed.folder, "--size", 1000, "--flows", 100, "--dscp", 26, "--ecn", 2,
                     "--seconds", 0.2, "--warmup", 0, "--window", 64, "--check-every", 1,
                     "--core", min(os.sched_getaffinity(0)))
    result = json.loads(load.output())
    assert result["checked"] > 0
    assert (result["lost"], result["malformed"]) == (0, 0)


def test_raw_dpdk_arguments_reach_the_driver(bed):
    box = bed.box()
    alice = bed.host(box, "alice", f"{ALICE}/24")
    switch = bed.switch(box, """
        ports:
          alice: {attach: "af_packet:alice", vlan: 10}
          sink: {attach: "dpdk:net_null0,no-rx=1", vlan: 10}
        """)
    wait_for_link(switch, "sink", "up")
    alice.ping(BOB, wait=0.1)  # floods an ARP request
    wait_until(lambda: switch.show("counters")["ports"]["sink"]["tx_frames"], "a frame to reach the sink")
    assert switch.show("counters")["ports"]["sink"]["rx_frames"] == 0  # without no-rx, it invents frames


@pytest.mark.parametrize("end", ["switch", "host"])
def test_a_link_goes_down_and_comes_back(bed, end):
    net = bridged(bed)
    where, interface = (net.box, "bob") if end == "switch" else (net.bob, "eth0")
    assert_ping(net.alice, BOB)

    where.ip(f"link set dev {interface} down")
    wait_for_link(net.switch, "bob", "down")
    assert not net.alice.round_trips(BOB, wait=0.2)

    where.ip(f"link set dev {interface} up")
    wait_for_link(net.switch, "bob", "up")
    net.alice.wait_to_reach(BOB)


def test_a_veth_can_be_deleted_and_made_again(bed, workers):
    net = bridged(bed, *workers)
    assert_ping(net.alice, BOB)

    net.box.ip("link delete dev bob")
    wait_for_link(net.switch, "bob", "down")
    new_bob = bed.host(net.box, "bob", f"{BOB}/24")
    wait_for_link(net.switch, "bob", "up")

    new_bob.wait_to_reach(ALICE)
    assert_tcp(net.alice, new_bob, BOB)


LATE_PORT = """
    ports:
      alice: {attach: "af_packet:alice", vlan: 10}
      bob: {attach: "af_packet:late0", vlan: 10}
    """


@pytest.mark.parametrize("options", [(), ("--wait-ports", "200ms")], ids=["at_once", "after_waiting"])
def test_a_missing_interface_is_an_input_error(bed, options):
    box = bed.box()
    bed.host(box, "alice")
    config = bed.write_config(LATE_PORT)
    weft = bed.start(box, WEFT, "run", config, *options)
    assert weft.wait() == 2
    assert f"{config}:3" in weft.stderr and "late0" in weft.stderr
    assert weft.stdout == ""


def test_wait_ports_holds_ready_back_until_the_interface_exists(bed):
    box = bed.box()
    alice = bed.host(box, "alice", f"{ALICE}/24")
    switch = bed.launch(box, LATE_PORT, "--wait-ports", "60s")
    switch.process.wait_for(lambda: "late0" in switch.process.stderr, "weft to say what it waits for")
    assert not switch.ready

    bed.host(box, "late0", f"{BOB}/24")
    switch.wait_until_ready()
    alice.wait_to_reach(BOB)
