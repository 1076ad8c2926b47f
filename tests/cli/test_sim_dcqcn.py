"""With default settings, DCQCN does what its paper says: in hosts, and at the edge for hosts that have none."""

import pytest
from labs import EXAMPLES, OVERHEAD, finding, flow, incast, jain, leaf_spine, run_file, simulate, star, write_lab

NONE = {"hosts": {"congestion": "none"}}
AT_THE_EDGE = {**NONE, "switches": {"dcqcn": True}}


def utilisation(flows, gbps):
    return sum(each["goodput_gbps"] for each in flows) / gbps * (4096 + OVERHEAD) / 4096


@pytest.mark.parametrize("where", [{}, AT_THE_EDGE], ids=["hosts", "edge"])
@pytest.mark.parametrize("gbps, senders, duration", [
    (1, 4, "400ms"), (10, 3, "40ms"), (40, 8, "20ms"), (100, 2, "10ms"), (100, 32, "10ms"), (200, 5, "10ms"),
    (400, 15, "10ms"), (800, 6, "5ms"),
])
def test_long_flows_share_fairly_and_fill_the_link(weft, gbps, senders, duration, where):
    lab = write_lab(star(senders + 1, speed=f"{gbps}G"), incast("all", "h0", "unlimited"), duration=duration, **where)
    result = run_file(weft, lab)
    assert jain([each["bytes"] for each in result["flows"]]) >= 0.95
    assert utilisation(result["flows"], gbps) >= 0.9
    assert result["cnps"] > 0 and result["drops"] == {}


def test_a_late_flow_gets_its_share(weft):
    lab = write_lab(star(3), flow("h0", "h2", "unlimited"), flow("h1", "h2", "unlimited", start="5ms"), duration="15ms")
    share = utilisation(run_file(weft, lab)["flows"][1:], 100)
    assert jain([share, 1 - share]) >= 0.95


def test_nvidia_variant_shares_fairly_too(weft):
    lab = write_lab(star(9), incast("all", "h0", "unlimited"), duration="20ms",
                    hosts={"congestion": {"variant": "nvidia"}})
    result = run_file(weft, lab)
    assert result["congestion"] == [{"name": "dcqcn", "variant": "nvidia"}]
    assert jain([each["bytes"] for each in result["flows"]]) >= 0.95 and utilisation(result["flows"], 100) >= 0.9


@pytest.mark.parametrize("speed, size", [("25G", "5MB"), ("100G", "2MB"), ("100G", "10MB"), ("400G", "20MB")])
def test_pauses_fall_tenfold(weft, speed, size):
    def run(**more):
        return run_file(weft, write_lab(leaf_spine(4, 4, 4, speed=speed), incast("h0-h14", "h15", size), **more))

    alone, in_hosts, at_edge = run(**NONE), run(), run(**AT_THE_EDGE)
    assert alone["pauses_between_switches"] > 100
    assert in_hosts["pauses"] * 10 <= alone["pauses"]
    assert at_edge["pauses_between_switches"] * 10 <= alone["pauses_between_switches"]
    for result in (in_hosts, at_edge):
        assert result["drops"] == {} and result["finish_us"] < 1.15 * result["ideal_us"]


@pytest.mark.parametrize("cure", ["hosts.congestion=dcqcn", "switches.dcqcn=true"])
def test_the_victim_recovers(weft, cure):
    blocked = run_file(weft, EXAMPLES / "victim.yaml")["flows"]
    cured = run_file(weft, EXAMPLES / "victim.yaml", "--set", cure)["flows"]
    assert utilisation(blocked[:1], 100) < 0.25
    assert utilisation(cured[:1], 100) > 0.9 and utilisation(cured[1:], 100) > 0.9


@pytest.mark.parametrize("op", ["write", "read"])
def test_a_sender_with_dcqcn_accepts_the_cnps_of_an_edge(weft, op):
    result = simulate(weft, leaf_spine(2, 1, 3, speed="400G", host_speed="100G"), incast("h0-h2", "h3", "3MB", op=op),
                      nodes={"h3": {"congestion": "none"}, "leaf1": {"dcqcn": True}})
    assert all(each["cnps"] > 0 for each in result["flows"]) and result["pauses"] == 0


def test_marks_that_nobody_answers_are_explained(weft):
    result = simulate(weft, star(3), incast("h0-h1", "h2", "2MB"), nodes={"h2": {"congestion": "none"}})
    assert result["cnps"] == 0 and finding(result, "no_cnps")["flows"] == [0, 1]


def test_the_edge_holds_up_a_paced_hosts_other_flows_and_says_so(weft):
    lab = write_lab(star(6), incast("h0-h3", "h4", "10MB"), flow("h0", "h5", "10MB"), **AT_THE_EDGE)
    result = run_file(weft, lab)
    assert finding(result, "victim_flow")["flows"] == [4] and "h0" in finding(result, "edge_pacing")["text"]
