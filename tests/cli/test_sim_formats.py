"""weft sim on the files of htsim and of HPCC's simulator."""

import random
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from conftest import ROOT, WEFT
from labs import flow, leaf_spine, permutation, run_file, simulate, star, write_lab

OUTSIDE = ROOT.parent / "shared/workloads"
FILE = "input.txt"
TRIGGER_US = 0.001  # to reach another host

MATRIX = """\
Nodes 4
Connections 3
Triggers 2
0->1 id 1 start 0 size 20000 recv_done_trigger 1
1->2 id 2 trigger 1 size 20000 send_done_trigger 2
2->3 id 3 trigger 2 size 20000
trigger id 1 oneshot
trigger id 2 barrier count 1
"""
THREE_TIERS = """\
Nodes 8
Tiers 3
Podsize 4
Tier 0
Downlink_speed_Gbps 100
Radix_Down 2
Radix_Up 2
Downlink_Latency_ns 1000
Tier 1
Downlink_speed_Gbps 200
Radix_Down 2
Radix_Up 2
Downlink_Latency_ns 2000
Tier 2
Downlink_speed_Gbps 400
Radix_Down 2
Downlink_Latency_ns 3000
"""
LINKS = """\
301 2 4
0 2
0 1 100Gbps 0.001ms 0
0 3 25Gbps 500ns 0
0 2 400Gbps 2us 0
2 300 100Gbps 0.001ms 0
"""
FLOWS = """\
2
0 1 3 100 20000 2
2 1 3 100 30000 2.000001
"""
SIZES = """\
0 0
1000 50
2000 87.5
10000 100
"""
SAMPLES = {"matrix": MATRIX, "topo": THREE_TIERS, "links": LINKS, "flows": FLOWS, "sizes": SIZES}

RETYPINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "upper": str.upper,
    "lower": str.lower,
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n \t\n"),
    "all": lambda text: "\ufeff\r\n" + text.swapcase().replace("\n", "\r\n\r\n"),
}


def save(text, name=FILE):
    Path(name).write_bytes(text.encode())
    return name


def poisson(sizes, **more):
    return {"pattern": "poisson", "sizes": sizes, "load": "30%", **more}


def lab_around(kind, file):
    """A small lab that reads this kind of file."""
    if kind in ("topo", "links"):
        return write_lab({"file": file}, permutation("10KB"))
    return write_lab(star(4), poisson(file, stop="2us") if kind == "sizes" else {"file": file})


def run_matrix(weft, *rows, topology=star(8), entry=(), **more):
    flows = sum("->" in row for row in rows)
    save("\n".join(["Nodes 8", f"Connections {flows}", *rows]))
    return simulate(weft, topology, {"file": FILE, **dict(entry)}, **more)


def outside(name):
    if not OUTSIDE.is_dir():
        pytest.skip(f"needs the files in {OUTSIDE}")
    return str(OUTSIDE / name)


# For each: a lab around it that is cut short, and how many flows that has.
OUTSIDE_LABS = {
    "htsim-incast-15to1.cm": (lambda file: write_lab(star(16), {"file": file}, duration="200us"), 15),
    "htsim-permutation-16.cm": (lambda file: write_lab(star(16), {"file": file}, duration="20us"), 16),
    "htsim-alltoall-triggers.cm": (lambda file: write_lab(star(128), {"file": file}, duration="200us"), 12),
    "htsim-leaf-spine.topo": (lambda file: lab_around("topo", file), 32),
    "hpcc-topology.txt": (lambda file: lab_around("links", file), 65),
    "hpcc-fat-tree.txt": (lambda file: lab_around("links", file), 320),
    "hpcc-flows.txt": (lambda file: write_lab(star(4), {"file": file}, duration="2000050us"), 2),
    "hpcc-websearch-cdf.txt": (lambda file: write_lab(star(16), poisson(file), duration="200us"), None),
}
# Those that are no topology that weft can build, each with what it says of them.
REFUSED_OUTSIDE = {
    "hpcc-dual-tor.txt": ":4: h0 has a link already",
    "hpcc-parallel-links.txt": ":6: these two are linked already",
    "hpcc-config.txt": ":1: ",
}


@pytest.mark.parametrize("name", OUTSIDE_LABS)
def test_an_outside_file_gives_the_same_however_it_was_saved(weft, name):
    lab, flows = OUTSIDE_LABS[name]
    expected = run_file(weft, lab(outside(name)))
    assert flows in (None, expected["flows_total"]) and any(each["delivered_bytes"] for each in expected["flows"])
    for how, retype in RETYPINGS.items():
        assert run_file(weft, lab(save(retype(Path(outside(name)).read_text())))) == expected, how


