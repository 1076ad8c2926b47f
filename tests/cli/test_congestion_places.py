"""A new congestion scheme runs in each place that can give it its signals, and is refused in the others.

The scheme is tests/aimd/aimd.hpp. tests/live/test_congestion_places.py runs it on live hosts.
"""

import json
from pathlib import Path

import conftest
import pytest
from labs import flow, incast, leaf_spine, simulate, write_lab

TENANT = {"red": {"hosts": "all"}}
DEAF = {"mark_cut": 0, "loss_cut": 0}
# One cut takes a flow to 2G, and it stays there. So a flow that has reacted takes far longer than one that has not.
NO_RECOVERY = {"min_rate": "2G", "increase": 0}
PLACES = {
    "RoCE host": lambda keys: {"hosts": {"congestion": {"name": "aimd", **keys}}},
    "RoCE host in a tunnel": lambda keys: {"hosts": {"congestion": {"name": "aimd", **keys}}, "tenants": TENANT},
    "UET host": lambda keys: {"hosts": {"congestion": {"name": "aimd", **keys}}, "transport": "uet"},
    "edge transport": lambda keys: {
        "hosts": {"congestion": "none"},
        "switches": {"overlay": {"transport": "uet", "congestion": {"name": "aimd", **keys}}}},
}


@pytest.fixture(autouse=True)
def weft_with_aimd(monkeypatch):
    monkeypatch.setattr(conftest, "WEFT", conftest.WEFT.parent / "tests" / "aimd" / "weft")


def time_of_incast(weft, settings):
    """Two leaves send to a third through one spine, whose port marks."""
    result = simulate(weft, leaf_spine(3, 1, 2), flow(["h0", "h2"], ["h4", "h5"], "4MB"), **settings)
    assert result["flows_done"] == 2
    return result["finish_us"]


def time_on_lossy_link(weft, settings):
    result = simulate(weft, leaf_spine(2, 1, 1), flow("h0", "h1", "4MB"),
                      faults=[{"link": "leaf0-spine0", "loss": "1%", "until": "100us"}], **settings)
    assert result["flows_done"] == 1 and result["ecn_marked"] == 0
    return result["finish_us"]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("run, key", [(time_of_incast, "mark_cut"), (time_on_lossy_link, "loss_cut")])
def test_a_new_scheme_hears_of_marks_and_losses_and_its_rate_and_timer_are_obeyed(weft, place, run, key):
    deaf = run(weft, PLACES[place](DEAF))
    cut = run(weft, PLACES[place]({**DEAF, **NO_RECOVERY, key: 1}))
    recovering = run(weft, PLACES[place]({**DEAF, **NO_RECOVERY, key: 1, "increase": "5G"}))
    assert cut > 4 * deaf and cut > 4 * recovering


def test_a_switch_port_runs_a_new_scheme_that_goes_by_cnps(weft):
    def run(**keys):
        return time_of_incast(weft, {"hosts": {"congestion": "none"},
                                     "switches": {"dcqcn": {"name": "aimd-cnp", **NO_RECOVERY, **keys}}})

    cut = run(mark_cut=1)
    assert cut > 4 * run(mark_cut=0) and cut > 4 * run(mark_cut=1, increase="5G")


