"""A fault's cost is measured by running the lab again without it, and nothing else blames a fault."""

import json
import os
import pty
import resource
import signal
import subprocess

import pytest
from conftest import WEFT
from labs import finding, findings, flow, leaf_spine, permutation, run_varied, simulate, star, write_lab

PLAIN = {"hosts": {"congestion": "none"}}
AS_IF_LARGE = ["--control-runs", "4"]
LOSSY_PAIR = [{"link": link, "loss": "100%"} for link in ("h0-leaf0", "h1-leaf0")]


def run(weft, topology, *workload, **more):
    return simulate(weft, topology, *workload, verify=False, **PLAIN, **more)


def blamed(result):
    """The links of each finding that blames faults."""
    blaming = [each for each in result["findings"] if each["fault"]]
    assert all(each["cost_measured"] for each in blaming)
    return [" ".join(each["links"]) for each in blaming]


def assert_only_suspected(result, link, reason):
    (told,) = [each for each in result["findings"] if "not measured" in each["text"]]
    assert (told["links"], told["fault"], told["cost_measured"]) == ([link], False, False) and not blamed(result)
    assert reason in told["text"] and "may have cost" in told["text"]
    assert result["faults"][0]["measured_cost_us"] is None


def costs(result):
    return [each["measured_cost_us"] for each in result["faults"]]


def slow(link, speed):
    return {"link": link, "speed": speed}


def test_a_slow_link_behind_a_far_slower_one_is_cleared(weft):
    result = run(weft, star(2), flow("h0", "h1", "1MB"), faults=[slow("h0-leaf0", "10G"), slow("h1-leaf0", "25G")])
    assert blamed(result) == ["h0-leaf0"]


@pytest.mark.parametrize("flags", [[], AS_IF_LARGE], ids=["small", "large"])
@pytest.mark.parametrize("second, alone", [("10G", []), ("11G", ["h0-leaf0"])])
def test_faults_that_hide_one_another_are_measured_together(weft, second, alone, flags):
    faults = [slow("h0-leaf0", "10G"), slow("h1-leaf0", second), slow("h2-leaf0", "1G")]
    healthy, faulty = (run(weft, star(3), flow("h0", "h1", "1MB"), faults=each, flags=flags) for each in ([], faults))
    first = faulty["findings"][0]
    assert (first["kind"], sorted(first["links"])) == ("joint_faults", ["h0-leaf0", "leaf0-h1"])
    assert first["cost_us"] == pytest.approx(faulty["finish_us"] - healthy["finish_us"], abs=0.002)
    assert "each must be mended" in first["text"] and blamed(faulty)[1:] == alone


def test_a_suspect_is_cleared_from_among_faults_that_hide_one_another(weft):
    faults = [slow("h0-leaf0", "10G"), slow("h1-leaf1", "10G"), {"link": "leaf0-spine0", "delay": "100ns"}]
    result = run(weft, leaf_spine(2, 1, 1), flow("h0", "h1", "1MB"), faults=faults)
    assert sorted(finding(result, "joint_faults")["links"]) == ["h0-leaf0", "leaf1-h1"] and len(blamed(result)) == 1


def test_a_fault_that_no_frame_reached_is_found_behind_the_one_that_hid_it(weft):
    result = run(weft, star(2), flow("h0", "h1", "100KB"), faults=LOSSY_PAIR, flags=AS_IF_LARGE, status=1)
    assert result["faults"][1]["estimated_cost_us"] == 0 and blamed(result) == ["h0-leaf0 h1-leaf0"]


def test_two_sets_of_faults_that_hide_one_another_are_both_found(weft):
    result = run(weft, star(4), flow("h0", "h1", "100KB"), flow("h2", "h3", "100KB"), status=1,
                 faults=[*LOSSY_PAIR, slow("h2-leaf0", "10G"), slow("h3-leaf0", "10G")])
    assert blamed(result) == ["h0-leaf0 h1-leaf0", "h2-leaf0 leaf0-h3"]


def test_a_fault_is_found_before_one_that_is_blamed_for_another_flow(weft):
    result = run(weft, star(3), flow("h0", "h1", "100KB"), flow("h2", "h1", "100KB"), faults=LOSSY_PAIR, status=1)
    assert sorted(finding(result, "joint_faults")["links"]) == ["h0-leaf0", "leaf0-h1"] and "leaf0-h1" in blamed(result)


