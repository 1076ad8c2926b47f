"""Devices that are slow, full, hung or too small. None may wedge a port, or lose a frame without a name."""

import os
import signal

import pytest
from testbed import WEFT, wait_until
from topologies import ALICE, BOB, BRIDGE, bridged, two_hosts, wait_for_link
from traffic import LOSSLESS_TOS, PORT, assert_ping, kernel_counter, udp_sender


def send_datagrams(host, count, tos=LOSSLESS_TOS):
    with udp_sender(host, BOB, tos) as sender:
        for _ in range(count):
            sender.sendto(bytes(1400), (BOB, PORT))


def wait_for_datagrams(host, count):
    wait_until(lambda: kernel_counter(host, "UdpNoPorts") == count, f"{count} datagrams to arrive")


def two_switches(bed, near_link, far_link, far_host=""):
    """alice -- near == far -- bob. `near_link` and `far_link` are the ports between them."""
    near_box, far_box = bed.box(), bed.box()
    bed.cable(near_box, "link", far_box, "link")
    alice, bob = bed.host(near_box, "host", f"{ALICE}/24", mtu=9000), bed.host(far_box, "host", f"{BOB}/24")
    near, far = (bed.switch(box, f"""
        ports:
          host: {{attach: "af_packet:host", vlan: 10, {host}}}
          link: {{vlan: 10, {link}}}
        """) for box, link, host in ((near_box, near_link, ""), (far_box, far_link, far_host)))
    alice.wait_to_reach(BOB)
    return alice, near, far, bob


def test_a_slow_drain_downstream_does_not_trip_the_watchdog(bed):
    link = 'attach: "af_packet:link", speed: 1G'
    alice, near, far, bob = two_switches(bed, link, link, far_host="speed: 10M")
    # While it is stopped the far switch cannot pause, so its headroom fills with more than 200 ms of frames.
    far.process.suspend()
    send_datagrams(alice, 900)
    wait_until(lambda: near.priority("link")["tx_frames"] == 900, "the first frames to cross")
    far.process.send(signal.SIGCONT)
    wait_until(lambda: near.priority("link")["pauses_received"], "a pause")
    send_datagrams(alice, 100)

    wait_for_datagrams(bob, 1000)
    assert near.priority("link")["watchdog_trips"] == 0


def test_a_full_qdisc_makes_the_switch_queue(bed):
    net = bridged(bed)
    assert_ping(net.alice, BOB)
    net.box.run("tc qdisc add dev bob root tbf rate 20mbit burst 5k limit 100k")
    send_datagrams(net.alice, 300)
    wait_for_datagrams(net.bob, 300)
    assert net.switch.priority("bob")["peak_queue_bytes"] > 0


def test_frames_that_the_kernel_had_no_room_for_are_counted(bed):
    box = bed.box()
    alice, bob = two_hosts(bed, box)
    switch = bed.switch(box, BRIDGE)
    assert_ping(alice, BOB)
    switch.process.suspend()
    send_datagrams(alice, 5000, tos=0)
    switch.process.send(signal.SIGCONT)
    wait_until(lambda: switch.drops("rx_overrun") + kernel_counter(bob, "UdpNoPorts") >= 5000, "every frame's end")
    assert switch.drops("rx_overrun") >= 5000 - 4096


def test_a_frame_too_long_for_a_guest_is_dropped_and_the_next_passes(bed):
    socket = bed.folder / "link.sock"
    alice, near, _, _ = two_switches(bed, f'attach: "vhost:{socket}"',
                                     f'attach: "virtio:{socket},mrg_rxbuf=0", mtu: 1500')
    with udp_sender(alice, BOB) as sender:
        sender.sendto(bytes(4000), (BOB, PORT))
    assert_ping(alice, BOB)
    assert near.drops("mtu_exceeded") == 1


def test_a_hung_back_end_does_not_keep_the_switch_from_stopping(bed):
    socket = bed.folder / "link.sock"
    _, near, far, _ = two_switches(bed, f'attach: "vhost:{socket}"', f'attach: "virtio:{socket}"')
    near.process.suspend()
    try:
        assert bed.stop(far) == 1
    finally:
        near.process.send(signal.SIGCONT)
    assert not far.socket.exists()


def test_a_dpdk_driver_that_limits_only_the_frame_length_sets_the_mtu(bed):
    box = bed.box()
    alice, _ = two_hosts(bed, box)
    switch = bed.switch(box, """
        ports:
          alice: {attach: "af_packet:alice", vlan: 10}
          bob: {attach: "dpdk:net_af_packet0,iface=bob", vlan: 10}
        """)
    wait_for_link(switch, "bob", "up")
    assert_ping(alice, BOB)
    assert switch.port("bob")["mtu"] <= 1500


@pytest.mark.parametrize("staying, leaving", [("server", "client"), ("client", "server")])
def test_a_memif_peer_that_dies_in_mid_burst_does_not_take_the_switch_along(bed, staying, leaving):
    def start(role, *options, program=(WEFT,)):
        return bed.switch(bed.box(), f"""
            ports:
              peer: {{attach: "memif:{bed.folder}/link.sock,role={role}", vlan: 10}}
            """, *options, program=program)

    # On one core, the driver's thread handles the loss by preempting the worker, which is nearly always in the driver.
    switch = start(staying, "--spin", program=("taskset", "--cpu-list", min(os.sched_getaffinity(0)), WEFT))
    for _ in range(8):
        peer = start(leaving)
        wait_for_link(switch, "peer", "up")
        bed.stop(peer, signal.SIGKILL)
        wait_for_link(switch, "peer", "down")
