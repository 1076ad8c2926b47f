"""weft sim --vary, and a lab's vary key."""

import csv
import json
from itertools import product
from pathlib import Path

import pytest
from labs import incast, leaf_spine, permutation, run_file, run_varied, write_lab

CASES = {"links": {"lossy": {"switches.qos.preset": "lossy", "hosts.timeout": "100us"},
                   "PFC": None,
                   "credits": {"transport": "infiniband"}}}
CUT_OFF = {"faults": [{"link": "leaf1-h3", "loss": "100%"}], "hosts.timeout": "50us", "hosts.retries": 1}


def small_lab(name=None, job="job", **more):
    return write_lab(leaf_spine(2, 2, 2), incast("h0-h2", "h3", "100KB", name=job), name=name or "lab", **more)


def each(flag, *values):
    return [word for value in values for word in (flag, value)]


def run_all(weft, lab, *flags, status=0):
    """The settings of each run, and its result."""
    results = json.loads(weft("sim", lab, "--json", *flags, status=status).stdout)
    return [result.pop("settings") for result in results], results


def rows(file):
    with Path(file).open(newline="") as opened:
        return list(csv.DictReader(opened))


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def test_every_combination_equals_the_single_run(weft):
    lab = small_lab(vary={"transport": ["roce", "uet"]})
    settings, results = run_all(weft, lab, *each("--vary", "workload[0].size=10KB,200KB", "seed=1,2"))
    assert settings == [{"transport": transport, "workload[0].size": size, "seed": seed}
                        for transport, size, seed in product(["roce", "uet"], ["10KB", "200KB"], [1, 2])]
    for chosen, result in zip(settings, results):
        assert result == run_file(weft, lab, *each("--set", *(f"{key}={value}" for key, value in chosen.items())))
        assert (result["transport"], result["seed"]) == (chosen["transport"], chosen["seed"])


@pytest.mark.parametrize("listed, flags, seeds", [
    ("3..5", [], [3, 4, 5]),
    ([1, "7..8"], [], [1, 7, 8]),
    ("1..9", ["--vary", "seed=0..1, 9"], [0, 1, 9]),
    (None, ["--vary", "seed=4..4"], [4]),
    ("1..9", ["--set", "vary.seed=5..6"], [5, 6]),
])
def test_seeds_come_as_ranges_and_lists(weft, listed, flags, seeds):
    settings, results = run_all(weft, small_lab(vary={"seed": listed}), *flags)
    assert [chosen["seed"] for chosen in settings] == [result["seed"] for result in results] == seeds


def test_the_table_ends_with_medians_and_ranges_over_seeds(weft):
    lab = write_lab(leaf_spine(2, 4, 4), permutation("200KB"), vary={"seed": "1..5", "transport": ["roce", "uet"]})
    rows = weft("sim", lab).stdout.split("Over seeds")[1].splitlines()[2:]
    results = run_varied(weft, lab)
    for row, transport in zip(rows, ["roce", "uet"], strict=True):
        factors = sorted(run["finish_us"] / run["ideal_us"] for run in results if run["transport"] == transport)
        assert factors[0] < factors[4] and row.split()[:2] == [transport, "5"]
        assert row.endswith(f"{factors[2]:.2f} ({factors[0]:.2f} to {factors[4]:.2f})")
    assert "Over seeds" not in weft("sim", lab, "--seed", 1).stdout


def test_one_seed_takes_the_place_of_a_range(weft):
    assert run_file(weft, small_lab(vary={"seed": "1..9"}), "--seed", 20)["seed"] == 20


def test_a_value_may_be_a_map(weft):
    shapes = "topology={spines: 1, speed: 25G},{spines: 3}"
    settings, results = run_all(weft, small_lab(), "--vary", shapes)
    assert settings == [{"topology": {"spines": 1, "speed": "25G"}}, {"topology": {"spines": 3}}]
    assert [len(result["switches"]) for result in results] == [3, 5]


