"""Labs whose switches find their routes by BGP."""

import pytest
from labs import finding, findings, flow, leaf_spine, permutation, run_file, simulate, write_lab

SHAPES = {"leaf-spine": leaf_spine(4, 3, 2), "fat-tree": {"shape": "fat-tree", "k": 4},
          "rail": {"shape": "rail", "servers": 4, "rails": 2, "servers_per_leaf": 2},
          "star": {"shape": "star", "hosts": 3},
          "ring": {"links": [{"ends": [f"s{n}", end]} for n in range(5) for end in (f"h{n}", f"s{(n + 1) % 5}")]}}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("more", [{}, {"addressing": "ipv6"}, {"tenants": {"red": {"hosts": "all"}}},
                                  {"switches": {"overlay": {"transport": "uet"}}, "addressing": "ipv6"}], ids=str)
def test_bgp_finds_the_routes_that_are_otherwise_computed(weft, shape, more):
    static, bgp = (simulate(weft, SHAPES[shape], permutation("100KB"), routing=routing, **more)
                   for routing in ("static", "bgp"))
    assert bgp["flows_done"] == bgp["flows_total"] and bgp["drops"] == {}
    if "switches" in more:  # its peers are numbered as they are learned, and so draw other paths
        assert len(findings(bgp, "edge_transport")) == len(findings(static, "edge_transport"))
    else:
        assert bgp["flows"] == static["flows"]
    assert 0 < bgp["bgp"]["converged_us"] < 1000 and bgp["bgp"]["reconvergences"] == [] and "bgp" not in static


def test_it_reconverges_around_a_link_and_back_and_says_how_long_that_took(weft):
    result = simulate(weft, leaf_spine(2, 2, 1), flow("h0", "h1", "8MB"), routing="bgp", transport="uet",
                      faults=[{"link": "spine0-leaf1", "down": True, "at": "100us", "until": "400us"}])
    down, up = result["bgp"]["reconvergences"]
    assert (down["at_us"], down["down"], up["at_us"], up["up"]) == (100, ["spine0-leaf1"], 400, ["spine0-leaf1"])
    # The spine reacts, the withdrawal crosses a link, and the other leaf reacts.
    assert 21 <= down["took_us"] < up["took_us"] < 200
    assert result["flows_done"] == 1 and result["drops"]["no_route"] > 0
    assert "reconverged in" in finding(result, "reconvergence")["text"]


def test_changes_that_overlap_are_told_as_one_span(weft):
    faults = [{"link": f"spine{n}-leaf1", "down": True, "at": f"{100 + 5 * n}us"} for n in range(2)]
    result = simulate(weft, leaf_spine(2, 3, 1), flow("h0", "h1", "8MB"), routing="bgp", transport="uet", faults=faults)
    assert finding(result, "reconvergence")["text"].startswith("From 100 us to 105 us, ")


def test_sessions_outlast_their_hold_time(weft):
    result = simulate(weft, leaf_spine(2, 1, 1), flow("h0", "h1", "10KB", start="30s"), routing="bgp",
                      switches={"bgp": {"timers": {"hold": "3s"}}})
    assert result["flows_done"] == 1 and result["retransmits"] == 0


@pytest.mark.large
@pytest.mark.parametrize("more", [{}, {"tenants": {"red": {"hosts": "all"}}}], ids=["routed", "evpn"])
def test_a_thousand_hosts(weft, more):
    result = run_file(weft, write_lab(leaf_spine(32, 32, 32), permutation("1MB"), routing="bgp", transport="uet",
                                      faults=[{"link": "leaf0-spine0", "down": True, "at": "20us"}], **more))
    assert result["flows_done"] == 1024 and result["bgp"]["converged_us"] < 1000
    assert result["bgp"]["reconvergences"][0]["took_us"] < 100


@pytest.mark.parametrize("transport", ["roce", "uet"])
def test_a_host_ignores_what_is_flooded_for_another(weft, transport):
    # The leaves forget each other's MAC addresses while the link is down.
    result = simulate(weft, leaf_spine(2, 1, 2), flow("h0", "h2", "1MB"), routing="bgp", transport=transport,
                      tenants={"red": {"hosts": "all"}},
                      faults=[{"link": "leaf0-spine0", "down": True, "at": "10us", "until": "150us"}])
    assert result["flows_done"] == 1
    assert {reason for reason in result["drops"] if reason.startswith("host_")} == {"host_other_mac"}
    assert all(counters["mac_moves"] == 0 for counters in result["switches"].values())
