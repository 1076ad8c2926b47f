"""`weft rdma` on two hosts that `weft run` joins."""

import signal

import pytest
from labs import RPING_PORT, assert_pingpong_ends, assert_rping_ends, living_processes, wait_for_no_process_but
from testbed import WEFT, perftest
from testbed.lab import EXCHANGE_PORT, has_port
from topologies import ALICE, BOB, BOB6, bridged


def rdma(bed, host, *command, options=()):
    # Programs that are not ours leak.
    return bed.start(host, "env", "ASAN_OPTIONS=detect_leaks=0", WEFT, "rdma", "--interface", "eth0", *options, "--",
                     *command)


def serve(bed, host, *command, port=EXCHANGE_PORT, options=()):
    server = rdma(bed, host, *command, options=options)
    server.wait_for(lambda: has_port(server, port), f"a server on port {port}")
    return server


def assert_pingpong(bed, server, client, address, kind, *options, rdma_options=()):
    command = f"ibv_{kind}_pingpong", "-g", 0, "-c", "-n", 50, "-s", 1000, *options
    assert_pingpong_ends((serve(bed, server, *command, options=rdma_options),
                          rdma(bed, client, *command, address, options=rdma_options)), 50)


def assert_rping(bed, server, client, address):
    command = "rping", "-a", address, "-V", "-C", 10, "-S", 5000
    assert_rping_ends((serve(bed, server, *command, "-s", port=RPING_PORT), rdma(bed, client, *command, "-c", "-v")),
                      10)


@pytest.mark.parametrize("kind", ["rc", "ud"])
def test_pingpong_crosses_the_switch_on_the_lossless_priority(bed, workers, kind):
    net = bridged(bed, *workers)
    assert_pingpong(bed, net.bob, net.alice, BOB, kind, "-e")
    assert net.switch.priority("bob")["tx_frames"] >= 50


def test_dscp_chooses_the_priority(bed):
    net = bridged(bed)
    assert_pingpong(bed, net.bob, net.alice, BOB, "rc", rdma_options=("--dscp", 48))
    assert net.switch.priority("bob", priority=6)["tx_frames"] >= 50
    assert net.switch.priority("bob")["tx_frames"] == 0


@pytest.mark.parametrize("address", [BOB, BOB6], ids=["ipv4", "ipv6"])
def test_rping_crosses_the_switch(bed, address):
    net = bridged(bed)
    assert_rping(bed, net.bob, net.alice, address)
    assert net.switch.priority("bob")["tx_frames"] >= 50


def test_addresses_added_after_the_device_opened_carry_data(bed):
    net = bridged(bed)
    program = WEFT.parent / "tests" / "verbs-tests"
    serve(bed, net.bob, program, "--serve", port=7471)
    net.bob.add_addresses("192.0.2.2/24")
    assert "[       OK ]" in rdma(bed, net.alice, program, "--gtest_filter=NewAddress.*").output()
    assert net.switch.priority("alice")["tx_frames"] >= 12, "the 12 KB that were read should have crossed the switch"


def test_a_listener_hears_on_an_ipv6_address_that_comes_later(bed):
    net = bridged(bed)
    command = "rping", "-V", "-C", 10, "-S", 5000
    server = serve(bed, net.bob, *command, "-s", "-a", "::", port=RPING_PORT)
    net.bob.add_addresses("fd00::22/64")
    assert_rping_ends((server, rdma(bed, net.alice, *command, "-c", "-v", "-a", "fd00::22")), 10)


def test_two_programs_on_one_interface_reach_each_other(bed):
    net = bridged(bed)
    assert_pingpong(bed, net.alice, net.alice, ALICE, "rc")
    assert_rping(bed, net.alice, net.alice, ALICE)


def test_it_obeys_the_switchs_pauses(bed):
    # A sender that ignored them would be 1MB ahead by the end. The headroom lets either process be 100 ms late.
    net = bridged(bed, config="""
        ports:
          alice: {attach: "af_packet:alice", vlan: 10, speed: 40M}
          bob: {attach: "af_packet:bob", vlan: 10, speed: 10M}
        qos: {priorities: {3: {ecn: false, xoff: 30KB, xon: 15KB, headroom: 600KB}}, watchdog: false}
        """)
    command, options = ("ib_write_bw", "-F", "-n", 20, "-u", 20), ("--speed", "40M", "--congestion", "none")
    run = perftest.Run(serve(bed, net.bob, *command, options=options),
                       rdma(bed, net.alice, *command, BOB, options=options))
    assert run.figures()[:2] == [65536, 20]
    assert net.switch.priority("alice")["pauses_sent"] > 0
    assert net.switch.priority("bob")["tx_frames"] == 20 * 64
    assert not {"headroom_overrun", "buffer_full", "queue_full"} & set(net.switch.show("counters")["drops"])


@pytest.fixture
def host(bed):
    return bed.host(bed.box(), "alice", f"{ALICE}/24")


def test_the_card_is_in_dev_and_sys_with_its_counters(bed):
    net = bridged(bed)
    server = serve(bed, net.bob, "ibv_uc_pingpong", "-g", 3, "-n", 50, "-s", 1000)
    script = f"""
        test -c /dev/infiniband/weft0 && ibv_uc_pingpong -g 3 -n 50 -s 1000 {BOB} || exit
        until [ $(cat /sys/class/infiniband/weft0/ports/1/counters/port_rcv_packets) = 50 ]; do sleep 0.02; done
        ibstat"""
    assert "State: Active" in rdma(bed, net.alice, "sh", "-c", script).output()
    server.output()


def test_the_hub_ends_with_its_program(bed, host):
    before = living_processes()
    assert "weft0" in rdma(bed, host, "ibv_devices").output()
    wait_for_no_process_but(before)

    server = serve(bed, host, "rping", "-s", port=RPING_PORT)
    assert len(living_processes() - before - {server.pid}) == 1
    server.stop(signal.SIGKILL)
    wait_for_no_process_but(before)


@pytest.mark.parametrize("command, status", [(("sh", "-c", "exit 7"), 7), (("no-such-program",), 127), (("/",), 126)])
def test_the_status_is_the_programs(bed, host, command, status):
    assert rdma(bed, host, *command).wait() == status


@pytest.mark.parametrize("arguments, message", [
    ("--interface eth9 -- true", "there is no interface 'eth9'"),
    ("--interface lo -- true", "not an Ethernet interface"),
    ("--interface eth0", "name a program"),
    ("-- true", "--interface"),
    ("--interface eth0 --dscp 64 -- true", "--dscp"),
    ("--interface eth0 --speed fast -- true", "--speed"),
    ("--interface eth0 --congestion nscc -- true", "dcqcn"),
])
def test_bad_input_is_explained_with_status_125(bed, host, arguments, message):
    refused = bed.start(host, WEFT, "rdma", *arguments.split())
    assert refused.wait() == 125
    assert message in refused.stderr


@pytest.mark.parametrize("change, prefix, message", [
    ("address flush dev eth0", "", "has no address"),
    ("link set dev eth0 mtu 200", "", "too small for RoCE"),
    ("link set dev eth0 up", "setpriv --bounding-set -net_raw --inh-caps -net_raw", "CAP_NET_RAW"),
], ids=["no_address", "tiny_mtu", "no_privilege"])
def test_an_interface_that_cannot_be_used_is_explained(bed, host, change, prefix, message):
    host.ip(change)
    refused = bed.start(host, *prefix.split(), WEFT, "rdma", "--interface", "eth0", "--", "true")
    assert refused.wait() == 125
    assert message in refused.stderr
