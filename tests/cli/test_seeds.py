"""A few dozen random labs keep every invariant and blame the right fault, and each check fails when it should."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
import yaml
from blame import Tally
from cases import Case, make_case
from conftest import ROOT, WEFT
from crowds import crowds_of, unfounded_in
from fabrics import Fabric
from labs import EXAMPLES, flow, incast, star
from seeds import judge, run_case
from setups import Setup
from trials import KINDS, lies_on, simulate, trials_of

SEEDS = range(36)
CUTS_OFF_A_VTEP = 1883  # its only link loses everything, and stays up
HOSTS = ["h0", "h1", "h2", "h3"]


@pytest.mark.parametrize("seed", [*SEEDS, CUTS_OFF_A_VTEP])
def test_a_random_lab_keeps_every_invariant(seed):
    verdict = run_case(WEFT, make_case(seed))
    assert not verdict.breaches, str(verdict)
    assert "frames accounted for" in verdict.applied


def test_those_labs_span_the_shapes_and_transports():
    cases = [make_case(seed) for seed in SEEDS]
    assert {case.fabric.shape for case in cases} == {"star", "leaf-spine", "fat-tree", "rail", "graph"}
    assert {case.setup.transport for case in cases} == {"roce", "uet", "infiniband"}
    assert any(case.setup.has_edge_transport for case in cases) and any("routing" in case.lab for case in cases)


def said_to_be_sound(*workload, groups=(HOSTS,), **keys):
    """The checks are told of a lossless star with no faults, whatever the lab's keys make of it."""
    lab = {"seed": 1, "topology": star(4), "transport": "roce", "hosts": {"congestion": "none"},
           "switches": {"qos": {}}, "workload": list(workload), **keys}
    fabric = Fabric(lab["topology"], {(host, "leaf0"): 100 for host in HOSTS})
    return Case(fabric, Setup(lab, list(groups), lossless=True), [], lab)


def broken(verdict):
    return {breach.split(":")[0] for breach in verdict.breaches}


@pytest.mark.parametrize("qos", [{"priorities": {"3": {"xoff": "20KB", "headroom": "5KB"}}},
                                 {"preset": "lossy", "priorities": {"3": {"xoff": "20KB"}}}])
def test_a_drop_for_want_of_room_is_caught(qos):
    case = said_to_be_sound(incast("h1-h3", "h0", "200KB"), switches={"qos": qos})
    assert broken(run_case(WEFT, case)) == {"no lossless drop"}


def test_a_drop_with_no_cause_is_caught():
    case = said_to_be_sound(flow("h0", "h1", "100KB"), faults=[{"link": "h0-leaf0", "drop": {"nth": 3}}])
    assert broken(run_case(WEFT, case)) == {"frames accounted for"}


def test_a_frame_for_another_tenant_is_caught():
    tenants = {"red": {"hosts": HOSTS[:2]}, "blue": {"hosts": HOSTS[2:]}}
    case = said_to_be_sound(flow("h0", "h2", "1KB"), groups=(HOSTS[:2], HOSTS[2:]), transport="infiniband",
                            tenants=tenants, nodes={"leaf0": {"ports": {"h2": {"pkeys": [0x8001, 0x8002]}}}})
    # The port lets it and its seven retries out, and only the host refuses them.
    assert run_case(WEFT, case).breaches == ["tenant isolation: 8 frames reached a host of another tenant"]


def test_frames_that_never_leave_are_caught():
    ring = yaml.safe_load((EXAMPLES / "deadlock.yaml").read_text())
    case = said_to_be_sound(*ring["workload"], groups=([*HOSTS, "h4"],), topology=ring["topology"],
                            hosts={"congestion": "none", "timeout": "2ms", "retries": 0, "ack_every": 1},
                            switches={"qos": {"watchdog": False}})
    result = result_of(case)
    assert all(result["audit"]["leftovers"].values())
    assert "buffers returned" not in judge(case, result).applied
    assert "buffers returned" in broken(judge(case, result | {"findings": []}))


def test_a_flow_that_never_finishes_is_caught():
    case = said_to_be_sound(flow("h0", "h1", "1KB"), hosts={"timeout": "1us", "retries": 0})
    assert broken(run_case(WEFT, case)) == {"progress"}


def test_a_flow_that_waits_for_ever_is_caught():
    case = said_to_be_sound(flow("h0", "h1", "1MB"), faults=[{"link": "h0-leaf0", "down": True}],
                            transport="infiniband", hosts={"ack_every": 4096})
    assert "no silent stall" in broken(run_case(WEFT, case))


