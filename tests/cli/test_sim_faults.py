"""Timed faults, and runs that cannot finish."""

import pytest
from labs import OVERHEAD, finding, findings, flow, leaf_spine, run_file, simulate, star, write_lab

QUICK = {"congestion": "none", "timeout": "200us"}
PAIR = leaf_spine(2, 1, 1)
ACROSS = flow("h0", "h1", "2MB")
LINK = "leaf0-spine0"


def with_faults(weft, *faults, topology=PAIR, workload=ACROSS, hosts=QUICK, **more):
    return simulate(weft, topology, workload, hosts=hosts, faults=faults, **more)


def test_a_slow_link_is_the_straggler_and_recovers(weft):
    clean = with_faults(weft)
    slow = with_faults(weft, {"at": "20us", "until": "120us", "link": LINK, "speed": "25G"})
    assert slow["finish_us"] - clean["finish_us"] == pytest.approx(75, abs=1.5)
    assert slow["drops"] == {}
    straggler = finding(slow, "straggler_link")
    assert straggler["links"] == [LINK] and "25G instead of 100G" in straggler["text"]


def test_a_fault_in_one_direction_spares_the_other(weft):
    fault = {"link": LINK, "speed": "10G"}
    clean = with_faults(weft)["finish_us"]
    assert with_faults(weft, {**fault, "direction": "reverse"})["finish_us"] < clean + 0.1
    assert with_faults(weft, {**fault, "direction": "forward"})["finish_us"] > 9 * clean


def test_a_delay_that_ends_reorders_nothing(weft):
    result = with_faults(weft, {"until": "50us", "link": LINK, "delay": "20us"})
    assert result["retransmits"] == 0
    late = with_faults(weft, {"link": LINK, "delay": "20us"})
    assert late["finish_us"] - late["ideal_us"] == pytest.approx(40, abs=0.1)


def test_a_flow_moves_off_a_link_that_goes_down(weft):
    topology = leaf_spine(2, 2, 1)
    spine = with_faults(weft, topology=topology)["flows"][0]["path"][1]
    result = with_faults(weft, {"at": "50us", "link": f"{spine}-leaf1", "down": True}, topology=topology)
    assert result["flows"][0]["path"][1] != spine
    assert result["drops"]["link_down"] > 0 and result["retransmits"] > 0
    assert result["verified"]["bytes"] == 2_000_000


@pytest.mark.parametrize("link", [LINK, "leaf0-h0", "leaf1-h1"])
def test_the_only_path_goes_down(weft, link):
    back = with_faults(weft, {"at": "50us", "until": "300us", "link": link, "down": True})
    assert back["verified"]["bytes"] == 2_000_000
    gone = with_faults(weft, {"at": "50us", "link": link, "down": True}, status=1)
    assert (gone["flows"][0]["state"], gone["flows"][0]["error"]) == ("failed", "retry_exceeded")
    assert f"{link} is down" in finding(gone, "failed_flows")["text"]
    assert "ttl_expired" not in gone["drops"]


@pytest.mark.parametrize("op", ["write", "send", "read"])
@pytest.mark.parametrize("seed", [1, 2])
def test_every_byte_arrives_once_through_loss_duplication_and_reordering(weft, op, seed):
    result = with_faults(weft, {"link": LINK, "loss": "1%", "duplicate": "2%", "reorder": "1%"},
                         workload=flow("h0", "h1", "1MB", op=op, message="100KB"), seed=seed)
    assert result["verified"]["bytes"] == 1_000_000
    assert result["drops"]["fault_loss"] > 0 and result["retransmits"] > 0
    assert finding(result, "drops")["links"] == [LINK]


def test_sends_that_a_filled_gap_lets_through_together_each_find_a_buffer(weft):
    result = with_faults(weft, {"link": LINK, "reorder": "10%"}, hosts={"out_of_order": True},
                         workload=flow("h0", "h1", "200KB", op="send", message="1KB"))
    assert result["retransmits"] == 0 and result["finish_us"] < result["ideal_us"] + 11


@pytest.mark.parametrize("size", [20, 100, 1000])
def test_a_duplicate_without_a_payload_is_not_corrupt(weft, size):
    lab = write_lab(PAIR, flow("h0", "h1", size), faults=[{"link": LINK, "duplicate": "100%"}])
    assert run_file(weft, lab)["drops"] == {}