def test_a_named_case_equals_its_settings_and_can_be_chosen(weft):
    expected = {name: run_file(weft, small_lab(), *each("--set", *map("=".join, (changes or {}).items())))
                for name, changes in CASES["links"].items()}
    lab = small_lab(vary=CASES)
    assert run_all(weft, lab) == ([{"links": name} for name in expected], list(expected.values()))
    for name, result in expected.items():
        assert run_file(weft, lab, "--set", f"links={name.swapcase()}") == result
    assert run_all(weft, lab, "--vary", "links=credits,pfc")[1] == [expected["credits"], expected["PFC"]]


def test_set_changes_what_a_case_brings(weft):
    result = run_file(weft, small_lab(vary=CASES), *each("--set", "transport=uet", "links=credits"))
    assert result["transport"] == "uet"


def test_the_number_of_jobs_changes_nothing(weft):
    # The first run is the longest, so with two jobs they end out of order.
    lab = small_lab(vary={"workload[0].size": ["5MB", "1KB", "soon", "20KB"]})

    def run(jobs, *flags):
        out = Path(f"jobs{jobs}")
        done = weft("sim", lab, "--jobs", jobs, "--csv", out, "--fct", out / "fct.txt", *flags, status=1)
        return done.stdout, contents(out)

    assert run(1) == run(2)
    assert run(1, "--json") == run(2, "--json")


def test_the_table_and_the_csv_have_a_row_for_each_run(weft):
    lab = small_lab(vary={"transport": ["roce", "uet"], "seed": "1..2"})
    settings, results = run_all(weft, lab)
    table = weft("sim", lab, "--csv", "all", "--fct", "fct.txt").stdout
    assert [line.split()[:2] for line in table.split("\n\n")[0].splitlines()] == [
        ["transport", "seed"], ["roce", "1"], ["roce", "2"], ["uet", "1"], ["uet", "2"]]
    for run, (row, chosen, result) in enumerate(zip(rows("all/runs.csv"), settings, results, strict=True)):
        assert ([row[key] for key in ("run", "transport", "seed", "ended", "error")]
                == [str(run), chosen["transport"], str(chosen["seed"]), "done", ""])
        assert ([float(row[key]) for key in ("time_us", "fct_p99_us", "peak_queue_bytes")]
                == [result["finish_us"], result["fct_us"]["p99"], result["peak_queue_bytes"]])
        weft("sim", lab, "--set", f"transport={row['transport']}", "--seed", row["seed"], "--csv", "one",
             "--fct", "one.txt")
        assert contents(f"all/run-{run}") == contents("one")
        assert Path(f"fct-{run}.txt").read_text() == Path("one.txt").read_text()


@pytest.mark.parametrize("case, ended, words", [({"topology.leaves": "many"}, "error", "many"),
                                                (CUT_OFF, "failed", "h3")])
def test_one_bad_run_does_not_lose_the_others(weft, case, ended, words):
    good = run_file(weft, small_lab())
    lab = small_lab(vary={"case": {"before": {}, "bad": case, "after": {}}})
    before, bad, after = run_all(weft, lab, status=1)[1]
    assert before == after == good
    assert words in bad["error"] if ended == "error" else bad["flows_failed"] == 3
    table, notes = weft("sim", lab, "--csv", "out", status=1).stdout.split("\n\n")
    assert [line.split()[-1] for line in table.splitlines()] == ["ended", "done", ended, "done"]
    assert notes.startswith("- bad: ") and words in notes
    assert [row["ended"] for row in rows("out/runs.csv")] == ["done", ended, "done"]


def test_a_run_that_cannot_write_does_not_lose_the_others(weft):
    Path("out").mkdir()
    Path("out/run-0").write_text("in the way")
    first, second = run_all(weft, small_lab(), "--vary", "seed=1,2", "--csv", "out", status=1)[1]
    assert "run-0" in first["error"] and second["flows_done"] == 3