@pytest.mark.parametrize("name, complaint", REFUSED_OUTSIDE.items())
def test_an_outside_file_that_cannot_be_run_is_refused_with_its_line(weft, name, complaint):
    assert name + complaint in weft("sim", lab_around("links", outside(name)), status=2).stderr


def test_no_outside_file_is_left_out():
    assert {file.name for file in Path(outside(".")).glob("h*")} == {*OUTSIDE_LABS, *REFUSED_OUTSIDE}


@pytest.mark.parametrize("transport", ["roce", "uet"])
@pytest.mark.parametrize("name", ["htsim-incast-15to1.cm", "htsim-permutation-16.cm", "htsim-alltoall-triggers.cm"])
def test_an_outside_matrix_runs_to_its_end(weft, name, transport):
    topology = leaf_spine(4, 2, 32) if "triggers" in name else {"file": outside("htsim-leaf-spine.topo")}
    result = simulate(weft, topology, {"file": outside(name)}, transport=transport, verify=False)
    pairs = re.findall(r"(\d+)->(\d+)", Path(outside(name)).read_text())
    assert ([(each["from"], each["to"], each["delivered_bytes"]) for each in result["flows"]]
            == [(f"h{sender}", f"h{receiver}", 2_000_000) for sender, receiver in pairs])


def test_the_outside_hpcc_files_run_to_their_end(weft):
    result = simulate(weft, {"file": outside("hpcc-topology.txt")}, {"file": outside("hpcc-flows.txt")}, verify=False)
    assert ([(each["from"], each["to"], each["start_us"], each["delivered_bytes"]) for each in result["flows"]]
            == [("h2", "h1", 2e6, 200_000_000), ("h3", "h1", 2e6, 200_000_000)])


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_file_gives_the_same_however_it_was_saved(weft, kind):
    lab = lab_around(kind, save(SAMPLES[kind]))
    expected = run_file(weft, lab)
    assert expected["flows_done"] == expected["flows_total"] > 0
    for how, retype in RETYPINGS.items():
        save(retype(SAMPLES[kind]))
        assert run_file(weft, lab) == expected, how
    Path(FILE).write_text(SAMPLES[kind], encoding="utf-16")
    assert run_file(weft, lab) == expected


@pytest.mark.parametrize("transport", ["roce", "uet"])
def test_a_oneshot_releases_all_when_its_flow_is_sent_or_received(weft, transport):
    first, *others = run_matrix(weft, "0->1 id 1 start 0 size 100000 send_done_trigger 1 recv_done_trigger 2",
                                "2->3 id 2 trigger 1 size 1000", "4->5 size 1000 trigger 1 id 3",
                                "6->7 id 4 trigger 2 size 1000", "trigger id 1 oneshot", "trigger oneshot id 2",
                                transport=transport)["flows"]
    sent, also_sent, received = (each["start_us"] for each in others)
    assert sent == also_sent == pytest.approx(first["finish_us"] + TRIGGER_US)
    # The acknowledgement crosses two links of 1 us.
    assert sent - received == pytest.approx(2, abs=0.1)


SOURCES = ["0->1 id 1 start 0 size 300000 send_done_trigger 1", "2->3 id 2 start 0 size 100000 send_done_trigger 1"]
WAITERS = ["4->5 id 3 trigger 1 size 1000", "6->7 id 4 trigger 1 size 1000"]


@pytest.mark.parametrize("transport", ["roce", "uet"])
@pytest.mark.parametrize("kind, released_by", [("oneshot", [1, 1]), ("multishot", [1, 0]), ("barrier count 2", [0, 0])])
def test_a_trigger_that_fires_twice_releases_by_its_kind(weft, kind, released_by, transport):
    flows = run_matrix(weft, *SOURCES, *WAITERS, f"trigger id 1 {kind}", transport=transport)["flows"]
    assert flows[1]["finish_us"] < flows[0]["finish_us"]
    assert [each["start_us"] for each in flows[2:]] == pytest.approx(
        [flows[source]["finish_us"] + TRIGGER_US for source in released_by])


def test_a_multishot_may_be_fired_by_those_it_releases(weft):
    chain = [f"0->{host} id {host} trigger 1 size 10000 send_done_trigger 1" for host in (2, 3, 4)]
    flows = run_matrix(weft, "0->1 id 1 start 0 size 10000 send_done_trigger 1", *chain,
                       "trigger id 1 multishot")["flows"]
    assert [each["start_us"] for each in flows[1:]] == [each["finish_us"] for each in flows[:-1]]


def test_messages_with_one_id_share_a_flow(weft):
    flows = run_matrix(weft, "0->1 id 1 msg start 0 size 1000", "0->1 id 1 start 50 size 2000 msg 2")["flows"]
    assert [each["delivered_bytes"] for each in flows] == [3000] and flows[0]["finish_us"] > 50


