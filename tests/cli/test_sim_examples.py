"""Every example runs as its comments say, and explains itself."""

import re
import shlex
from itertools import product
from pathlib import Path
from statistics import median

import pytest
from labs import EXAMPLES, finding, findings, flow, incast, leaf_spine, run_file, run_varied, simulate, star

COMMANDS = [shlex.split(line.lstrip("# "), comments=True)[1:] for file in sorted(EXAMPLES.glob("*.yaml"))
            for line in file.read_text().splitlines() if line.startswith("#   weft ")]
WHOLE_SHOOTOUT = ["sim", "examples/shootout.yaml", "--report", "out.html"]


def test_every_example_has_a_command():
    assert {command[1] for command in COMMANDS} == {f"examples/{file.name}" for file in EXAMPLES.glob("*.yaml")}
    assert len(COMMANDS) >= 5


@pytest.mark.heavy
@pytest.mark.parametrize("command", [each for each in COMMANDS if each != WHOLE_SHOOTOUT], ids=" ".join)
def test_each_command_in_an_example_runs(weft, command):
    stuck = "deadlock" in command[1] and "switches.qos.watchdog=off" in command
    done = weft(command[0], EXAMPLES.parent / command[1], *command[2:], status=int(stuck))
    assert re.search(r"\nFindings\n- |  time +x ideal  ", done.stdout) and "warning" not in done.stderr


@pytest.mark.large
def test_the_shootout_runs_every_fabric_on_every_job(weft):
    assert WHOLE_SHOOTOUT in COMMANDS
    results = run_varied(weft, EXAMPLES / "shootout.yaml", *WHOLE_SHOOTOUT[2:])
    fabrics = ["InfiniBand-style", "RoCE ECMP", "RoCE adaptive", "RoCE over UET edge", "UET"]
    cases = list(product(["incast", "all-to-all", "all-reduce"], ["healthy", "one bad"], fabrics))
    assert [tuple(result["settings"].values()) for result in results] == [
        (*case, seed) for case in cases for seed in range(1, 6)]
    assert all(result["flows_done"] == result["flows_total"] > 0 for result in results)
    factors = {case: [result["finish_us"] / result["ideal_us"] for result in results[5 * index:][:5]]
               for index, case in enumerate(cases)}
    for links in ("healthy", "one bad"):
        assert max(fabrics, key=lambda fabric: median(factors["all-reduce", links, fabric])) == "RoCE ECMP"
    for fabric in fabrics[2:]:
        assert median(factors["all-to-all", "one bad", fabric]) > median(factors["all-to-all", "healthy", fabric])
    readme = (EXAMPLES.parent / "README.md").read_text()
    for job, links in {case[:2] for case in cases}:
        rows = (factors[job, links, fabric] for fabric in fabrics)
        cells = [f"{median(row):.2f} ({min(row):.2f}–{max(row):.2f})" for row in rows]
        assert f"| {job} | {links} | {' | '.join(cells)} |" in readme
    assert Path("out.html").stat().st_size < 10_000_000


def test_incast_names_its_root_and_the_spread(weft):
    result = run_file(weft, EXAMPLES / "incast.yaml", "--set", "hosts.congestion=none")
    root = finding(result, "congestion_root")
    assert root["links"] == ["leaf3-h15"] and "15 flows" in root["text"] and "3 hops" in root["text"]
    assert "do not set ECT" in finding(result, "no_marks")["text"]
    assert not findings(result, "victim_flow") and not findings(result, "ecmp_collision")


def test_victim(weft):
    result = run_file(weft, EXAMPLES / "victim.yaml")
    victim = finding(result, "victim_flow")
    assert victim["flows"] == [0] and victim["links"][0] == "leaf1-h15"


def test_pause_storm(weft):
    result = run_file(weft, EXAMPLES / "pause-storm.yaml")
    assert finding(result, "pause_storm")["links"] == ["leaf1-h3"]
    assert finding(result, "victim_flow")["flows"] == [0]
    assert result["flows_done"] == 2 and result["drops"]["pfc_watchdog"] > 0


def test_deadlock(weft):
    ring = ["s0-s1", "s1-s2", "s2-s3", "s3-s4", "s4-s0"]
    broken = run_file(weft, EXAMPLES / "deadlock.yaml")
    assert broken["flows_done"] == 5 and "the watchdog broke it" in finding(broken, "pfc_deadlock")["text"]
    for more in ([], ["--set", "duration=2ms"]):
        standing = run_file(weft, EXAMPLES / "deadlock.yaml", "--set", "switches.qos.watchdog=off", *more, status=1)
        assert finding(standing, "pfc_deadlock")["links"] == ring
        assert standing["flows_failed"] == 5 and standing["drops"] == {}


def test_ecmp_collision(weft):
    result = run_file(weft, EXAMPLES / "ecmp-collision.yaml")
    collision = finding(result, "ecmp_collision")
    spines = [each["path"][1] for each in result["flows"]]
    assert len(collision["flows"]) >= 2 and len({spines[each] for each in collision["flows"]}) == 1
    assert not any(spine in collision["links"][1] for spine in spines)
    assert finding(result, "straggler_link")["flows"] in [each["flows"] for each in findings(result, "ecmp_collision")]


def test_routes_by_name_remove_the_collision(weft):
    routes = {f"h{4 + n}": f"spine{n}" for n in range(4)}
    result = simulate(weft, leaf_spine(2, 4, 4), flow("h0-h3", "h4-h7", "1MB"), nodes={"leaf0": {"routes": routes}})
    assert [each["path"][1] for each in result["flows"]] == list(routes.values())
    assert [each["kind"] for each in result["findings"]] == ["no_pauses", "no_marks"]


@pytest.mark.parametrize("more, kind, words", [
    ({"switches": {"qos": {"preset": "lossy"}}}, "no_pauses", "has PFC off"),
    ({"hosts": {"dscp": 0}}, "no_pauses", "priority 0"),
    ({}, "no_pauses", "a pause takes up to"),
    ({}, "no_marks", "marking begins at 150 KB"),
    ({"switches": {"qos": {"priorities": {"3": {"ecn": False}}}}}, "no_marks", "ECN is off"),
])
def test_why_it_was_quiet(weft, more, kind, words):
    assert words in finding(simulate(weft, star(3), incast("h0-h1", "h2", "100KB"), **more), kind)["text"]
