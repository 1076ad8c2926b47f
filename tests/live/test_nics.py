"""pci ports, on fake NICs that do what their DPDK drivers' source does."""

import contextlib
import ctypes
import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from fake_nic import WEFT_WITH_FAKE_NICS, FakeNic
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from testbed import wait_until
from topologies import wait_for_link
from wire import pause_frame

PFC = b"\x88\x08\x01\x01"
DATA, CNP, LAST = b"some data", b"a CNP", b"the last frame"


def frame(payload, size=1500, dscp=26, to="02:00:00:00:00:02"):
    headers = Ether(src="02:00:00:00:00:01", dst=to) / IP(src="10.0.0.1", dst="10.0.0.2", tos=dscp << 2 | 2) / UDP()
    return headers / payload.ljust(size - 28, b".")


def is_marked(data):
    return data[15] & 3 == 3


def launch(bed, nic, other, *options, keys="", more=""):
    return bed.launch(bed.box(), f"""
        ports:
          nic: {{{nic.attach}, vlan: 10, {keys}}}
          other: {{{other.attach}, vlan: 10}}
        {more}
        """, *options, program=(WEFT_WITH_FAKE_NICS,))


def start(bed, driver, megabits=10_000, *options, trusted=True, **config):
    """A switch between the NIC under test and another, which gives no warnings."""
    nic, other = FakeNic(bed, driver, megabits), FakeNic(bed, "net_ixgbe", 10_000)
    nic.panel.is_trusted = trusted
    switch = launch(bed, nic, other, *options, **config)
    switch.wait_until_ready()
    nic.plug_in()
    other.plug_in()
    return SimpleNamespace(switch=switch, nic=nic, other=other)


def roce_settings(switch):
    return switch.show("config")["ports"]["nic"]["qos"]["priorities"]["3"]


def wait_for_speed(switch, speed):
    wait_until(lambda: switch.port("nic")["speed"] == speed, f"the port to have a speed of {speed}")


def test_the_speed_comes_from_the_link_and_follows_it(bed, workers):
    net = start(bed, "mlx5_pci", 0, *workers)
    assert (net.switch.port("nic")["link"], net.switch.port("nic")["speed"]) == ("down", "200G")
    pool = net.switch.show("counters")["packet_pool"]["size"]

    for megabits, speed, ecn_min in ((25_000, "25G", 37_500), (100_000, "100G", 150_000), (200_000, "200G", 300_000)):
        net.nic.panel.megabits = megabits
        wait_for_speed(net.switch, speed)
        assert net.switch.port("nic")["link_speed"] == speed
        assert roce_settings(net.switch)["ecn"]["min"] == ecn_min
        net.other.send(frame(speed.encode()))
        net.nic.wait_for(speed.encode())
    assert net.switch.show("counters")["packet_pool"]["size"] == pool

    # A link that goes down keeps its speed, and so does a change of configuration.
    net.nic.panel.megabits = 25_000
    wait_for_speed(net.switch, "25G")
    net.nic.panel.megabits = 0
    wait_for_link(net.switch, "nic", "down")
    assert "Version 2 is in effect" in net.switch.command("config", "apply", "--set", "ageing=100s")
    assert net.switch.port("nic")["speed"] == "25G"


def test_a_buffer_that_is_too_small_for_a_new_speed_is_reported_and_can_be_raised(bed):
    net = start(bed, "net_iavf", 25_000, keys="cable: 1000m", more="qos: {buffer: 600KB}")
    net.nic.panel.megabits = 400_000
    wait_until(lambda: "cannot follow" in net.switch.process.stderr, "a complaint")
    assert "set buffer to at least" in net.switch.events("config")[-1]["text"]
    assert net.switch.port("nic")["speed"] == "25G"
    net.switch.command("config", "apply", "--set", "qos.buffer=10MB")
    assert net.switch.port("nic")["speed"] == "400G"
    assert net.switch.process.stderr.count("cannot follow") == 1


def test_a_buffer_that_is_too_small_for_the_nics_highest_speed_does_for_a_slower_link(bed):
    net = start(bed, "mlx5_pci", 0, keys="speed: 10G, cable: 10000m", more="qos: {buffer: 1MB}")
    wait_until(lambda: "set buffer to at least" in net.switch.process.stderr, "a complaint")
    net.nic.panel.megabits = 10_000
    wait_until(lambda: net.switch.port("nic")["link_speed"] == "10G", "the port to follow its link")
    net.other.send(frame(DATA))
    net.nic.wait_for(DATA)