@pytest.mark.parametrize("flags, words", [
    (["--vary", "seed"], "expected KEY=A,B"),
    (["--vary", "=1,2"], "expected KEY=A,B"),
    (["--vary", "seed="], "nothing to vary"),
    (["--vary", "seed=5..1"], "runs backwards"),
    (["--vary", "seed=1..10001"], "more than 10000 runs"),
    (["--vary", f"seed=0..{2 ** 64 - 1}"], "more than 10000 runs"),
    (["--vary", "seed=1..3334"], "more than 10000 runs"),
    (["--vary", "seed=[1,2"], "--vary"),
    (["--vary", "seed=1,2", "--seed", "3"], "remove one of the two"),
    (["--vary", "transprot=roce,uet"], "transport"),
    (["--vary", "links=lossy,credit"], "credits"),
    (["--set", "links=credit"], "credits"),
    (["--set", "vary.hosts={congestion: [none, dcqcn]}"], "hosts.congestion"),
    (["--capture", "leaf1-h3=out.pcap"], "--capture is for one run"),
    (["--jobs", "0"], "--jobs"),
])
def test_bad_input_is_refused(weft, flags, words):
    done = weft("sim", small_lab(vary=CASES), *flags, status=2)
    assert done.stdout == "" and words in done.stderr


def test_check_reads_every_combination(weft):
    assert "in the first of 6 runs" in weft("check", small_lab(vary={**CASES, "seed": "1..2"})).stdout
    assert "in the first of 2 runs" in weft("check", "lab.yaml", "--set", "links=credits").stdout
    lab = small_lab(vary={"topology.spines": [1, 2, "many"]})
    line = 1 + Path(lab).read_text().split("many")[0].count("\n")
    assert f"{lab}:{line}:" in weft("check", lab, status=2).stderr
    weft("check", lab, "--set", "topology.spines=2")


@pytest.mark.parametrize("name", ["<script>", "=1+1", "+1", "-1+1", "@SUM(A1)", 'a,=1+1;=2"'])
def test_a_name_stays_text_in_every_csv(weft, name):
    lab = small_lab(name, job=name, nodes={"h0": {"name": name}}, vary={name: {name: {}, "bad": {name: 1}}},
                    record={"every": "5us", "flows": "all", "queues": ["leaf0-h0"]})
    settings, results = run_all(weft, lab, "--csv", "out", status=1)
    assert settings[0] == {name: name} and results[0]["name"] == results[0]["flows"][0]["from"] == name
    shown = "'" + name if name[0] in "=+-@" else name
    run, job = rows("out/runs.csv")[0], rows("out/run-0/jobs.csv")[0]
    assert run[shown] == run["name"] == job["name"] == job["lab"] == rows("out/run-0/flows.csv")[0]["from"] == shown
    assert any(row["link"].startswith(shown) for row in rows("out/run-0/links.csv"))
    for file in Path("out").rglob("*.csv"):
        heading, *body = csv.reader(file.read_text().splitlines())
        assert all(len(row) == len(heading) for row in body), file
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in [heading, *body] for cell in row), file


def test_a_key_within_a_varied_map_is_not_overwritten(weft):
    _, results = run_all(weft, write_lab(leaf_spine(2, 2, 2)), *each(
        "--vary", "workload.size=1KB,2KB", "workload={pattern: incast, to: h0, size: 1MB}"))
    assert [result["flows"][0]["bytes"] for result in results] == [1000, 2000]


def test_an_axis_does_not_take_the_heading_of_a_column(weft):
    weft("sim", small_lab(), "--vary", "name=a,b", "--csv", "out")
    assert [(row["vary.name"], row["name"]) for row in rows("out/runs.csv")] == [("a", "a"), ("b", "b")]
    assert "cannot itself" in weft("sim", "lab.yaml", "--vary", "vary=a,b", status=2).stderr
