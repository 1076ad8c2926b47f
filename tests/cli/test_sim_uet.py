"""UET hosts, spraying and adaptive routing in labs."""

import pytest
from htsim_rows import HOSTS, ROWS, difference, run_row
from labs import EXAMPLES, finding, flow, incast, leaf_spine, permutation, run_file, share_of_ideal, simulate, star
from uet import assert_tshark_agrees

ADAPTIVE = {"balance": "adaptive"}
NON_BLOCKING = leaf_spine(16, 8, 8)


def simulate_uet(weft, topology, *workload, **more):
    return simulate(weft, topology, *workload, transport="uet", **more)


@pytest.mark.parametrize("operation", ["write", "send", "read"])
@pytest.mark.parametrize("addressing", ["ipv4", "ipv6"])
def test_one_flow_takes_its_ideal_time(weft, operation, addressing):
    result = simulate_uet(weft, leaf_spine(2, 2, 1), flow("h0", "h1", "1MB", op=operation), addressing=addressing)
    assert result["verified"]["bytes"] == 1_000_000 and result["retransmits"] == 0
    assert share_of_ideal(result) > 0.97


@pytest.mark.parametrize("hosts", [{}, {"congestion": "rccc"}, {"congestion": "nscc+rccc"}, {"delivery": "rod"},
                                   {"paths": "oblivious"}], ids=str)
def test_every_byte_is_placed_whatever_the_links_do(weft, hosts):
    faults = [{"link": "leaf0-spine0", "loss": "2%"}, {"link": "leaf0-spine1", "duplicate": "5%"},
              {"link": "spine1-leaf1", "reorder": "5%"}, {"link": "leaf1-spine2", "down": True, "at": "30us"}]
    result = simulate_uet(weft, leaf_spine(2, 3, 3), incast("h0-h2", "h3", "500KB"),
                          flow("h4", "h0", "500KB", op="read"), hosts=hosts, faults=faults)
    assert result["flows_done"] == 4 and result["verified"]["bytes"] == 2_000_000 and result["retransmits"] > 0


def test_an_incast_is_trimmed_and_not_dropped_and_tshark_reads_it(weft):
    result = simulate_uet(weft, star(9), incast("h0-h7", "h8", "200KB"), flags=["--capture", "leaf0-h8=link.pcap"])
    assert result["drops"] == {} and result["pauses"] == 0 and result["retransmits"] == result["trims"] > 0
    assert finding(result, "trims")["links"] == ["leaf0-h8"] and share_of_ideal(result) > 0.9
    frames = assert_tshark_agrees(weft, "link.pcap")
    assert sum(frame["uet"]["trimmed"] for frame in frames) == result["trims"]
    assert not any("problems" in frame for frame in frames)


@pytest.mark.parametrize("congestion", ["rccc", "nscc+rccc"])
def test_a_receivers_credit_shares_its_link_with_no_marks(weft, congestion):
    result = simulate_uet(weft, star(9), incast("h0-h7", "h8", "1MB"), hosts={"congestion": congestion})
    ends = [each["finish_us"] for each in result["flows"]]
    assert result["ecn_marked"] == 0 and min(ends) > 0.9 * max(ends) and share_of_ideal(result) > 0.95


@pytest.mark.parametrize("message", ["4KB", "64KiB"])
def test_credit_keeps_up_with_short_messages(weft, message):
    result = simulate_uet(weft, star(2), flow("h0", "h1", "4MB", message=message), hosts={"congestion": "rccc"})
    assert share_of_ideal(result) > 0.9


@pytest.mark.parametrize("congestion", ["nscc", "rccc"])
def test_a_slow_receiver_slows_its_senders_and_fails_none(weft, congestion):
    result = simulate_uet(weft, star(16), incast("h0-h14", "h15", "1MB"), hosts={"congestion": congestion},
                          faults=[{"host": "h15", "receive_rate": "10G"}])
    assert result["flows_done"] == 15 and share_of_ideal(result) > 0.09
    assert finding(result, "slow_receiver")["links"] == ["leaf0-h15"]


