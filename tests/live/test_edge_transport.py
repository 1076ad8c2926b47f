"""The edge transport between two `weft run` processes. Linux's TCP is the judge of order and of loss."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from test_vxlan import UNDERLAYS, weft_facing_linux
from testbed import wait_until
from testbed.four_paths import HOSTS, VTEPS, FourPaths
from topologies import ALICE, BOB
from traffic import assert_both_ways, assert_tcp, kernel_counter

# Less than a lane may hold, so that TCP is never told to slow down by a drop.
WINDOW = 128_000


def four_paths_with_ordered_cables(bed, *options):
    """A veth queues frames on the CPU that sent them, so under load Linux itself reorders a flow. With GRO on at one
    end and TSO off at the other, all frames take one ring."""
    net = FourPaths(bed, "20M", *options)
    for where, device in ((net.alice, "eth0"), (net.bob, "eth0"), *((box, "host") for box in net.boxes)):
        where.run(f"ethtool -K {device} gro on tso off")
    return net


def assert_tcp_sees_no_gap(net, size):
    assert_tcp(net.alice, net.bob, HOSTS[1], size, window=WINDOW)
    assert kernel_counter(net.bob, "TcpExtTCPOFOQueue") == 0


def overlay(edge):
    return edge.show("counters")["overlay"]


def test_one_tcp_flow_takes_every_path_and_arrives_in_order(bed, workers):
    net = four_paths_with_ordered_cables(bed, *workers)
    assert_tcp_sees_no_gap(net, 3_000_000)

    ports = net.edges[0].show("counters")["ports"]
    assert all(ports[f"up{path}"]["tx_bytes"] > 150_000 for path in range(4))
    assert overlay(net.edges[1])["frames_reordered"] > 100
    lanes = [row for row in net.edges[0].show("flows") if row["transport"] == "uet" and row["direction"] == "out"]
    assert lanes and all(row["peer"] == VTEPS[1] for row in lanes)
    # The longest path takes 3.4 ms there and back.
    assert all(row["base_rtt_us"] >= 3400 for row in lanes)


@pytest.mark.parametrize("cut", [f"route replace blackhole {VTEPS[1]}", "link set dev edge0 down",
                                 "link set dev edge1 down"], ids=["silently", "near_link", "far_link"])
def test_cutting_a_path_during_a_transfer_loses_nothing(bed, cut):
    net = four_paths_with_ordered_cables(bed)
    with ThreadPoolExecutor(1) as pool:
        transfer = pool.submit(assert_tcp_sees_no_gap, net, 8_000_000)
        wait_until(lambda: overlay(net.edges[0])["frames_sent"] > 500, "the transfer to be under way")
        net.routers[0].ip(cut)
        assert not transfer.done()
        transfer.result()
    if "edge0" not in cut:
        assert overlay(net.edges[0])["retransmits"] > 0


@pytest.mark.parametrize("side", [0, 1], ids=["sender", "receiver"])
def test_an_edge_that_is_killed_and_restarted_is_picked_up_again(bed, side):
    net = FourPaths(bed, "20M")
    with ThreadPoolExecutor(1) as pool:
        transfer = pool.submit(assert_tcp, net.alice, net.bob, HOSTS[1], 4_000_000, window=WINDOW)
        wait_until(lambda: overlay(net.edges[0])["frames_sent"] > 500, "the transfer to be under way")
        bed.stop(net.edges[side], signal.SIGKILL)
        assert not transfer.done()
        net.start_edge(side)
        transfer.result()
    assert overlay(net.edges[1 - side])["peer_restarts"] == 1


def test_a_narrow_hop_in_the_core_costs_only_the_frames_that_do_not_fit(bed):
    net = FourPaths(bed, "20M")
    for router in net.routers:
        router.ip("link set dev edge1 mtu 1550")
    assert_tcp(net.alice, net.bob, HOSTS[1], window=WINDOW)
    assert "mtu 1472" in net.alice.run(f"ip route get {HOSTS[1]}")
    assert net.edges[0].drops("mtu_exceeded") > 0
    assert not any(edge.drops("uet_peer_lost") for edge in net.edges)


def test_a_vtep_that_is_not_a_peer_gets_plain_vxlan(bed):
    net = weft_facing_linux(bed, UNDERLAYS["ipv4"], 1500, 1550, "--set", "overlay={transport: uet, peers: 10.255.0.9}")
    assert_both_ways(net.alice, ALICE, net.bob, BOB)
    assert overlay(net.switch)["frames_sent"] == 0
