"""transport: infiniband: credits, the subnet manager, adaptive routing and partitions."""

import json
from collections import Counter

import pytest
from labs import (EXAMPLES, finding, flow, incast, leaf_spine, permutation, run_file, share_of_ideal, simulate, star,
                  write_lab)

ACROSS = flow("h0-h3", "h4-h7", "2MB")


def run(weft, topology, *workload, **more):
    return simulate(weft, topology, *workload, transport="infiniband", **more)


def decoded(weft, file):
    return [json.loads(line) for line in weft("decode", file, "--json").stdout.splitlines()]


@pytest.mark.parametrize("speed, delay", [("10G", "100ns"), ("100G", "1us"), ("800G", "5us")])
def test_default_credits_keep_a_link_full(weft, speed, delay):
    result = run(weft, leaf_spine(2, 1, 1, speed=speed, delay=delay), flow("h0", "h1", "10MB"), verify=False)
    assert share_of_ideal(result) > 0.99


def test_a_queue_never_holds_more_than_the_credit_that_was_given(weft):
    result = run(weft, star(5), incast("h0-h3", "h4", "1MB"),
                 switches={"qos": {"priorities": {"3": {"credits": "50KB"}}}})
    assert 4 * 30_000 < result["peak_queue_bytes"] <= 4 * 50_000
    assert (result["drops"], result["pauses"], result["ecn_marked"]) == ({}, 0, 0)


def test_a_slow_host_holds_back_its_sender_and_not_another_lane(weft):
    def bystander_us(dscp):
        result = run(weft, leaf_spine(2, 1, 2), flow("h0", "h2", "2MB"), flow("h1", "h3", "500KB", start="100us"),
                     nodes={"h1": {"dscp": dscp}}, faults=[{"host": "h2", "receive_rate": "10G"}])
        assert result["drops"] == {} and result["pauses"] == 0
        return result["flows"][1]["finish_us"] - 100

    assert bystander_us(dscp=0) < 60 and bystander_us(dscp=26) > 200


@pytest.mark.parametrize("fault", [{"loss": "3%"}, {"drop": {"match": "credit", "nth": list(range(3, 20))}},
                                   {"loss": "100%", "at": "20us", "until": "5ms"}])
def test_credit_comes_back_after_frames_are_lost(weft, fault):
    result = run(weft, leaf_spine(2, 1, 1), flow("h0", "h1", "1MB"), hosts={"timeout": "2ms"},
                 faults=[{"link": "leaf0-spine0", **fault}])
    assert result["flows_done"] == 1 and result["drops"]["fault_loss"] > 0


def test_a_link_that_loses_everything_ends_the_run(weft):
    result = run(weft, star(2), flow("h0", "h1", "1MB"), hosts={"timeout": "100us"}, status=1,
                 faults=[{"link": "h0-leaf0", "loss": "100%", "at": "20us"}])
    assert result["flows_failed"] == 1


def test_the_wire_has_credit_frames_whose_limit_is_kept(weft):
    run(weft, star(3), incast("h0-h1", "h2", "500KB"), flags=["--capture", "h0-leaf0=link.pcap"])
    frames = decoded(weft, "link.pcap")
    host = next(frame for frame in frames if "roce" in frame)["eth"]["src"]
    credits = [(frame["eth"]["src"], frame["credit"]) for frame in frames
               if frame.get("credit", {}).get("lane") == 3]
    sent = [credit["sent"] for source, credit in credits if source == host]
    limits = [credit.get("limit", 0) for source, credit in credits if source != host]
    assert limits == sorted(limits) and 400_000 / 128 < sent[-1] <= limits[-1]


def test_fixed_routes_spread_destinations_evenly(weft):
    result = run(weft, leaf_spine(2, 4, 8), flow("h0-h7", "h8-h15", "10KB"), switches={"balance": "ecmp"})
    assert Counter(each["path"][1] for each in result["flows"]) == {f"spine{n}": 2 for n in range(4)}


def test_the_ring_that_deadlocks_pfc_does_not(weft):
    result = run_file(weft, EXAMPLES / "deadlock.yaml", "--set", "transport=infiniband",
                      "--set", "switches.qos.watchdog=off")
    assert result["flows_done"] == 5 and result["drops"] == {}


def test_adaptive_routing_reorders_and_hosts_do_not_mind(weft):
    result = run(weft, leaf_spine(2, 2, 4), ACROSS, faults=[{"link": "leaf0-spine0", "delay": "3us"}],
                 flags=["--capture", "leaf1-h4=in.pcap"])
    order = [frame["roce"]["psn"] for frame in decoded(weft, "in.pcap") if frame.get("roce", {}).get("payload_bytes")]
    assert order != sorted(order) and len(order) == len(set(order))
    assert result["retransmits"] == 0 and result["drops"] == {}


@pytest.mark.parametrize("balance", ["ecmp", "adaptive"])
def test_the_manager_routes_around_a_dead_link(weft, balance):
    result = run(weft, leaf_spine(2, 2, 4), ACROSS, switches={"balance": balance}, hosts={"timeout": "300us"},
                 subnet_manager={"switch": "spine0", "delay": "50us"},
                 faults=[{"at": "20us", "link": "spine1-leaf1", "down": True}])
    [change] = result["subnet_manager"]["reconvergences"]
    assert change["at_us"] == 20 and 52 < change["took_us"] < 57
    assert result["flows_done"] == 4 and {each["path"][1] for each in result["flows"]} == {"spine0"}


