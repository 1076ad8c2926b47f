"""The findings are ranked by what each cause cost, which is checked against the same lab without the cause."""

import pytest
from labs import finding, findings, flow, incast, leaf_spine, permutation, simulate, star

FABRIC = leaf_spine(2, 2, 2)
ACROSS = flow("h0-h1", "h2-h3", "1MB")
ADAPTIVE = {"switches": {"balance": "adaptive"}, "hosts": {"out_of_order": True}}
PLAIN = {"hosts": {"congestion": "none"}}


def run(weft, topology, *workload, **more):
    return simulate(weft, topology, *workload, verify=False, **more)


def blamed(result):
    return [each["links"][0] for each in result["findings"] if each["fault"]]


@pytest.mark.parametrize("fault, more, kind, link", [
    ({"link": "leaf0-spine0", "down": True}, ADAPTIVE, "dead_link", "leaf0-spine0"),
    ({"link": "leaf0-spine0", "down": True}, {"transport": "uet", "routing": "bgp"}, "dead_link", "leaf0-spine0"),
    ({"link": "leaf0-spine0", "speed": "10G"}, {"transport": "infiniband"}, "bad_link", "leaf0-spine0"),
    ({"link": "h0-leaf0", "speed": "10G", "until": "200us"}, {}, "straggler_link", "h0-leaf0"),
    ({"link": "leaf0-h0", "direction": "forward", "delay": "200us"}, {}, "straggler_link", "leaf0-h0"),
    ({"link": "h0-leaf0", "drop": {"match": "last", "nth": 1}}, {}, "straggler_link", "h0-leaf0"),
    ({"host": "h2", "receive_rate": "5G"}, {"hosts": {"congestion": "hpcc"}}, "slow_receiver", "leaf1-h2"),
    ({"host": "h2", "pause_storm": True, "until": "500us"}, PLAIN, "pause_storm", "leaf1-h2"),
])
def test_a_fault_comes_first_with_what_it_cost(weft, fault, more, kind, link):
    healthy, faulty = (run(weft, FABRIC, ACROSS, faults=faults, **more) for faults in ([], [fault]))
    first = faulty["findings"][0]
    assert (first["kind"], first["links"], first["fault"]) == (kind, [link], True)
    lost = max(after["finish_us"] - before["finish_us"] for before, after in zip(healthy["flows"], faulty["flows"]))
    assert first["cost_measured"] and first["cost_us"] == pytest.approx(lost, abs=0.002)
    (listed,) = faulty["faults"]
    assert listed["kind"] in fault and (listed["link"], listed["measured_cost_us"]) == (link, first["cost_us"])
    assert listed["estimated_cost_us"] == pytest.approx(lost, rel=0.25)


@pytest.mark.parametrize("fault", [
    {"link": "h5-leaf0", "down": True}, {"link": "h5-leaf0", "loss": "50%"}, {"host": "h5", "pause_storm": True},
    {"link": "h1-leaf0", "speed": "80G"}, {"host": "h1", "receive_rate": "10G"}, {"link": "h1-leaf0", "delay": "1us"},
    {"link": "h0-leaf0", "direction": "reverse", "duplicate": "100%"}, {"link": "h0-leaf0", "down": True, "at": "1s"},
    {"link": "h1-leaf0", "drop": {"match": "ack", "nth": 2}},
], ids=str)
def test_a_fault_that_cost_nothing_is_not_blamed_for_an_incast(weft, fault):
    result = run(weft, star(6), incast("h1-h4", "h0", "1MB"), faults=[fault], **PLAIN)
    assert result["finish_us"] < 1.02 * result["ideal_us"]
    assert not blamed(result) and result["findings"][0]["links"] == ["leaf0-h0"]


def test_a_dead_link_is_not_blamed_for_a_collision_that_was_there_without_it(weft):
    lab = {"nodes": {"leaf0": {"routes": {"h2": "spine1", "h3": "spine1"}}}}
    result = run(weft, FABRIC, ACROSS, faults=[{"link": "leaf0-spine0", "down": True}], **lab, **PLAIN)
    assert result["finish_us"] > 1.8 * result["ideal_us"] and not blamed(result)


