"""A new congestion scheme, that of tests/aimd/aimd.hpp, controls the RDMA of real programs."""

import pytest
from labs import FABRIC, SLOW_ENOUGH_TO_CONGEST
from testbed import WEFT, perftest

WEFT_WITH_AIMD = WEFT.parent / "tests" / "aimd" / "weft"
LINK_RATE, SLOW_LINK_RATE, MIN_RATE = 1_000_000_000, 300_000_000, 100_000_000


def start_lab(up, *options, mark_cut=0, loss_cut=0):
    """One whole cut takes a flow to its lowest rate, where it stays."""
    scheme = f"{{name: aimd, mark_cut: {mark_cut}, loss_cut: {loss_cut}, increase: 0, min_rate: 100M, period: 1ms}}"
    return up(FABRIC, "--set", f"hosts.congestion={scheme}", *options, *SLOW_ENOUGH_TO_CONGEST, program=WEFT_WITH_AIMD)


def lowest_rate_after_writes(lab, senders):
    for run in perftest.start(lab, "h3", senders, "ib_write_bw", "-n", 50):
        run.figures()
    return min(pair["rate_bps"] for pair in lab.show("qps"))


@pytest.mark.parametrize("mark_cut, rate", [(0, SLOW_LINK_RATE), (1, MIN_RATE)])
def test_a_live_host_hears_the_echo_of_a_mark(up, mark_cut, rate):
    lab = start_lab(up, "--set", "topology.links=[{ends: [leaf1, h3], speed: 300M}]", mark_cut=mark_cut)
    assert lowest_rate_after_writes(lab, ["h0", "h1", "h2"]) == rate
    assert lab.show("counters")["ecn_marked"] > 0 and lab.host("h3")["cnps_sent"] == 0


@pytest.mark.parametrize("loss_cut, rate", [(0, LINK_RATE), (1, MIN_RATE)])
def test_a_live_host_hears_of_a_loss(up, loss_cut, rate):
    lab = start_lab(up, loss_cut=loss_cut)
    lab.fault("leaf0-spine0", "loss=1%")
    assert lowest_rate_after_writes(lab, ["h0"]) == rate


def test_the_scheme_of_uet_hosts_moves_to_their_leaves(up):
    lab = start_lab(up, "--set", "transport=uet", loss_cut=1)
    lab.fault("leaf0-spine0", "loss=5%")
    [run] = perftest.start(lab, "h3", ["h0"], "ib_write_bw", "-n", 50)
    assert run.megabits() < 2 * MIN_RATE / 1e6
    congestion = lab.show("config", "--switch", "leaf0")["overlay"]["congestion"]
    assert (congestion["name"], congestion["loss_cut"]) == ("aimd", "1")