def result_of(case):
    return json.loads(simulate(WEFT, case, "--verify").stdout)


@pytest.mark.parametrize("invariant, find, key, change", [
    ("exactly once", lambda result: result["verified"], "errors", 1),
    ("exactly once", lambda result: result["verified"], "bytes", 1),
    ("exactly once", lambda result: result["verified"], "bytes", -1),
    ("frames accounted for", lambda result: result["switches"]["leaf0"]["totals"], "sent", -1),
    ("buffers returned", lambda result: result["audit"]["leftovers"], "packet_buffers", 1),
    ("no faster than ideal", lambda result: result["flows"][0], "finish_us", -1)])
def test_what_only_a_bug_could_cause_is_caught(invariant, find, key, change):
    case = said_to_be_sound(flow("h0", "h1", "10KB"))
    result = result_of(case)
    assert not judge(case, result).breaches
    find(result)[key] += change
    assert broken(judge(case, result)) == {invariant}


def test_a_failure_prints_a_lab_that_runs_as_it_is(weft, tmp_path):
    crashing = tmp_path / "crashing-weft"
    crashing.write_text("#!/bin/sh\necho 'out of luck' >&2\nexit 134\n")
    crashing.chmod(0o755)
    done = subprocess.run([sys.executable, ROOT / "tests/seeds/seeds.py", "--from", "7", "--count", "1"],
                          env={"WEFT": crashing, "PYTHONDONTWRITEBYTECODE": "1"}, capture_output=True, text=True)
    assert done.returncode == 1 and "0 passed, 1 failed: 7" in done.stderr
    assert "# weft ended with status 134: out of luck" in done.stdout
    (tmp_path / "lab.yaml").write_text(done.stdout)
    assert json.loads(weft("sim", "lab.yaml", "--verify", "--json").stdout) == result_of(make_case(7))


@pytest.fixture(scope="module")
def trials():
    return [trial for seed in range(5 * len(KINDS)) for trial in trials_of(WEFT, seed)]


def tally_of(trials, change=lambda findings: findings):
    def changed(result):
        return result | {"findings": change(result["findings"])}

    tally = Tally()
    tally.add(replace(trial, faulty=changed(trial.faulty), as_if_large=changed(trial.as_if_large)) for trial in trials)
    return tally


@pytest.mark.heavy
def test_the_first_finding_names_the_fault_and_the_check_can_fail(trials):
    tally = tally_of(trials)
    assert tally.named == tally.slowed and tally.spared == tally.tempted, "\n".join(tally.mistakes)
    assert tally.slowed["large"] >= 20 and {f"fault {kind}" for kind in KINDS} <= set(tally.slowed)
    assert tally.tempted["harmless, large"] >= 40
    # Among these labs are some whose estimates only a control run puts right.
    assert any(trial.is_unharmed and trial.as_if_large["faults"][0]["estimated_cost_us"] > 0
               for trial in trials if trial.as_if_large["faults"])

    assert {"all", "large"} <= set(tally_of(trials, lambda findings: findings[1:]).shortfalls())
    assert not tally_of(trials, lambda findings: [each | {"links": ["h98-h99"]} for each in findings]).named
    assert not tally_of(trials, lambda findings: [*findings, {"fault": True}]).spared
    tally.spared["harmless, large"] -= 1
    assert tally.shortfalls() == ["harmless, large"]


@pytest.mark.heavy
def test_only_costly_faults_are_blamed_among_several_and_the_check_can_fail(trials):
    slowed = [trial for trial in trials if trial.is_slowed][:6]
    crowds = [crowd for trial in slowed for crowd in crowds_of(WEFT, trial)]
    tally = Tally()
    tally.add_crowds(crowds)
    assert tally.slowed["large, several"] >= 4 and not tally.shortfalls(), "\n".join(tally.mistakes)

    crowd = next(crowd for crowd in crowds if crowd.costly)
    idle = next(fault["link"] for fault in crowd.result["faults"] if not lies_on(crowd.costly, fault["link"]))
    wrong = crowd.result | {"findings": [crowd.result["findings"][0] | {"links": [idle]}]}
    tally.add_crowds([replace(crowd, result=wrong, unfounded=unfounded_in(WEFT, crowd.case, wrong))])
    assert tally.shortfalls() == ["large, several", "harmless, large, several"]