def test_a_short_flap_loses_the_frames_in_flight(weft):
    result = with_faults(weft, {"at": "100ns", "until": "900ns", "link": "h0-leaf0", "down": True},
                         workload=flow("h0", "h1", 100))
    assert result["drops"] == {"link_down": 1} and result["retransmits"] == 1


def test_only_the_links_that_cut_a_flow_off_are_blamed(weft):
    down = [{"link": link, "down": True} for link in ("leaf1-h3", "leaf1-spine0", "leaf1-spine1")]
    lab = {"topology": leaf_spine(2, 2, 2), "workload": flow("h0", "h2", "100KB")}
    cause = "leaf1-spine0 and leaf1-spine1 are down"
    assert f": {cause}" in finding(with_faults(weft, *down, **lab, status=1), "failed_flows")["text"]
    assert cause in finding(with_faults(weft, *down, **lab, duration="50us"), "no_path")["text"]


def test_a_harmless_fault_or_a_longer_flow_makes_no_straggler(weft):
    result = simulate(weft, star(4), flow("h0", "h1", "2MB"), flow("h2", "h3", "100KB"),
                      faults=[{"link": "h0-leaf0", "speed": "99G", "until": "1us"}])
    assert not findings(result, "straggler_link")


def test_one_chosen_packet(weft):
    middle = with_faults(weft, {"link": LINK, "drop": {"match": "data", "nth": 100}})
    assert middle["drops"] == {"fault_loss": 1}
    # A NAK takes one round trip of 9.4 us, in which 28 packets leave.
    assert 28 <= middle["retransmits"] <= 31 and "timeout" not in finding(middle, "retransmits")["text"]
    last = with_faults(weft, {"link": LINK, "drop": {"match": "last", "nth": 1}})
    assert last["finish_us"] > last["ideal_us"] + 190 and "1 timeout" in finding(last, "retransmits")["text"]
    ack = with_faults(weft, {"link": LINK, "drop": {"match": "ack", "nth": [2, 3]}})
    assert ack["drops"] == {"fault_loss": 2} and ack["retransmits"] == 0


def test_a_slow_receiver_pauses_its_way_back_to_the_sender(weft):
    result = with_faults(weft, {"host": "h1", "receive_rate": "10G"}, workload=flow("h0", "h1", "20MB"),
                         hosts={"congestion": "none"})
    assert result["flows"][0]["goodput_gbps"] == pytest.approx(10 * 4096 / (4096 + OVERHEAD), rel=0.005)
    assert result["drops"] == {}
    root = finding(result, "slow_receiver")
    assert root["links"] == ["leaf1-h1"] and "3 hops" in root["text"]


def test_loss_spares_pause_frames(weft):
    result = with_faults(weft, {"link": "leaf0-h0", "direction": "forward", "loss": "100%", "until": "1ms"},
                         topology=star(2, links=[{"ends": ["leaf0", "h1"], "speed": "10G"}]),
                         workload=flow("h0", "h1", "10MB"), hosts={"congestion": "none"})
    assert result["pauses"] > 0 and list(result["drops"]) == ["fault_loss"] and result["retransmits"] == 0


@pytest.mark.parametrize("flows", [1, 50])
def test_a_storm_on_all_eight_priorities_ends_cleanly(weft, flows):
    lossless = {"qos": {"priorities": {str(priority): {"pfc": True} for priority in range(8)}}}
    result = with_faults(weft, {"at": "5us", "until": "500us", "host": "h1", "pause_storm": "0-7"}, switches=lossless,
                         workload=flow("h0", "h1", 10_000_000 // flows, flows=flows), hosts={})
    assert result["drops"] == {} and result["flows_done"] == flows
    received = result["switches"]["leaf1"]["ports"]["h1"]["priorities"]
    assert [received[str(priority)]["pauses_received"] for priority in range(8)] == [3] * 8


def test_an_endless_storm_ends_the_run_and_is_named(weft):
    result = with_faults(weft, {"host": "h1", "pause_storm": True}, {"at": "3000s", "link": LINK, "loss": "1%"},
                         workload=flow("h0", "h1", "100MB"),
                         switches={"qos": {"watchdog": False}}, hosts={}, status=1)
    assert result["flows_done"] == 0 and result["flows_failed"] == 1 and result["finish_us"] < 2e6
    assert any("h1 is storming pause frames" in each["text"] for each in result["findings"])
