"""Two Soft-RoCE guests through weft's edge. They have no DCQCN, ignore pause, and need their packets in order."""

import statistics
import time
from types import SimpleNamespace

import pytest
from programs import perftest, pingpong, recoveries, rping, serve
from testbed import wait_until

# An ACK timeout of 4 s, so that rxe sends again because of a loss, and never because of a queue or a busy machine.
PATIENT = "-u 20"
BOTTLENECK = 4_000_000
VTEPS = ("10.255.0.1", "10.255.0.2")
DELAYS = ("200us", "1200us", "2200us", "3200us")


def transfer(guests, program, watch=lambda: None):
    """Runs alice against bob. Gives how far each one's counters moved, and what `watch` saw meanwhile."""
    alice, bob = guests.alice, guests.bob
    alice.wait_to_reach(bob.address)
    before = alice.counters(), bob.counters()
    server = serve(bob, program)
    client = alice.start(f"{program.client} {bob.address}")
    seen = []

    def has_ended():
        seen.append(watch())
        time.sleep(0.05)  # watching must leave the guests some CPU
        return not client.running

    wait_until(has_ended, f"{client} to end", timeout=90)
    assert client.wait() == 0, client.stdout
    assert server.wait() == 0, server.stdout
    run = SimpleNamespace(alice=alice.counters() - before[0], bob=bob.counters() - before[1], seen=seen)
    assert run.bob["rcvd_pkts"] + run.bob["sent_pkts"] >= program.packets
    return run


def congested(bed, guests, dcqcn):
    """rxe keeps at most 140 KB in flight, where the default thresholds would mark few of its frames."""
    return bed.switch(guests.box, f"""
        ports:
          alice: {{attach: "af_packet:alice", vlan: 10, speed: 20M, dcqcn: {dcqcn}}}
          bob: {{attach: "af_packet:bob", vlan: 10, speed: {BOTTLENECK // 1000}K, dcqcn: {dcqcn}}}
        qos:
          priorities:
            3: {{ecn: {{min: 10KB, max: 60KB, probability: 100%}}}}
        """)


def test_soft_roce_alone_answers_no_mark(bed, guests):
    switch = congested(bed, guests, dcqcn=False)
    program = perftest("write", 16384, 60, f"{PATIENT} --tclass 106")
    transfer(guests, program)
    assert switch.priority("bob")["ecn_marked"] > program.packets / 2
    assert switch.priority("alice", 6)["tx_frames"] == 0  # where a CNP of bob's would go


@pytest.mark.parametrize("operation", ["write", "send"])
def test_the_edge_slows_a_guest_and_loses_nothing(bed, guests, operation):
    switch = congested(bed, guests, dcqcn=True)
    program = perftest(operation, 16384, 200, PATIENT)
    run = transfer(guests, program, watch=lambda: switch.show("flows"))

    bottleneck = switch.priority("bob")
    edge = switch.show("counters")["ports"]["alice"]["dcqcn"]
    rates = [flow["rate_bps"] for flows in run.seen for flow in flows if flow["port"] == "alice" and flow["cnps"]]
    assert bottleneck["ecn_marked"] > 0
    assert edge["cnps_received"] == bottleneck["cnps_sent"] > 0
    assert edge["frames_paced"] > program.packets / 2
    assert min(rates) < BOTTLENECK and statistics.median(rates) < 2 * BOTTLENECK

    assert switch.show("counters")["totals"]["dropped"] == 0
    # rxe checks the ICRC before it counts a packet, so the edge's rewriting has left that whole.
    assert run.bob["rcvd_pkts"] == run.alice["sent_pkts"] == program.packets
    assert recoveries(run.alice + run.bob) == {}


def two_edges(bed, guests, transport, loss):
    """alice -- edge 0 == four links of unequal delay == edge 1 -- bob."""
    box = guests.box
    for path in range(len(DELAYS)):
        bed.cable(box, f"edge0up{path}", box, f"edge1up{path}", mtu=1600)
        bed.callback(box.ip, f"link delete dev edge0up{path}")

    def edge(side, guest):
        uplinks = "".join(f"""
              up{path}: {{attach: "af_packet:edge{side}up{path}", address: 10.0.{path}.{side}/31, speed: 10M,
                          delay: {delay}, loss: {loss}%}}""" for path, delay in enumerate(DELAYS))
        return bed.switch(box, f"""
            loopback: {VTEPS[side]}
            overlay: {{transport: {transport}, peers: [{", ".join(VTEPS)}]}}
            ports:
              host: {{attach: "af_packet:{guest.name}", vlan: 10}}{uplinks}
            vlans:
              10: {{vni: 100, flood: [{", ".join(VTEPS)}]}}
            routes:
              {VTEPS[1 - side]}/32: [{", ".join(f"10.0.{path}.{1 - side}" for path in range(len(DELAYS)))}]
            """)

    return edge(0, guests.alice), edge(1, guests.bob)


def overlay_total(edges, counter):
    return sum(edge.show("counters")["overlay"][counter] for edge in edges)


@pytest.mark.parametrize("loss", [0, 2], ids=["clean", "lossy"])
@pytest.mark.parametrize("operation", ["write", "read"])
def test_one_queue_pair_is_sprayed_and_sees_no_gap(bed, guests, operation, loss):
    edges = two_edges(bed, guests, "uet", loss)
    program = perftest(operation, 16384, 150, PATIENT)
    run = transfer(guests, program)

    assert recoveries(run.alice + run.bob) == {}
    assert (run.alice["sent_pkts"], run.bob["sent_pkts"]) == (run.bob["rcvd_pkts"], run.alice["rcvd_pkts"])
    sender, receiver = edges if operation == "write" else reversed(edges)
    ports = sender.show("counters")["ports"]
    if not overlay_total([sender], "timeouts"):  # after one, REPS keeps to the paths that it knows
        assert all(ports[f"up{path}"]["tx_bytes"] > 50_000 for path in range(len(DELAYS)))
    assert overlay_total([sender], "frames_sent") >= program.packets
    assert overlay_total([receiver], "frames_reordered") > 0
    if loss:
        assert sender.drops("fault_loss") > 0 and overlay_total([sender], "retransmits") > 0


@pytest.mark.parametrize("program", [pingpong("rc", 8192, 40), pingpong("ud", 1024, 250), rping(16384, 15)],
                         ids=["rc_pingpong", "ud_pingpong", "rping"])
def test_the_edge_transport_repairs_loss_for_other_programs(bed, guests, program):
    """UD never sends again, so it ends only if every loss is repaired. The others may time out on a busy machine."""
    edges = two_edges(bed, guests, "uet", loss=3)
    run = transfer(guests, program)
    assert sum(edge.drops("fault_loss") for edge in edges) > 0 and overlay_total(edges, "retransmits") > 0
    assert run.alice["out_of_seq_request"] == run.bob["out_of_seq_request"] == 0


def test_over_plain_vxlan_the_same_loss_reaches_soft_roce(bed, guests):
    """Shows that the counters which must stay at zero above do move."""
    two_edges(bed, guests, "vxlan", loss=2)
    run = transfer(guests, perftest("write", 16384, 40, "-t 2"))
    assert run.bob["out_of_seq_request"] > 0 and run.alice["rcvd_seq_err"] > 0