@pytest.mark.parametrize("outage, state", [("300us", "done"), ("10ms", "failed")])
def test_a_read_outlasts_an_outage_or_fails(weft, outage, state):
    result = simulate_uet(weft, leaf_spine(2, 1, 1), flow("h0", "h1", "1MB", op="read"), status=int(state == "failed"),
                          faults=[{"link": "leaf0-spine0", "down": True, "at": "50us", "until": outage}])
    assert result["ended"] == "done" and result["flows"][0]["state"] == state


@pytest.mark.parametrize("size, op", [("1KB", "write"), ("200KB", "write"), ("200KB", "read")])
@pytest.mark.parametrize("hosts", [{}, {"congestion": "rccc"}, {"delivery": "rod"}, {"paths": "oblivious"}], ids=str)
def test_no_flow_fails_when_one_of_two_uplinks_silently_loses_all(weft, hosts, size, op):
    result = simulate_uet(weft, leaf_spine(4, 2, 4), permutation(size, op=op), hosts=hosts,
                          faults=[{"link": "leaf0-spine1", "loss": "100%"}])
    assert result["flows_done"] == 16 and result["retransmits"] > 0


def incast_behind_slow_link(weft, topology, speed, size, op, **more):
    return simulate_uet(weft, topology, {"pattern": "incast", "to": "h0", "size": size, "op": op},
                        faults=[{"link": "h0-leaf0", "speed": speed}], **more)


@pytest.mark.parametrize("congestion, seed", [("nscc+rccc", 151), ("nscc", 1), ("nscc", 4)])
def test_flows_on_one_path_outlast_a_queue_that_is_longer_than_all_their_resends(weft, congestion, seed):
    result = incast_behind_slow_link(weft, leaf_spine(2, 4, 4), "100M", "100KB", "send", seed=seed,
                                     hosts={"congestion": congestion, "paths": "single"})
    assert result["flows_done"] == 7


@pytest.mark.parametrize("topology, megabits, size", [(leaf_spine(2, 2, 8), 100, 1000),
                                                      (leaf_spine(2, 4, 4), 1000, 100_000)], ids=["small", "large"])
def test_enquiries_and_resends_take_less_of_a_slow_link_than_the_data_does(weft, topology, megabits, size):
    result = incast_behind_slow_link(weft, topology, f"{megabits}M", size, "write")
    payload_us = result["flows_total"] * size * 8 / megabits
    assert result["flows_done"] == result["flows_total"] and result["finish_us"] < 2 * payload_us


def test_ordered_delivery_with_no_window_does_not_collapse_at_a_port_that_trims(weft):
    result = simulate_uet(weft, star(17), incast("h0-h15", "h16", "1MB"), verify=False,
                          hosts={"delivery": "rod", "congestion": "none"})
    assert result["flows_done"] == 16 and share_of_ideal(result) > 0.5


@pytest.mark.parametrize("transport", ["roce", "uet"])
def test_a_reduction_whose_tree_is_cut_ends_the_run_with_an_error(weft, transport):
    result = simulate(weft, star(4), {"pattern": "all-reduce", "size": "1MB", "algorithm": "in-network"}, status=1,
                      transport=transport, faults=[{"link": "h0-leaf0", "loss": "100%", "at": "10us"}], verify=False)
    assert result["ended"] == "stuck" and {each["state"] for each in result["flows"]} == {"stuck"}


def test_a_pause_storm_does_nothing_and_is_said_to(weft):
    result = simulate_uet(weft, star(2), flow("h0", "h1", "1MB"), faults=[{"host": "h1", "pause_storm": True}])
    assert "to no effect" in finding(result, "pause_storm")["text"] and share_of_ideal(result) > 0.97


def test_reps_leaves_a_slow_link_and_oblivious_spraying_does_not(weft):
    reps, oblivious = (run_file(weft, EXAMPLES / "bad-link.yaml", "--set", f"hosts.paths={paths}")
                       for paths in ("reps", "oblivious"))
    assert finding(reps, "bad_link")["links"] == ["leaf0-spine0"]
    assert share_of_ideal(reps) > 0.8 and share_of_ideal(oblivious) < 0.5


@pytest.mark.parametrize("out_of_order", [False, True])
def test_roce_under_adaptive_routing_needs_to_take_packets_out_of_order(weft, out_of_order):
    result = simulate(weft, leaf_spine(2, 2, 1), flow("h0", "h1", "500KB"), switches=ADAPTIVE,
                      hosts={"out_of_order": out_of_order}, faults=[{"link": "spine0-leaf1", "delay": "2us"}])
    assert result["flows_done"] == 1 and (result["retransmits"] == 0) == out_of_order