def test_faults_are_ranked_by_cost_whatever_their_order_in_the_file(weft):
    faults = [{"link": "h0-leaf0", "speed": "50G"}, {"host": "h4", "receive_rate": "10G"},
              {"link": "h2-leaf0", "delay": "150us"}]
    result = run(weft, star(6), flow("h0-h2", "h3-h5", "1MB"), faults=faults, **PLAIN)
    assert blamed(result) == ["leaf0-h4", "h2-leaf0", "h0-leaf0"]


def test_a_slight_fault_stands_behind_a_greater_cause(weft):
    result = run(weft, star(11), incast("h1-h8", "h0", "1MB"), flow("h9", "h10", "100KB"),
                 faults=[{"link": "h9-leaf0", "speed": "50G"}], **PLAIN)
    assert [each["kind"] for each in result["findings"] if each["cost_us"]][0] == "congestion_root"
    assert blamed(result) == ["h9-leaf0"]


def test_the_wait_for_reordering_follows_the_loss_that_began_it(weft):
    fault = {"link": "h0-leaf0", "drop": {"match": "data", "nth": 10}}
    result = run(weft, FABRIC, ACROSS, faults=[fault], **ADAPTIVE)
    assert [each["kind"] for each in result["findings"][:2]] == ["straggler_link", "reordering_wait"]
    assert result["findings"][1]["cost_us"] == pytest.approx(result["finish_us"] - result["ideal_us"], rel=0.1)
    assert not findings(run(weft, FABRIC, ACROSS, faults=[fault]), "reordering_wait")


@pytest.mark.parametrize("topology, senders, receivers, words", [
    (leaf_spine(2, 1, 8), "h0-h7", "h8-h15", "oversubscribed 8:1"),
    (leaf_spine(2, 2, 4, oversubscription=4), "h0-h3", "h4-h7", "The 2 links out of leaf0 are oversubscribed 4:1"),
    ({"shape": "fat-tree", "k": 4, "core_speed": "25G"}, "h0-h3", "h4-h7", "the pod of leaf0 are oversubscribed 4:1"),
])
@pytest.mark.parametrize("transport", ["roce", "uet", "infiniband"])
def test_oversubscription_stands_before_the_congestion_that_it_causes(weft, topology, senders, receivers, words,
                                                                      transport):
    first = run(weft, topology, flow(senders, receivers, "300KB"), transport=transport)["findings"][0]
    assert first["kind"] == "oversubscription" and words in first["text"]


def test_a_narrow_fabric_that_the_traffic_does_not_need_is_not_blamed(weft):
    for workload in (flow("h0-h3", "h4-h7", "300KB"), incast("h0-h7", "h8", "300KB")):
        assert not findings(run(weft, leaf_spine(2, 1, 8), workload), "oversubscription")


def test_a_control_that_leaves_the_link_idle_is_the_cost(weft):
    published = {"cnp_interval": "50us", "alpha_timer": "55us", "rate_timer": "55us", "additive_increase": "40M",
                 "byte_counter": "10MB"}
    slow, tuned, none = (run(weft, star(3), incast("h0-h1", "h2", "10MB"), hosts={"congestion": congestion})
                         for congestion in (published, "dcqcn", "none"))
    assert slow["findings"][0]["kind"] == "congestion_control_cost"
    assert slow["findings"][0]["cost_us"] == pytest.approx(slow["finish_us"] - none["finish_us"], rel=0.05)
    assert not findings(none, "congestion_control_cost")
    assert [each["congestion"][0]["variant"] for each in (slow, tuned)] == ["paper", "weft"]


