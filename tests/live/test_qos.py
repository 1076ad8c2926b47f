"""PFC, ECN, the watchdog and impairments on real traffic. Replay tests check the exact figures."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from testbed import wait_until
from topologies import ALICE, BOB, CAROL, bridged
from traffic import LOSSLESS_PING, LOSSLESS_TOS, PORT, assert_ping, assert_tcp, kernel_counter, udp_receiver, udp_sender
from wire import Wire, pause_frame

CONGESTION_DROPS = {"headroom_overrun", "buffer_full", "queue_full", "pfc_watchdog", "rx_overrun", "credit_overrun"}
LONGEST_PAUSE = pause_frame(priority=3, quanta=0xffff)


def incast(bed, workers, leaf1_priority, leaf2_priority, uplink="{}"):
    """alice and bob -- leaf1 == VXLAN at 100M == leaf2 -- carol at 20M"""
    box1, box2 = bed.box(), bed.box()
    bed.cable(box1, "uplink", box2, "uplink", mtu=1550)
    senders = bed.host(box1, "alice", f"{ALICE}/24"), bed.host(box1, "bob", f"{BOB}/24")
    carol = bed.host(box2, "carol", f"{CAROL}/24")
    leaf1 = bed.switch(box1, f"""
        loopback: 10.0.0.0
        ports:
          alice: {{attach: "af_packet:alice", vlan: 10}}
          bob: {{attach: "af_packet:bob", vlan: 10}}
          uplink: {{attach: "af_packet:uplink", address: 10.0.0.0/31, speed: 100M, qos: {uplink}}}
        vlans: {{10: {{vni: 100, flood: [10.0.0.1]}}}}
        qos: {{priorities: {{3: {leaf1_priority}}}, watchdog: false}}
        """, *workers)
    leaf2 = bed.switch(box2, f"""
        loopback: 10.0.0.1
        ports:
          carol: {{attach: "af_packet:carol", vlan: 10, speed: 20M}}
          uplink: {{attach: "af_packet:uplink", address: 10.0.0.1/31, speed: 100M, qos: {uplink}}}
        vlans: {{10: {{vni: 100, flood: [10.0.0.0]}}}}
        qos: {{priorities: {{3: {leaf2_priority}}}, watchdog: false}}
        """, *workers)

    def transfer(sender, port):
        sender.wait_to_reach(CAROL)
        sender.ip("route replace 192.168.0.0/24 dev eth0 congctl cubic")  # BBR would keep the queue short
        # Linux ignores pause, so only the window keeps a sender within what leaf1 can hold.
        assert_tcp(sender, carol, CAROL, tos=LOSSLESS_TOS, port=port, window=200_000)

    with ThreadPoolExecutor() as pool:
        list(pool.map(transfer, senders, (PORT, PORT + 1)))
    return leaf1, leaf2, carol


def test_pfc_between_two_switches_loses_nothing(bed, workers):
    # Headroom covers both windows, so that the result does not depend on how soon leaf1 is given a CPU.
    leaf1, leaf2, _ = incast(bed, workers, "{ecn: false, xoff: 1MB, xon: 500KB}",
                             "{ecn: false, xoff: 30KB, xon: 15KB, headroom: 600KB}")
    assert leaf2.priority("uplink")["pauses_sent"] > 0
    assert leaf1.priority("uplink")["pauses_received"] > 0
    assert leaf1.priority("uplink")["paused_us"] > 0
    assert leaf1.priority("uplink", priority=0)["paused_us"] == 0
    for leaf in (leaf1, leaf2):
        assert not CONGESTION_DROPS & set(leaf.show("counters")["drops"])


def test_credits_between_two_switches_lose_nothing_and_need_no_pause(bed, workers):
    leaf1, leaf2, _ = incast(bed, workers, "{ecn: false}", "{ecn: false}",
                             uplink="{priorities: {3: {pfc: false, credits: 30KB}}}")
    assert leaf1.priority("uplink")["credit_wait_us"] > 0
    assert leaf2.priority("carol")["peak_queue_bytes"] <= 30_000
    assert leaf2.priority("uplink")["pauses_sent"] == 0
    for leaf in (leaf1, leaf2):
        assert not CONGESTION_DROPS & set(leaf.show("counters")["drops"])


def test_marks_on_the_tunnel_reach_the_receiving_host(bed):
    leaf1, leaf2, carol = incast(bed, (), "{ecn: {min: 3KB, max: 6KB, probability: 100%}}", "{ecn: false}")
    assert leaf2.priority("carol")["ecn_marked"] == 0
    assert 0 < kernel_counter(carol, "IpExtInCEPkts") <= leaf1.priority("uplink")["ecn_marked"]


def with_slow_port(bed, speed, detect, *options):
    net = bridged(bed, *options, config=f"""
        ports:
          alice: {{attach: "af_packet:alice", vlan: 10}}
          bob: {{attach: "af_packet:bob", vlan: 10, speed: {speed}}}
        qos: {{watchdog: {{detect: {detect}, restore: 200ms}}}}
        """)
    assert_ping(net.alice, BOB)
    return net


def test_a_pause_storm_trips_the_watchdog_and_the_port_recovers(bed, workers):
    net = with_slow_port(bed, "100M", "400ms", *workers)  # one pause lasts 336 ms
    wire = Wire(bed, net.bob)
    sender = bed.enter_context(udp_sender(net.alice, BOB, LOSSLESS_TOS))
    storm_over = False

    def storm():
        while not storm_over:
            wire.send(LONGEST_PAUSE)
            sender.sendto(bytes(1000), (BOB, PORT))
            time.sleep(0.01)

    with ThreadPoolExecutor(1) as pool:
        storming = pool.submit(storm)
        try:
            wait_until(lambda: net.switch.drops("pfc_watchdog"), "the watchdog to drop")
            assert_ping(net.alice, BOB)  # priority 0 is unharmed
        finally:
            storm_over = True
        storming.result()

    assert net.switch.priority("bob")["watchdog_trips"] > 0
    net.alice.wait_to_reach(BOB, LOSSLESS_PING)


def test_delay_holds_every_frame(bed):
    net = bridged(bed, "--set", "ports.bob.delay=50ms")
    round_trips = net.alice.round_trips(BOB, "-c 5 -i 0.02 -w 20")
    assert len(round_trips) >= 5
    assert min(round_trips) >= 50


@pytest.mark.parametrize("percent, fewest, most", [(25, 20, 80), (100, 200, 200)])  # five deviations either way
def test_loss_drops_its_share_and_counts_each_frame(bed, percent, fewest, most):
    net = bridged(bed, "--set", f"ports.bob.loss={percent}%")
    wire = Wire(bed, net.bob)
    for host in (net.alice, net.bob):
        host.sysctl("net.ipv6.conf.eth0.disable_ipv6", 1)  # so that only the test's frames are lost
    net.alice.ip(f"neighbor replace {BOB} lladdr {net.bob.link()['address']} dev eth0")
    with udp_receiver(net.bob, BOB), udp_sender(net.alice, BOB) as sender:
        for _ in range(200):
            sender.sendto(b"may be lost", (BOB, PORT))
        wait_until(lambda: len(wire.holding(b"may be lost")) + net.switch.drops("fault_loss") >= 200,
                   "every frame to arrive or be counted")
    assert fewest <= 200 - len(wire.holding(b"may be lost")) <= most
