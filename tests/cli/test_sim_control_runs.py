"""A fault's cost is measured by running the lab again without it, where that is affordable."""

import json
import resource
import subprocess

import pytest
from conftest import WEFT
from labs import flow, leaf_spine, permutation, run_varied, simulate, star

PLAIN = {"hosts": {"congestion": "none"}}


def run(weft, topology, *workload, **more):
    return simulate(weft, topology, *workload, verify=False, **PLAIN, **more)


def blamed(result):
    return {each["links"][0]: each["cost_measured"] for each in result["findings"] if each["fault"]}


def slow(link, speed):
    return {"link": link, "speed": speed}


def test_a_slow_link_behind_a_far_slower_one_is_cleared(weft):
    result = run(weft, star(2), flow("h0", "h1", "1MB"), faults=[slow("h0-leaf0", "10G"), slow("h1-leaf0", "25G")])
    assert blamed(result) == {"h0-leaf0": True}


@pytest.mark.parametrize("second", ["10G", "11G"])
def test_faults_that_hide_one_another_are_both_named(weft, second):
    result = run(weft, star(2), flow("h0", "h1", "1MB"), faults=[slow("h0-leaf0", "10G"), slow("h1-leaf0", second)])
    assert blamed(result) == {"h0-leaf0": False, "leaf0-h1": False}


def test_each_host_of_one_fault_has_its_own_control_run(weft):
    result = run(weft, star(4), flow("h0", "h1", "1MB"), faults=[{"host": "h1-h2", "receive_rate": "10G"}])
    assert blamed(result) == {"leaf0-h1": True}
    assert [each["measured_cost_us"] > 0 for each in result["faults"]] == [True, False]


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_control_run_loses_the_same_frames_to_the_faults_that_it_keeps(weft, seed):
    faults = [{"link": "h0-leaf0", "delay": "1ns"}, {"link": "h0-leaf0", "loss": "2%"}]
    result = run(weft, star(2), flow("h0", "h1", "2MB"), faults=faults, seed=seed)
    assert {each["kind"]: each["measured_cost_us"] > 0 for each in result["faults"]} == {"delay": False, "loss": True}


def test_a_run_that_is_cut_short_is_judged_by_what_it_delivered(weft):
    result = run(weft, star(2), flow("h0", "h1", "1GB"), faults=[slow("h0-leaf0", "25G")], duration="1ms")
    assert blamed(result) == {"h0-leaf0": True}
    assert result["findings"][0]["cost_us"] == pytest.approx(750, rel=0.02)


def test_a_control_run_with_far_more_to_send_is_given_up(weft):
    result = run(weft, star(2), flow("h0", "h1", "1000GB"), faults=[{"link": "h0-leaf0", "loss": "100%"}], status=1)
    assert blamed(result) == {"h0-leaf0": False} and result["faults"][0]["measured_cost_us"] is None


@pytest.mark.large
@pytest.mark.parametrize("speed, is_measured", [("25G", False), ("85G", True)])
def test_a_large_lab_has_a_control_run_only_for_a_doubtful_estimate(weft, speed, is_measured):
    result = run(weft, star(2), flow("h0", "h1", "4GB"), faults=[slow("h0-leaf0", speed)])
    assert blamed(result) == {"h0-leaf0": is_measured}


@pytest.mark.skipif(WEFT.parent.name == "sanitised", reason="AddressSanitizer cannot start under a limit on memory")
def test_a_lab_that_would_not_fit_in_memory_twice_keeps_its_estimate(weft):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (250_000_000, 250_000_000))

    roomy = run(weft, leaf_spine(40, 40, 40), permutation("10KB"), faults=[slow("h0-leaf0", "1G")])
    tight = json.loads(subprocess.run([WEFT, "sim", "lab.yaml", "--json"], capture_output=True, preexec_fn=cap).stdout)
    assert (blamed(roomy), blamed(tight)) == ({"h0-leaf0": True}, {"h0-leaf0": False})


def test_every_run_of_many_is_measured_as_if_alone(weft):
    alone = run(weft, leaf_spine(2, 2, 2), flow("h0-h1", "h2-h3", "1MB"), faults=[slow("h0-leaf0", "10G")], seed=2)
    _, second = run_varied(weft, "lab.yaml", "--vary", "seed=1,2")
    assert blamed(second) == {"h0-leaf0": True}
    assert (second["findings"], second["faults"]) == (alone["findings"], alone["faults"])