def test_a_manager_that_is_cut_off_says_so(weft):
    dead = [("5us", "leaf0-spine0"), ("5us", "leaf0-spine1"), ("20us", "leaf2-spine0")]
    result = run(weft, leaf_spine(3, 2, 4), flow("h4", "h8", "4MB"), switches={"balance": "ecmp"}, status=1,
                 hosts={"timeout": "1ms"}, faults=[{"at": at, "link": link, "down": True} for at, link in dead])
    text = finding(result, "reconvergence")["text"]
    assert text.startswith("From 5 us to 20 us") and "on leaf0 was cut off from leaf1" in text


@pytest.mark.parametrize("fault, kind", [({"receive_rate": "10G"}, "slow_receiver"),
                                         ({"pause_storm": True, "until": "500us"}, "pause_storm")])
def test_a_host_that_withholds_credit_is_named(weft, fault, kind):
    result = run(weft, leaf_spine(2, 2, 4), ACROSS, faults=[{"host": "h5", **fault}])
    assert finding(result, kind)["links"] == ["leaf1-h5"]


def test_the_worst_root_is_the_busiest_port_and_not_the_one_with_the_most_feeders(weft):
    result = run(weft, star(10), incast("h0-h2", "h8", "4MB"), incast("h3-h7", "h9", "500KB"))
    assert finding(result, "congestion_root")["links"] == ["leaf0-h8"]


def test_limited_members_cannot_reduce_together(weft):
    lab = write_lab(star(2), {"pattern": "all-reduce", "algorithm": "in-network", "size": "1KB"},
                    transport="infiniband", tenants={"red": {"hosts": "h0-h1", "limited": "h1"}})
    assert "h1 is a limited member" in weft("sim", lab, status=2).stderr


def test_the_management_lane_passes_lanes_that_have_no_credit(weft):
    def took_us(*faults):
        result = run(weft, leaf_spine(3, 2, 2), incast("h0-h3", "h4", "1MB"), hosts={"timeout": "2ms"},
                     faults=[{"at": "200us", "link": "leaf2-spine1", "down": True}, *faults])
        return result["subnet_manager"]["reconvergences"][0]["took_us"], result["credit_wait_us"]

    (usual, _), (blocked, waited) = took_us(), took_us({"host": "h4", "pause_storm": True, "until": "1ms"})
    assert waited > 5000 and blocked == pytest.approx(usual, abs=2)


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_fat_tree_never_deadlocks(weft, seed):
    dead = ["leaf0-spine0", "leaf3-spine3", "spine4-core0", "spine7-core3"][:seed % 4 + 1]
    result = run(weft, {"shape": "fat-tree", "k": 4, "speed": "100G"}, permutation("300KB", flows=2), seed=seed,
                 switches={"qos": {"watchdog": False, "priorities": {"3": {"credits": "20KB"}}}},
                 faults=[{"link": link, "down": True} for link in dead])
    assert result["flows_done"] == 32 and result["drops"] == {}


def test_partitions_are_enforced_at_ports(weft):
    pairs = {("h0", "h1"): "done", ("h0", "h2"): "done", ("h2", "h1"): "done", ("h2", "h3"): "failed",
             ("h0", "h4"): "failed", ("h4", "h5"): "done", ("h6", "h0"): "failed", ("h6", "h7"): "done"}
    result = run(weft, leaf_spine(2, 2, 4), *(flow(*pair, "10KB") for pair in pairs), status=1,
                 tenants={"red": {"hosts": "h0-h3", "limited": "h2-h3"}, "blue": {"hosts": "h4-h5"}},
                 hosts={"timeout": "50us", "retries": 1})
    assert {(each["from"], each["to"]): each["state"] for each in result["flows"]} == pairs
    assert set(result["drops"]) == {"partition_violation"}


def test_a_forged_key_stops_at_the_first_port(weft):
    result = run(weft, leaf_spine(2, 1, 1), flow("h0", "h1", "10KB"), status=1, nodes={"h0": {"pkey": 0x8002}},
                 tenants={"red": {"hosts": "h0"}, "blue": {"hosts": "h1"}}, hosts={"timeout": "50us", "retries": 1})
    assert result["switches"]["leaf0"]["drops"]["partition_violation"] == result["drops"]["partition_violation"] > 0
    assert result["flows"][0]["delivered_bytes"] == 0


def test_the_summary_calls_it_a_model(weft):
    assert "a model" in weft("sim", write_lab(star(2), flow("h0", "h1", "10KB"), transport="infiniband")).stdout


@pytest.mark.parametrize("more, words", [({"routing": "bgp"}, "subnet manager"),
                                         ({"subnet_manager": {"switch": "h0"}}, "switch"),
                                         ({"switches": {"qos": {"priorities": {"7": {"credits": True}}}}},
                                          "management"),
                                         ({"switches": {"qos": {"priorities": {"3": {"credits": "1KB"}}}}}, "credits")])
def test_what_cannot_work_is_refused(weft, more, words):
    lab = write_lab(star(2), flow("h0", "h1", "10KB"), transport="infiniband", **more)
    assert words in weft("sim", lab, status=2).stderr


@pytest.mark.parametrize("word", ["true", "yes", "On"])
def test_every_spelling_of_true_leaves_the_wait_for_early_packets_at_half_the_timeout(weft, word):
    file = write_lab(star(2), flow("h0", "h1", 1), transport="infiniband",
                     hosts={"timeout": "10ms", "out_of_order": word})
    [checked] = json.loads(weft("check", file, "--effective", "--json").stdout)["files"]
    assert checked["config"]["hosts"]["h0"]["out_of_order"] == "5ms"