def test_a_representor_is_not_shaped_to_its_uplinks_speed(bed):
    port = start(bed, "mlx5_auxiliary", 25_000, keys="representor: vf0").switch.port("nic")
    assert (port["link"], port["speed"], port["link_speed"]) == ("up", None, None)


def test_a_hypervisors_device_is_not_shaped_to_the_speed_that_it_claims(bed):
    port = start(bed, "net_vmxnet3").switch.port("nic")
    assert (port["speed"], port["link_speed"], port["pause_by"], port["sends_pauses"]) == (None, None, "weft", True)


def test_a_port_with_no_speed_is_shaped_to_its_link(bed):
    # This NIC takes frames at once, so only a shaper can make them wait.
    net = start(bed, "net_ixgbe", 10)
    net.other.send(frame(DATA), 400)
    assert any(map(is_marked, net.nic.wait_for(DATA, 400)))


# A ring may hold what a queue holds before it marks and the frame that crosses that, or else so many descriptors.
@pytest.mark.parametrize("driver, megabits, size, max_frames", [
    ("net_ixgbe", 10_000, 1500, 20), ("net_i40e", 25_000, 9000, 8), ("net_ice", 100_000, 4200, 36),
    ("net_iavf", 25_000, 1500, 25), ("mlx5_pci", 25_000, 4200, 64), ("net_unheard_of", 10_000, 1500, 127)])
def test_the_backlog_of_a_paused_nic_waits_in_the_switchs_queues(bed, driver, megabits, size, max_frames):
    net = start(bed, driver, megabits, more="qos: {watchdog: false, priorities: {3: {ecn: {min: 30KB, max: 60KB}}}}")
    sent = 0
    # The second round begins with a ring that has wrapped.
    for _ in range(2):
        net.nic.panel.is_paused = True
        net.other.send(frame(DATA, size), 400)
        net.other.send(frame(CNP, 100, dscp=48))
        wait_until(lambda: net.switch.port("other")["rx_frames"] % 1201 == 401, "the frames to be taken in")
        assert max_frames // 2 <= net.nic.panel.ring_bytes // (size + 14) <= max_frames

        net.nic.panel.is_paused = False
        frames = net.nic.wait_for(DATA, sent + 400)[sent:]
        assert sum(map(is_marked, frames)) > 100
        # Beyond the ring, a worker holds up to two bursts for a device.
        assert [CNP in data for data in net.nic.holding(b"...")[-401:]].index(True) <= max_frames + 64
        for sent in range(sent + 600, sent + 1201, 200):
            net.other.send(frame(DATA, size), 200)
            net.nic.wait_for(DATA, sent)
    assert net.switch.show("counters")["totals"]["dropped"] == 0


@pytest.mark.parametrize("driver, obeys, sends, warnings", [
    ("net_ixgbe", True, True, []),
    ("net_i40e", True, False, ["the NIC drops weft's pause frames"]),
    ("net_ice", False, None, ["can neither pass pause frames on nor turn PFC on", "may drop weft's pause frames"]),
    ("net_iavf", False, False, ["unless the NIC itself has PFC on", "the NIC drops weft's pause frames"]),
    ("mlx5_pci", False, None, ["unless the NIC itself has PFC on", "may drop weft's pause frames"])])
def test_pauses_pass_where_the_driver_can_and_the_switch_says_where_they_cannot(bed, driver, obeys, sends, warnings):
    net = start(bed, driver, more="qos: {watchdog: false, priorities: {3: {xoff: 20KB}}}")
    port = net.switch.port("nic")
    assert (port["pause_by"], port["sends_pauses"]) == ("weft" if obeys else "nic", sends)
    said = [line for line in net.switch.process.stderr.splitlines() if "pause frames" in line]
    assert len(said) == len(warnings)
    assert all(warning in line and "priorities 3" in line for warning, line in zip(warnings, said))

    net.nic.send(pause_frame(3, 1))
    net.other.panel.is_paused = True
    net.nic.send(frame(DATA), 200)
    wait_until(lambda: net.switch.priority("nic")["pauses_sent"], "the switch to pause its neighbour")
    net.other.panel.is_paused = False
    net.other.send(frame(LAST, to="ff:ff:ff:ff:ff:ff"))
    net.nic.wait_for(LAST)
    assert net.switch.priority("nic")["pauses_received"] == obeys
    assert bool(net.nic.holding(PFC)) == (sends is not False)