def test_a_suspect_that_may_hide_another_fault_is_not_cleared_for_want_of_runs(weft):
    result = run(weft, star(2), flow("h0", "h1", "100KB"), faults=LOSSY_PAIR, flags=["--control-runs=1"], status=1)
    assert_only_suspected(result, "h0-leaf0", "--control-runs")


def test_suspects_beyond_the_budget_are_cleared_together(weft):
    faults = [slow("h0-leaf0", "5G"), *(slow(link, "20G") for link in ("leaf0-spine0", "leaf1-spine0", "h1-leaf1"))]
    result = run(weft, leaf_spine(2, 1, 1), flow("h0", "h1", "1MB"), faults=faults, flags=AS_IF_LARGE)
    assert sum(each["estimated_cost_us"] > 0 for each in result["faults"]) == 4
    assert blamed(result) == ["h0-leaf0"] and costs(result)[1:] == [0, 0, 0]


def test_costly_faults_beyond_the_budget_are_one_finding(weft):
    def with_runs(*flags):
        return run(weft, star(14), flow("h0-h6", "h7-h13", "200KB"), flags=flags,
                   faults=[slow(f"h{host}-leaf0", f"{10 + 5 * host}G") for host in range(7)])

    large, small = with_runs(*AS_IF_LARGE), with_runs()
    rest = finding(large, "joint_faults")
    assert blamed(large)[:2] == ["h0-leaf0", "h1-leaf0"] and rest["links"] == [f"h{n}-leaf0" for n in range(2, 7)]
    assert rest["cost_us"] == costs(small)[2] and costs(large)[2:] == [None] * 5
    assert "Some may be harmless" in rest["text"] and "h2-leaf0 ran at 20G" in rest["text"]
    assert all(costs(small)) and not findings(small, "joint_faults")


def test_a_large_lab_is_not_run_again_for_a_fault_that_nothing_points_at(weft):
    result = run(weft, star(3), flow("h0", "h1", "1MB"), faults=[slow("h2-leaf0", "1G")], flags=AS_IF_LARGE)
    assert costs(result) == [None] and not blamed(result)


def test_with_no_control_runs_a_fault_is_only_suspected(weft):
    result = run(weft, star(2), flow("h0", "h1", "1MB"), faults=[slow("h0-leaf0", "10G")], flags=["--control-runs=0"])
    assert_only_suspected(result, "h0-leaf0", "--control-runs")


def test_each_host_of_one_fault_has_its_own_control_run(weft):
    result = run(weft, star(4), flow("h0", "h1", "1MB"), faults=[{"host": "h1-h2", "receive_rate": "10G"}])
    assert blamed(result) == ["leaf0-h1"]
    assert [each["measured_cost_us"] > 0 for each in result["faults"]] == [True, False]


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_control_run_loses_the_same_frames_to_the_faults_that_it_keeps(weft, seed):
    faults = [{"link": "h0-leaf0", "delay": "1ns"}, {"link": "h0-leaf0", "loss": "2%"}]
    result = run(weft, star(2), flow("h0", "h1", "2MB"), faults=faults, seed=seed)
    assert {each["kind"]: each["measured_cost_us"] > 0 for each in result["faults"]} == {"delay": False, "loss": True}


def test_a_run_that_is_cut_short_is_judged_by_what_it_delivered(weft):
    result = run(weft, star(2), flow("h0", "h1", "1GB"), faults=[slow("h0-leaf0", "25G")], duration="1ms")
    assert blamed(result) == ["h0-leaf0"]
    assert result["findings"][0]["cost_us"] == pytest.approx(750, rel=0.02)


@pytest.mark.parametrize("compute, duration", [("1ms", "3500us"), ("1ms", "1500us"), ("100us", "180us")],
                         ids=["steps behind", "in a step that would have ended", "bytes behind"])
def test_a_computing_job_that_is_cut_short_is_judged_by_how_far_it_got(weft, compute, duration):
    def with_fault(fault):
        job = {"pattern": "training", "steps": 100, "compute": compute, "size": "1MB"}
        return run(weft, star(2), job, faults=[fault], duration=duration)

    assert blamed(with_fault(slow("h0-leaf0", "10G"))) == ["h0-leaf0"]
    assert costs(with_fault({"link": "h0-leaf0", "delay": "100ns"})) == [0]


