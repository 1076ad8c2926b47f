"""Tenants in labs, over VXLAN and over the edge transport."""

import resource
import subprocess

import pytest
from conftest import WEFT
from labs import finding, findings, flow, incast, leaf_spine, permutation, share_of_ideal, simulate, write_lab
from uet import assert_tshark_agrees, decoded

EDGE = {"overlay": {"transport": "uet"}}
TENANTS = {"red": {"hosts": ["h0", "h2"], "vni": 77}, "blue": {"hosts": ["h1", "h3"]}}


@pytest.mark.parametrize("transport", ["roce", "uet"])
@pytest.mark.parametrize("addressing", ["ipv4", "ipv6"])
def test_each_tenant_has_a_vni_of_its_own(weft, transport, addressing):
    result = simulate(weft, leaf_spine(2, 1, 2), permutation("50KB", hosts="red"), flow("h1", "h3", "50KB"),
                      tenants=TENANTS, transport=transport, addressing=addressing,
                      flags=["--capture", "leaf0-spine0=core.pcap"])
    assert result["verified"]["bytes"] == 150_000
    assert {frame["vxlan"]["vni"] for frame in decoded(weft, "core.pcap")} == {77, 10002}


@pytest.mark.parametrize("addressing, overhead", [("ipv4", 78), ("ipv6", 98)])
def test_the_core_sees_uet_around_the_hosts_frames(weft, addressing, overhead):
    simulate(weft, leaf_spine(2, 1, 2), flow("h0", "h2", "50KB"), tenants=TENANTS, switches=EDGE, addressing=addressing,
             flags=["--capture", "leaf0-spine0=core.pcap", "--capture", "leaf1-h2=host.pcap"])
    core = assert_tshark_agrees(weft, "core.pcap")
    assert all(frame["uet"]["crc_ok"] for frame in core)
    carried = [frame for frame in core if "roce" in frame]
    assert all(frame["roce"]["icrc_ok"] and frame["ses"]["job_id"] == 77 for frame in carried)
    assert (sorted(frame["length"] - overhead for frame in carried)
            == sorted(frame["length"] for frame in decoded(weft, "host.pcap")))


@pytest.mark.parametrize("fault", [{"loss": "1%"}, {"loss": "100%", "at": "30us"}, {"reorder": "10%"},
                                   {"duplicate": "10%"}, {"down": True, "at": "30us"}, {"speed": "10G"}], ids=str)
@pytest.mark.parametrize("verify", [True, False])
def test_roce_hosts_see_nothing_of_a_bad_core_link(weft, fault, verify):
    result = simulate(weft, leaf_spine(2, 4, 2), flow("h0-h3", ["h2", "h3", "h0", "h1"], "1MB"), switches=EDGE,
                      faults=[{"link": "leaf0-spine0", **fault}], verify=verify)
    assert result["flows_done"] == 4 and result["retransmits"] == 0 and result["pauses_between_switches"] == 0
    assert not any(reason.startswith("host_") for reason in result["drops"])
    assert "The hosts themselves sent nothing again" in finding(result, "edge_transport")["text"]
    assert not verify or result["verified"]["bytes"] == 4_000_000
    assert "loss" not in fault or result["edge_retransmits"] > 0


def test_a_congested_host_port_pauses_its_senders_and_no_others(weft):
    result = simulate(weft, leaf_spine(2, 4, 4), incast("h0-h2", "h4", "12MB"), flow("h3", "h5", "12MB"), switches=EDGE,
                      hosts={"congestion": "none"})
    bystander = result["flows"][3]
    assert bystander["finish_us"] < 1.1 * bystander["ideal_us"] and share_of_ideal(result) > 0.95
    assert result["pauses"] > 0 and result["pauses_between_switches"] == 0 and result["retransmits"] == 0


def test_pauses_are_put_down_to_the_far_port(weft):
    result = simulate(weft, leaf_spine(2, 4, 4), flow("h0", "h5", "30MB"), switches=EDGE, hosts={"congestion": "none"},
                      faults=[{"host": "h5", "receive_rate": "10G"}], verify=False)
    root = finding(result, "slow_receiver")
    assert root["links"] == ["leaf1-h5"] and "stopped 1 host" in root["text"]
    assert not findings(result, "congestion_root") and not findings(result, "victim_flow")


