"""A switch or a lab that is kept from the CPU does not make up for it in a burst, nor take it for a pause storm."""

import itertools

import pytest
from labs import start_resident
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from testbed import wait_until
from topologies import ALICE, BOB, bridged
from traffic import LOSSLESS_TOS, PORT, assert_ping, repeating, udp_receiver, udp_sender
from wire import Wire, pause_frame

PAYLOAD = b"load" * 250
FRAME_SECONDS = (len(PAYLOAD) + 66) * 8 / 1e6  # at 1M, with its headers, FCS, preamble and gap
# A switch makes up 10 ms and a lab 20. That counts twice if it loses its core between the clock and the wire.
MOST_MADE_UP_SECONDS = 0.04 + 4 * FRAME_SECONDS


def longest_burst(times):
    """How far, in seconds, any run of the frames got ahead of a link of 1M. A busy machine can only lessen it."""
    gaps = (later - earlier for earlier, later in itertools.pairwise(times))
    return max(itertools.accumulate(gaps, lambda ahead, gap: max(0, ahead + FRAME_SECONDS - gap), initial=0))


def assert_no_burst(bed, sender, receiver, frame, backlog, stall):
    """`backlog` gives the number of frames that wait. There are more than the stall could make up for."""
    wire = Wire(bed, receiver)
    with repeating(sender, [bytes(frame)] * 100, 30 * FRAME_SECONDS):
        wait_until(lambda: backlog() > 80 and wire.times_of(PAYLOAD), "a backlog")
        stall()
        before = len(wire.times_of(PAYLOAD))
        wait_until(lambda: len(wire.times_of(PAYLOAD)) > before + 40, "the frames to flow again")
    assert longest_burst(wire.times_of(PAYLOAD)) < MOST_MADE_UP_SECONDS


def alice_to_bob(net, tos=0):
    return Ether(src=net.alice.link()["address"], dst=net.bob.link()["address"]) / IP(src=ALICE, dst=BOB, tos=tos)


def frames_queued(server):
    return sum(queue["queue_bytes"] for queue in server.show("queues")) // len(PAYLOAD)


def test_a_shaped_port_makes_no_burst(bed, stall):
    net = bridged(bed, "--set", "ports.bob.speed=1M", *stall.options)
    assert_no_burst(bed, net.alice, net.bob, alice_to_bob(net) / UDP() / PAYLOAD,
                    lambda: frames_queued(net.switch), lambda: stall(net.switch.process, 0.5))


def test_a_flow_that_dcqcn_has_cut_makes_no_burst(bed, stall):
    net = bridged(bed, "--set", "ports.alice.dcqcn={max_rate: 2M, min_rate: 1M, rate_timer: 1000s}",
                  "--set", "ports.bob.dcqcn=true", *stall.options)
    assert_ping(net.alice, BOB)

    def send(tos, payload):
        return alice_to_bob(net, tos) / UDP(sport=0xC001, dport=4791, chksum=0) / BTH(opcode=4, dqpn=0x22) / payload

    Wire(bed, net.alice).send(send(tos=3, payload=b"mark"))
    wait_until(lambda: [flow for flow in net.switch.show("flows") if flow["rate_bps"] == 1e6], "the flow to be cut")
    assert_no_burst(bed, net.alice, net.bob, send(tos=0, payload=PAYLOAD),
                    lambda: net.switch.show("flows")[0]["frames_waiting"], lambda: stall(net.switch.process, 0.5))


def test_a_lab_makes_no_burst(bed, up, stall):
    lab = up("topology: {shape: star, hosts: 3, speed: 1G, links: [{ends: [leaf0, h1], speed: 1M}]}")
    h0, h1 = (bed.namespace(of_process=start_resident(lab, host).pid) for host in ("h0", "h1"))
    if stall.options:
        lab.start("h2", "ping", "-q", "-f", "-l", 20, "h0")  # keeps it busy
    frame = (Ether(src=lab.host("h0")["mac"], dst=lab.show("ports", "--switch", "leaf0")[0]["mac"])
             / IP(src=lab.host("h0")["address"], dst=lab.host("h1")["address"]) / UDP() / PAYLOAD)
    assert_no_burst(bed, h0, h1, frame, lambda: frames_queued(lab.server), lambda: stall(lab.process, 0.5))


def test_a_pause_that_spans_a_stall_is_no_storm(bed, stall):
    net = bridged(bed, "--set", "ports.bob.speed=40M", "--set", "qos.watchdog.detect=2s", *stall.options)
    assert_ping(net.alice, BOB)
    [before] = net.switch.show("counters")["workers"]
    with udp_receiver(net.bob, BOB) as receiver, udp_sender(net.alice, BOB, LOSSLESS_TOS) as sender:
        # Renewed all the while. A single pause would simply have run out, and so prove nothing.
        with repeating(net.bob, [pause_frame(priority=3, quanta=0xffff)], 0.05):
            wait_until(lambda: net.switch.priority("bob")["pauses_received"], "the pause to arrive")
            sender.sendto(PAYLOAD, (BOB, PORT))
            wait_until(lambda: frames_queued(net.switch), "the frame to be held")
            stall(net.switch.process, 2.2)
            assert frames_queued(net.switch) == 1
        Wire(bed, net.bob).send(pause_frame(priority=3, quanta=0))
        assert receiver.recv(2000) == PAYLOAD
    [after] = net.switch.show("counters")["workers"]
    assert after["stalls"] > before["stalls"] and after["late_us"] > before["late_us"] + 1e6
    assert net.switch.priority("bob")["watchdog_trips"] == 0


@pytest.mark.large
def test_a_guest_that_is_held_back_across_a_stall_loses_nothing(bed, stall):
    """Its ring is left unread for as long as the watchdog would wait, and the stall is no part of that."""
    box, guest_box = bed.box(), bed.box()
    alice, bob = bed.host(guest_box, "alice", f"{ALICE}/24"), bed.host(box, "bob", f"{BOB}/24")
    switch = bed.switch(box, f"""
        ports:
          vm: {{attach: "vhost:{bed.folder}/vm.sock", vlan: 10, mtu: 1500, speed: 40M}}
          bob: {{attach: "af_packet:bob", vlan: 10, speed: 40M}}
        qos: {{watchdog: {{detect: 3s}}, priorities: {{3: {{xoff: 10KB, xon: 5KB, headroom: 35KB}}}}}}
        """, *stall.options)
    bed.switch(guest_box, f"""
        ports:
          alice: {{attach: "af_packet:alice", vlan: 10}}
          host: {{attach: "virtio:{bed.folder}/vm.sock", vlan: 10, mtu: 1500}}
        qos: {{preset: lossy}}
        """)
    alice.wait_to_reach(BOB)
    wire, sent = Wire(bed, bob), 100
    with udp_sender(alice, BOB, LOSSLESS_TOS) as sender, repeating(bob, [pause_frame(priority=3, quanta=0xffff)], 0.05):
        wait_until(lambda: switch.priority("bob")["pauses_received"], "the pause to arrive")
        for _ in range(sent):
            sender.sendto(PAYLOAD, (BOB, PORT))
        wait_until(lambda: switch.priority("vm")["pauses_sent"], "the guest to be paused")
        stall(switch.process, 3.2)
        assert 0 < frames_queued(switch) < sent
    wire.send(pause_frame(priority=3, quanta=0))
    wait_until(lambda: len(wire.times_of(PAYLOAD)) + switch.drops("headroom_overrun") == sent, "every frame")
    assert switch.drops("headroom_overrun") == 0