def test_a_control_run_plans_its_reduction_trees_again(weft):
    topology = leaf_spine(2, 2, 2, links=[{"ends": ["leaf0", "spine1"], "speed": "10G"}])
    job = {"pattern": "all-reduce", "algorithm": "in-network", "size": "200KB"}
    healthy, costly, harmless = (
        simulate(weft, topology, job, transport="infiniband", faults=[{"link": link, "down": True} for link in links])
        for links in ([], ["leaf0-spine0"], ["leaf0-spine1"]))
    assert blamed(costly) == ["leaf0-spine0"]
    assert costs(costly) == [pytest.approx(costly["finish_us"] - healthy["finish_us"], abs=0.002)]
    assert costs(harmless) == [0] and not blamed(harmless)


@pytest.mark.heavy
def test_a_control_run_with_far_more_to_send_is_judged_by_its_beginning(weft):
    result = run(weft, star(2), flow("h0", "h1", "1000GB"), faults=[{"link": "h0-leaf0", "loss": "100%"}], status=1)
    assert blamed(result) == ["h0-leaf0"] and costs(result) == [pytest.approx(result["finish_us"], rel=0.01)]


def test_a_flow_that_fails_anyway_is_not_put_down_to_a_fault(weft):
    faults = [{"link": "h0-leaf0", "drop": {"match": "data", "nth": 200}}, {"link": "h1-leaf0", "delay": "1s"}]
    result = run(weft, star(2), flow("h0", "h1", "1MB"), faults=faults, status=1)
    assert blamed(result) == ["leaf0-h1"] and "hosts.timeout is shorter" in finding(result, "failed_flows")["text"]


@pytest.mark.large
@pytest.mark.parametrize("speed", ["25G", "85G"])
def test_a_large_lab_measures_its_suspect(weft, speed):
    result = run(weft, star(3), flow("h0", "h1", "4GB"), faults=[slow("h0-leaf0", speed), slow("h2-leaf0", "1G")])
    assert blamed(result) == ["h0-leaf0"] and costs(result)[1] is None


def interrupt_at(words, lab):
    """Presses Ctrl-C once a terminal shows the words."""
    screen, terminal = pty.openpty()
    with subprocess.Popen([WEFT, "sim", lab, "--json"], stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while words not in shown:
            shown += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate()[0])
    os.close(screen)
    return result


def test_an_interrupted_run_blames_no_fault(weft):
    lab = write_lab(star(2), flow("h0", "h1", "1000GB"), faults=[slow("h0-leaf0", "10G")], **PLAIN)
    assert_only_suspected(interrupt_at(b"packet-hops", lab), "h0-leaf0", "interrupted")


@pytest.mark.large
def test_a_terminal_tells_of_control_runs_and_ctrl_c_skips_them(weft):
    lab = write_lab(star(2), flow("h0", "h1", "20GB"), faults=[slow("h0-leaf0", "10G")], **PLAIN)
    result = interrupt_at(b"to measure what they cost", lab)
    assert result["ended"] == "done"
    assert_only_suspected(result, "h0-leaf0", "interrupted")


@pytest.mark.skipif(WEFT.parent.name == "sanitised", reason="AddressSanitizer cannot start under a limit on memory")
def test_a_lab_that_would_not_fit_in_memory_twice_blames_no_fault(weft):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (250_000_000, 250_000_000))

    roomy = run(weft, leaf_spine(40, 40, 40), permutation("10KB"), faults=[slow("h0-leaf0", "1G")])
    tight = json.loads(subprocess.run([WEFT, "sim", "lab.yaml", "--json"], capture_output=True, preexec_fn=cap).stdout)
    assert blamed(roomy) == ["h0-leaf0"]
    assert_only_suspected(tight, "h0-leaf0", "too little memory")


def test_every_run_of_many_is_measured_as_if_alone(weft):
    alone = run(weft, leaf_spine(2, 2, 2), flow("h0-h1", "h2-h3", "1MB"), faults=[slow("h0-leaf0", "10G")], seed=2)
    _, second = run_varied(weft, "lab.yaml", "--vary", "seed=1,2")
    assert blamed(second) == ["h0-leaf0"]
    assert (second["findings"], second["faults"]) == (alone["findings"], alone["faults"])