def test_a_control_that_leaves_it_to_pfc_has_lost_control(weft):
    def with_flows(count):
        return run(weft, star(5), incast("h1-h4", "h0", 40_000_000 // count, flows=count // 4),
                   switches={"qos": {"buffer": "4MB"}})

    assert "PFC had to stop" in finding(with_flows(400), "congestion_control_lost")["text"]
    assert not findings(with_flows(4), "congestion_control_lost")


def test_the_summary_says_whose_tuning_it_ran(weft):
    run(weft, star(2), permutation("1KB"))
    assert "dcqcn (weft tuning)" in weft("sim", "lab.yaml").stdout
    assert "dcqcn (custom tuning)" in weft("sim", "lab.yaml", "--set", "hosts.congestion.rate_timer=1ms").stdout


WIDER = leaf_spine(2, 2, 4)
TRAINING = {"pattern": "training", "steps": 100, "compute": "1ms", "size": "100KB"}


@pytest.mark.parametrize("start, duration", [("0us", "1900us"), ("0us", "2110us"), ("3ms", "4900us")])
def test_the_computing_of_a_job_that_is_cut_short_is_no_ones_fault(weft, start, duration):
    result = run(weft, WIDER, {**TRAINING, "start": start}, duration=duration, hosts={"congestion": "hpcc"})
    assert result["ended"] == "duration" and not findings(result, "congestion_control_cost")


def test_a_fault_is_not_charged_with_the_flight_of_a_flow_that_is_cut_short(weft):
    result = run(weft, WIDER, flow("h0", "h5", "4KB"), faults=[{"link": "h0-leaf0", "delay": "100ns"}],
                 duration="9500ns")
    assert result["flows"][0]["delivered_bytes"] == 0 and not blamed(result)


def test_a_fault_is_not_charged_with_the_computing_of_a_job_that_is_cut_short(weft):
    result = run(weft, WIDER, TRAINING, faults=[{"link": "h0-leaf0", "delay": "2us"}], duration="2110us")
    assert not blamed(result) and result["faults"][0]["measured_cost_us"] == 0


def test_a_fault_is_found_though_the_run_ends_while_its_job_computes(weft):
    healthy, faulty = (run(weft, WIDER, TRAINING, faults=faults, duration="2ms")
                       for faults in ([], [{"link": "h0-leaf0", "speed": "2G"}]))
    lost = faulty["jobs"][0]["step_us"]["mean"] - healthy["jobs"][0]["step_us"]["mean"]
    assert blamed(faulty) == ["h0-leaf0"] and faulty["findings"][0]["cost_us"] == pytest.approx(lost, rel=0.1)


@pytest.mark.parametrize("load", ["30%", "90%"])
def test_a_non_blocking_fabric_is_never_oversubscribed(weft, load):
    result = run(weft, leaf_spine(2, 4, 4), {"pattern": "poisson", "size": "100KB", "load": load}, duration="500us")
    assert not findings(result, "oversubscription")


def test_the_limit_on_outstanding_reads_is_not_put_down_to_the_control(weft):
    result = run(weft, WIDER, flow("h0", "h4", "1MB", op="read", message="1KB"), hosts={"congestion": "hpcc"})
    assert result["finish_us"] > 5 * result["ideal_us"] and not findings(result, "congestion_control_cost")


def test_a_long_link_is_named_where_it_held_up_a_job(weft):
    far = {**WIDER, "links": [{"ends": ["leaf0", "spine1"], "delay": "100us"}]}
    near, long = (run(weft, topology, {"pattern": "all-reduce", "size": "64KB"}, seed=2) for topology in (WIDER, far))
    first = long["findings"][0]
    assert (first["kind"], first["links"], first["fault"]) == ("long_link", ["leaf0-spine1"], False)
    assert first["cost_us"] == pytest.approx(long["finish_us"] - near["finish_us"], rel=0.1)
    assert not findings(run(weft, far, incast("h0-h2", "h3", "1MB")), "long_link")


def test_a_failed_flow_is_told_of_the_trims_on_its_own_way(weft):
    def failure(link):
        result = run(weft, star(7), incast("h1-h4", "h0", "200KB"), flow("h5", "h6", "4KB"), transport="uet",
                     hosts={"retries": 0}, faults=[{"link": link, "speed": "10M"}], status=1)
        assert result["trims"] > 0
        return finding(result, "failed_flows")["text"]

    assert "trimmed" in failure("h0-leaf0") and "trimmed" not in failure("h6-leaf0")