def test_flowlets_keep_a_busy_flow_in_order_and_spread_flows_that_ecmp_collides(weft):
    ecmp, flowlet = (run_file(weft, EXAMPLES / "ecmp-collision.yaml", "--set", f"switches.balance={balance}")
                     for balance in ("ecmp", "flowlet"))
    assert flowlet["retransmits"] == 0 and share_of_ideal(flowlet) > 0.99 and share_of_ideal(ecmp) < 0.5


@pytest.mark.large
@pytest.mark.parametrize("name, way", [(name, way) for name in ROWS for way in HOSTS
                                       if way != "single" and way.split(",")[0] in ROWS[name][1]])
def test_sprayed_flows_end_when_htsims_do(name, way):
    off = difference(name, way, run_row(name, way, range(1, 6)))
    # docs/fidelity.md explains why the default REPS leaves a slow link sooner.
    assert (-0.25 if "slow" in name and way == "reps" else -0.1) <= off <= 0.1


@pytest.mark.large
@pytest.mark.parametrize("name", [name for name in ROWS if "single" in ROWS[name][1]])
def test_flows_on_one_path_end_when_htsims_do(name):
    results = run_row(name, "single", range(1, 6))
    assert abs(difference(name, "single", results)) <= 0.1


@pytest.mark.large
@pytest.mark.parametrize("settings, least, most", [
    ({"transport": "uet"}, 0.95, 1),
    ({"transport": "uet", "switches": ADAPTIVE}, 0.95, 1),
    ({"hosts": {"out_of_order": True}, "switches": ADAPTIVE}, 0.95, 1),
    ({"transport": "uet", "hosts": {"paths": "single"}}, 0, 0.6),
    ({}, 0, 0.6),
], ids=["reps", "uet_adaptive", "roce_adaptive", "uet_ecmp", "roce_ecmp"])
def test_a_permutation_of_128_hosts(weft, settings, least, most):
    assert least <= share_of_ideal(simulate(weft, NON_BLOCKING, permutation("20MB"), **settings)) <= most


@pytest.mark.large
def test_reps_nears_the_min_cut_when_each_leaf_sends_to_the_next(weft):
    down = [(leaf, leaf % 8) for leaf in range(12)] + [(0, 1)]
    result = simulate_uet(weft, NON_BLOCKING, flow("h0-h127", [f"h{(host + 8) % 128}" for host in range(128)], "20MB"),
                          faults=[{"link": f"leaf{leaf}-spine{spine}", "down": True} for leaf, spine in down])
    # A leaf's eight flows all go to the next leaf, by the spines that both still reach.
    fewest = min(8 - len({spine for leaf, spine in down if leaf in (each, (each + 1) % 16)}) for each in range(16))
    assert share_of_ideal(result) * 8 / fewest >= 0.9


@pytest.mark.parametrize("op", ["write", "read"])
@pytest.mark.parametrize("outage, state", [({"until": "300us"}, "done"), ({}, "failed")])
def test_a_sender_that_waits_for_credit_outlasts_an_outage_or_fails(weft, op, outage, state):
    # In a wide incast most senders have nothing in flight, and so no timer.
    result = simulate_uet(weft, star(33), incast("h1-h32", "h0", "200KB", op=op), hosts={"congestion": "rccc"},
                          faults=[{"link": "h0-leaf0", "down": True, "at": "200us", **outage}],
                          status=int(state == "failed"))
    assert result["ended"] == "done" and {each["state"] for each in result["flows"]} == {state}
    # In each of the 63 timeouts of a silence, a sender makes one enquiry, and so does a reader.
    assert sum(result["drops"].values()) < 2000 + 32 * 63 * (1 + (op == "read"))


def test_the_ideal_allows_for_a_short_packet_that_overtakes(weft):
    result = simulate_uet(weft, leaf_spine(2, 4, 1, speed="10G"), flow("h0", "h1", 4751), switches=ADAPTIVE)
    assert 0.8 < share_of_ideal(result) <= 1