@contextlib.contextmanager
def held_off_its_core(switch, thread_name):
    """Stops one thread of the switch, as a debugger does."""
    seize, interrupt, detach, any_child = 0x4206, 0x4207, 17, 0x40000000
    thread, = (int(comm.parent.name) for comm in Path(f"/proc/{switch.process.pid}/task").glob("*/comm")
               if comm.read_text().strip() == thread_name)
    libc = ctypes.CDLL(None)
    if libc.ptrace(seize, thread, None, None) != 0:
        pytest.skip("ptrace is not allowed")
    libc.ptrace(interrupt, thread, None, None)
    os.waitpid(thread, any_child)
    try:
        yield
    finally:
        libc.ptrace(detach, thread, None, None)


def test_no_worker_sends_by_a_lossless_port_while_its_pauses_go_unread(bed):
    net = start(bed, "net_ixgbe", 10_000, "--workers", "2")
    net.other.send(frame(CNP))
    net.nic.wait_for(CNP)
    with held_off_its_core(net.switch, "weft-worker0"):
        # The other worker may still send this one, by the last beat that it has yet to hear.
        net.other.send(frame(LAST))
        time.sleep(0.1)
        net.other.send(frame(DATA), 20)
        time.sleep(0.1)
        assert len(net.nic.holding(DATA)) < 20
    net.nic.wait_for(DATA, 20)


def test_a_port_with_no_lossless_priority_is_not_warned_of_pauses(bed):
    assert "pause" not in start(bed, "net_ice", keys="qos: {preset: lossy}").switch.process.stderr


@pytest.mark.parametrize("driver", ["net_ice", "mlx5_pci"])
def test_it_starts_and_grows_without_hugepages(bed, driver):
    net = start(bed, driver, 100_000, "--eal=--no-huge")
    pool = net.switch.show("counters")["packet_pool"]["size"]
    net.switch.command("config", "apply", "--set", "qos.buffer=25MB")
    assert net.switch.show("counters")["packet_pool"]["size"] > pool
    # Deep in a queue, small frames move to the new pools.
    net.nic.panel.is_paused = True
    net.other.send(frame(DATA, 100, dscp=0), 1000)
    wait_until(lambda: net.switch.port("other")["rx_frames"] == 1000, "the frames to be taken in")
    net.nic.panel.is_paused = False
    net.nic.wait_for(DATA, 1000)


def test_it_asks_for_hugepages_if_other_ports_keep_the_packets_where_vfio_cannot_map_them(bed):
    nic, other = FakeNic(bed, "net_ice", 0), FakeNic(bed, "net_ice", 0)
    switch = launch(bed, nic, other, "--eal=--no-huge", more='  any: {attach: "dpdk:net_null0", vlan: 10}')
    bed.switches.remove(switch)
    assert switch.process.wait() == 2
    assert "reserve hugepages" in switch.process.stderr


def test_a_virtual_function_receives_multicast(bed):
    net = start(bed, "net_iavf")
    net.nic.send(frame(DATA, to="33:33:ff:00:00:01"))
    net.other.wait_for(DATA)
    assert "multicast" not in net.switch.process.stderr


def test_a_virtual_function_that_is_not_trusted_is_reported(bed):
    log = start(bed, "net_iavf", trusted=False).switch.process.stderr
    assert "cannot be promiscuous" in log and "ND, unnumbered BGP and LLDP will not work" in log


@pytest.mark.parametrize("driver", ["mlx5_pci", "net_i40e"])
def test_the_mtu_reaches_the_nic(bed, driver):
    net = start(bed, driver, keys="mtu: 9000")
    net.nic.send(frame(DATA, 9000))
    assert len(net.other.wait_for(DATA)[0]) == 9014
    assert "MTU" not in net.switch.process.stderr