@pytest.mark.parametrize("unit, start_us", [(None, 5000), ("us", 5000), ("ns", 5), ("ps", 0.005)])
def test_a_start_is_in_microseconds_unless_the_lab_says_otherwise(weft, unit, start_us):
    result = run_matrix(weft, "0->1 start 5000 size 1000", entry={"start_unit": unit} if unit else {})
    assert result["flows"][0]["start_us"] == start_us
    assert (f"{FILE}:3: start is taken as microseconds" in weft("check", "lab.yaml").stderr) == (unit is None)


@pytest.mark.parametrize("failure, spine", [("TOR switch_id 0 link_id 0", "spine1"),
                                            ("TOR switch_id 1 link_id 1", "spine0"),
                                            ("AGG switch_id 0 link_id 1", "spine1")])
def test_flows_go_around_a_failure(weft, failure, spine):
    flows = [f"{sender}->{receiver} start 5000 size 1000" for sender in range(4) for receiver in range(4, 8)]
    result = run_matrix(weft, "Failures 1", *flows, f"failure switch_type {failure}", topology=leaf_spine(2, 2, 4))
    assert {tuple(each["path"]) for each in result["flows"]} == {("leaf0", spine, "leaf1")}


def test_three_tiers_have_their_own_speeds_and_latencies(weft):
    flows = [flow("h0", f"h{host}", 1, start=f"{host * 100}us") for host in (1, 2, 4)]
    result = simulate(weft, {"file": save(THREE_TIERS)}, *flows, flags=["--csv", "out"])
    assert Counter(name.rstrip("0123456789") for name in result["switches"]) == {"leaf": 4, "spine": 4, "core": 4}
    assert [len(each["path"]) for each in result["flows"]] == [1, 3, 5]
    assert [int(each["finish_us"] - each["start_us"]) for each in result["flows"]] == [4, 12, 24]
    speeds = Counter(float(line.split(",")[1]) for line in Path("out/links.csv").read_text().splitlines()[1:])
    assert speeds == {100: 16, 200: 16, 400: 16}


@pytest.mark.parametrize("kind", ["links", "flows"])
def test_what_follows_the_declared_rows_is_ignored(weft, kind):
    lab = lab_around(kind, save(SAMPLES[kind]))
    expected = run_file(weft, lab)
    save(SAMPLES[kind] + "0 999 3 100 5 0\n\nFirst line: total node #, switch node #\nsrc0 dst0 ...\n")
    assert run_file(weft, lab) == expected


def test_an_hpcc_link_loses_what_its_row_says(weft):
    save("3 1 2\n2\n0 2 100Gbps 1us 0.05\n1 2 100Gbps 1us 0\n")
    result = simulate(weft, {"file": FILE}, flow("h0", "h1", "1MB"), hosts={"timeout": "100us"})
    assert result["flows_done"] == 1 and result["retransmits"] > 0


@pytest.mark.parametrize("kind, old, new, line, words", [
    ("matrix", "start 0", "trigger 2", 4, "cycle"),
    ("matrix", "id 3 trigger 2", "id 3 trigger 9", 6, "trigger 9 is not defined"),
    ("matrix", "count 1", "count 2", 6, "too few flows fire trigger 2, on line 8"),
    ("matrix", "Connections 3", "Connections 4", 2, "declares 4 connections, but the file has 3"),
    ("matrix", "Connections 3", "Connections 2", 2, "declares 2 connections, but the file has 3"),
    ("matrix", "Triggers 2", "Triggers 1", 3, "declares 1 triggers, but the file has 2"),
    ("matrix", "Triggers 2", "Failures 1", 3, "declares 1 failures, but the file has 0"),
    ("matrix", "2->3", "2->4", 6, "from 0 to 3"),
    ("matrix", "2->3", "2->2", 6, "itself"),
    ("matrix", "trigger 1 size", "trigger 1 sise", 5, "size"),
    ("matrix", "id 2 barrier", "id 1 barrier", 8, "on line 7 already"),
    ("topo", "Tiers 3", "Tiers 2", 2, "declares 2 tiers"),
    ("topo", "Podsize 4", "Podsize 3", 1, "not a multiple"),
    ("topo", "400\nRadix_Down 2", "400\nRadix_Down 3", 16, "must be 2"),
    ("topo", "Downlink_speed_Gbps 200\n", "", 9, "Downlink_speed_Gbps is missing"),
    ("links", "301 2 4", "301 2 5", 6, "line 1 declares 5 rows"),
    ("links", "500ns 0", "500ns", 4, "too few or too many fields"),
    ("links", "500ns 0", "500ns 0 7", 4, "too few or too many fields"),
    ("links", "2 300", "2 301", 6, "from 0 to 300"),
    ("flows", "2\n0", "3\n0", 3, "line 1 declares 3 rows"),
    ("flows", "2 1 3 100 30000 2.000001", "First line: flow #", 3, "only 1 follow"),
    ("flows", "2 1 3", "7 1 3", 3, "h7"),
    ("sizes", "2000 87.5", "2000 40", 3, "must both rise"),
    ("sizes", "2000 87.5", "900 87.5", 3, "must both rise"),
    ("sizes", "10000 100", "10000 99", 4, "must end at 100"),
])
def test_a_wrong_file_is_refused_with_its_line(weft, kind, old, new, line, words):
    assert old in SAMPLES[kind]
    lab = lab_around(kind, save(SAMPLES[kind].replace(old, new, 1)))
    for command in ("sim", "check"):
        done = weft(command, lab, status=2)
        assert done.stdout == "" and f"{FILE}:{line}: " in done.stderr and words in done.stderr