@pytest.mark.parametrize("settings, cause", [
    ({"switches": {"dcqcn": {"name": "aimd"}}}, "a switch port has no ECN echo, which aimd needs; choose dcqcn"),
    ({"switches": {"dcqcn": {"name": "none"}}}, "a switch port paces flows only by CNPs, which none ignores"),
    ({"transport": "uet", "hosts": {"congestion": "aimd-cnp"}}, "UET has no CNPs, which aimd-cnp needs; use transport"),
    ({"transport": "uet", "hosts": {"congestion": "hpcc"}}, "UET has no telemetry probes, which hpcc needs"),
    ({"hosts": {"congestion": "rccc"}}, "RoCE has no credit from receivers, which rccc needs; add transport: uet"),
    ({"hosts": {"congestion": "hpcc"}, "tenants": TENANT}, "RoCE inside a tunnel has no telemetry probes"),
    ({"switches": {"overlay": {"transport": "uet", "congestion": "rccc"}}},
     "the edge transport has no credit from receivers, which rccc needs"),
    ({"switches": {"overlay": {"transport": "uet", "congestion": {"base_rtt": "9us"}}}}, "set it as overlay.base_rtt"),
    ({"nodes": {"h0": {"congestion": "aimd"}}}, "some hosts need ECN echo, which a host that runs dcqcn does not send"),
], ids=str)
def test_a_scheme_is_refused_where_it_would_have_no_signal(weft, settings, cause):
    lab = write_lab(leaf_spine(2, 1, 1), flow("h0", "h1", "1MB"), **settings)
    assert cause in weft("sim", lab, status=2).stderr


@pytest.mark.parametrize("settings, cause", [
    ({"hosts": {"congestion": "hpcc"}}, "a real program's NIC has no telemetry probes, which hpcc needs; run this lab"),
    ({"transport": "uet", "hosts": {"congestion": "rccc"}}, "the edge transport has no credit from receivers"),
    ({"transport": "uet", "nodes": {"h0": {"congestion": "aimd"}}}, "runs one congestion scheme for all hosts"),
    ({"transport": "uet", "hosts": {"congestion": "aimd"},
      "nodes": {"h0": {"congestion": {"name": "aimd", "loss_cut": 0.3}}}}, "with the same keys"),
], ids=str)
def test_weft_up_refuses_a_scheme_that_live_hosts_cannot_run(weft, settings, cause):
    lab = write_lab(leaf_spine(2, 1, 1), incast("h0", "h1", "1MB"), **settings)
    assert cause in weft("up", lab, "--socket", "lab.sock", status=2).stderr


@pytest.mark.parametrize("leaves, switches", [(1, {}), (2, {"overlay": {"transport": "uet", "congestion": "nscc"}})])
def test_a_hosts_scheme_that_no_edge_would_run_is_not_refused(weft, leaves, switches):
    lab = write_lab(leaf_spine(leaves, 1, 2), incast("h0", "h1", "1MB"), transport="uet",
                    hosts={"congestion": "rccc"}, switches=switches)
    weft("export", lab, "--out", "exported")
    assert "rccc" not in Path("exported/leaf0.yaml").read_text()


def test_weft_rdma_refuses_a_scheme_that_needs_an_echo_from_its_peer(weft):
    refusal = weft("rdma", "--interface", "weft-absent0", "--congestion", "aimd", "--", "true", status=125).stderr
    assert "--congestion: weft rdma has no ECN echo, which aimd needs; use weft up" in refusal


@pytest.mark.parametrize("switches, words", [
    ({"dcqcn": {"name": "aimd-cnp"}}, "with aimd-cnp at the edge"),
    ({"overlay": {"transport": "uet", "congestion": "aimd"}}, "over the edge transport with aimd"),
])
def test_a_summary_names_the_scheme_that_the_switches_ran(weft, switches, words):
    lab = write_lab(leaf_spine(2, 1, 1), flow("h0", "h1", "1MB"), hosts={"congestion": "none"}, switches=switches)
    assert words in weft("sim", lab).stdout


def test_the_edge_transports_scheme_is_shown_as_a_file_would_give_it(weft):
    lab = write_lab(leaf_spine(2, 1, 1), flow("h0", "h1", "1MB"), **PLACES["edge transport"]({"loss_cut": 0.25}))
    effective = json.loads(weft("check", lab, "--effective", "--json").stdout)
    congestion = effective["files"][0]["config"]["switches"]["leaf0"]["overlay"]["congestion"]
    assert (congestion["name"], congestion["loss_cut"]) == ("aimd", "0.25")