def test_roce_beside_the_edge_transport_keeps_a_lossless_core(weft):
    result = simulate(weft, leaf_spine(4, 2, 4), incast("h8-h14", "h15", "8MB"), flow("h0", "h4", "1MB"), switches=EDGE,
                      tenants={"red": {"hosts": "h0-h7"}}, hosts={"congestion": "none"}, verify=False)
    assert result["drops"] == {} and result["pauses_between_switches"] > 0


def test_the_far_edge_has_room_for_a_long_path(weft):
    links = [{"ends": ["leaf0", f"spine{spine}"], "delay": "200us"} for spine in range(2)]
    result = simulate(weft, leaf_spine(2, 2, 1, links=links), flow("h0", "h1", "50MB"), switches=EDGE,
                      hosts={"congestion": "none"}, verify=False)
    assert result["drops"] == {} and share_of_ideal(result) > 0.85


def test_a_leaf_that_does_not_speak_it_gets_vxlan(weft):
    result = simulate(weft, leaf_spine(3, 1, 1), flow("h0", "h1-h2", "50KB"), switches=EDGE,
                      nodes={"leaf2": {"overlay": {"transport": "vxlan"}}},
                      flags=["--capture", "spine0-leaf1=uet.pcap", "--capture", "spine0-leaf2=vxlan.pcap"])
    assert result["verified"]["bytes"] == 100_000
    assert all("uet" in frame for frame in decoded(weft, "uet.pcap"))
    assert all("vxlan" in frame for frame in decoded(weft, "vxlan.pcap"))


@pytest.mark.large
@pytest.mark.parametrize("loss, congestion, least", [("0%", "dcqcn", 0.9), ("1%", "none", 0.9), ("1%", "dcqcn", 0.6)])
def test_roce_hosts_fill_a_fabric_of_128(weft, loss, congestion, least):
    result = simulate(weft, leaf_spine(16, 8, 8), permutation("20MB"), switches=EDGE, hosts={"congestion": congestion},
                      faults=[{"link": "leaf0-spine0", "loss": loss}])
    assert share_of_ideal(result) >= least and result["retransmits"] == result["pauses_between_switches"] == 0


def test_a_host_that_the_edge_holds_for_a_lost_peer_fails_and_is_not_called_stuck(weft):
    result = simulate(weft, leaf_spine(2, 1, 1), flow("h0", "h1", "4MB"), status=1,
                      hosts={"congestion": "none", "timeout": "10ms"},
                      switches={"overlay": {"transport": "uet"}, "qos": {"priorities": {"3": {"xoff": "50KB"}}}},
                      faults=[{"link": "spine0-leaf1", "loss": "100%", "at": "20us"}])
    assert (result["ended"], result["flows"][0]["state"]) == ("done", "failed")
    assert result["drops"]["uet_peer_lost"] > 0


def test_a_frame_that_is_lost_as_the_edge_transport_starts_costs_round_trips(weft):
    results = [simulate(weft, leaf_spine(4, 4, 4), permutation("16KB"), switches=EDGE, seed=seed,
                        faults=[{"link": "leaf0-spine1", "loss": "10%"}]) for seed in range(1, 7)]
    assert any(result["edge_retransmits"] > 0 for result in results)
    assert max(result["finish_us"] for result in results) < 200


def status_within(megabytes, file):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes * 10**6,) * 2)

    return subprocess.run([WEFT, "sim", file], capture_output=True, timeout=120, preexec_fn=cap).returncode


@pytest.mark.skipif(WEFT.parent.name == "sanitised", reason="AddressSanitizer cannot start under such a limit")
@pytest.mark.parametrize("topology, size, more", [
    (leaf_spine(16, 4, 32), "4KB", {"switches": {"dcqcn": True}}),
    (leaf_spine(64, 2, 1), "4KB", {"switches": EDGE}),
    (leaf_spine(32, 2, 1), "4KB", {"switches": EDGE, "routing": "bgp"}),
    (leaf_spine(2, 2, 2, speed="400G", delay="500us"), "20MB", {"switches": EDGE}),
], ids=["dcqcn", "many_edges", "evpn", "full_windows"])
def test_an_edge_lab_runs_in_the_least_address_space_that_its_estimate_accepts(weft, topology, size, more):
    file = write_lab(topology, permutation(size), hosts={"congestion": "none"}, **more)
    cannot_load = 127  # the libraries alone do not fit
    statuses = (status for megabytes in range(30, 180, 4) if (status := status_within(megabytes, file)) != cannot_load)
    assert next(statuses) == 2, "the first limit must be too low"
    assert next(status for status in statuses if status != 2) == 0