@pytest.mark.parametrize("kind", SAMPLES)
def test_an_empty_file_is_called_that(weft, kind):
    assert f"{FILE} is empty" in weft("sim", lab_around(kind, save("\n \n")), status=2).stderr


def test_poisson_flows_follow_the_distribution_and_the_load(weft):
    flows = simulate(weft, star(4), poisson(save(SIZES), stop="500us"), verify=False)["flows"]
    sizes = [each["bytes"] for each in flows]
    # About 4,800 flows, so each tolerance is over three standard deviations.
    for size, share in [(500, 0.25), (1000, 0.5), (2000, 0.875), (6000, 0.9375), (10000, 1)]:
        assert sum(each <= size for each in sizes) / len(sizes) == pytest.approx(share, abs=0.025)
    assert sum(sizes) * 8 / (4 * 100e9 * 500e-6) == pytest.approx(0.3, rel=0.08)
    pairs = Counter((each["from"], each["to"]) for each in flows)
    assert list(pairs.values()) == pytest.approx([len(flows) / 12] * 12, rel=0.2)
    starts = [each["start_us"] for each in flows]
    short_gaps = sum(later - earlier < 500 / len(flows) for earlier, later in zip(starts, starts[1:]))
    assert short_gaps / len(flows) == pytest.approx(0.632, abs=0.03) and max(starts) < 500


def test_fct_has_a_line_for_each_finished_flow_as_hpcc_writes_it(weft):
    save("4\n1 300 3 100 90000 2\n1 300 3 200 1000 2.000001\n3 1 3 100 500 2.0001\n3 300 3 100 90000000 2.0002\n")
    flows = simulate(weft, {"file": save(LINKS, "links.txt")}, {"file": FILE}, duration="2000300us",
                     nodes={"h300": {"name": "store"}}, flags=["--fct", "fct.txt"])["flows"]

    def times(each):
        return f"{round((each['finish_us'] - each['start_us']) * 1e3)} {round(each['ideal_us'] * 1e3)}\n"

    assert Path("fct.txt").read_text() == (f"0b000101 0b012c01 10001 200 1000 2000001000 {times(flows[1])}"
                                           f"0b000101 0b012c01 10000 100 90000 2000000000 {times(flows[0])}"
                                           f"0b000301 0b000101 10000 100 500 2000100000 {times(flows[2])}")


ODD_WORDS = ["", "0", "1", "2", "3", "7", "-1", "0.5", "1e30", "nan", "inf", "4294967296", "9" * 30, "->", "1->", "#",
             "\n", "\0", "é", "msg", "trigger", "multishot", "0Gbps", "Tier"]


def mutated(text, chance):
    parts = re.split(r"(\s+)", text) if chance.random() < 0.7 else text.splitlines(keepends=True)
    for _ in range(chance.randint(1, 2)):
        place = chance.randrange(0, len(parts), 2)
        parts[place] = chance.choice([chance.choice(ODD_WORDS), chance.choice(parts[::2]), parts[place][:-1]])
    return "".join(parts)


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_mutated_file_runs_or_is_refused_with_a_message(weft, kind):
    chance = random.Random(kind)
    lab = lab_around(kind, FILE)
    statuses = set()
    for _ in range(40):
        text = mutated(SAMPLES[kind], chance)
        save(text)
        done = subprocess.run([WEFT, "sim", lab, "--set", "duration=100us"], capture_output=True, errors="replace",
                              timeout=120)
        assert done.returncode in (0, 1, 2) and not re.search("Sanitizer|runtime error", done.stderr), text
        assert re.search(f"{FILE}|makes no flows" if done.returncode == 2 else "weft: simulated", done.stderr), text
        statuses.add(done.returncode)
    assert {0, 2} <= statuses
