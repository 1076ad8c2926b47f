"""Flows on quiet and on lossless fabrics, against times worked out here."""

import math
import random

import pytest
from labs import AETH, OVERHEAD, RETH, flow, incast, leaf_spine, run_file, simulate, star, write_lab

NONE = {"congestion": "none"}


def by_hand(size, mtu, links, gbps, extra=0):
    """Every packet crosses the last link, a full one each link before it, and an ACK all the way back."""
    overhead = OVERHEAD + extra
    wire_bytes = size + math.ceil(size / mtu) * overhead + RETH
    bits = 8 * (wire_bytes + (links - 1) * (mtu + overhead + RETH) + links * (overhead + AETH))
    return bits / gbps / 1000 + 2 * links


@pytest.mark.parametrize("gbps", [10, 100, 400, 800])
@pytest.mark.parametrize("mtu", [256, 1024, 4096])
def test_one_flow_takes_the_time_worked_out_by_hand(weft, gbps, mtu):
    result = simulate(weft, leaf_spine(2, 2, 1, speed=f"{gbps}G"), flow("h0", "h1", "1MB"), hosts={"rdma_mtu": mtu})
    assert result["finish_us"] == pytest.approx(by_hand(1_000_000, mtu, 4, gbps), rel=0.001)
    assert result["ideal_us"] == pytest.approx(result["finish_us"], rel=0.001)
    assert result["packet_hops"] == 4 * math.ceil(1_000_000 / mtu)
    assert result["verified"] == {"bytes": 1_000_000, "errors": 0}


def test_ipv6_adds_twenty_bytes_a_packet(weft):
    result = simulate(weft, leaf_spine(2, 1, 1), flow("h0", "h1", "1MB"), addressing="ipv6")
    assert result["finish_us"] == pytest.approx(by_hand(1_000_000, 4096, 4, 100, extra=20), rel=0.0005)


@pytest.mark.parametrize("op", ["write", "send", "read"])
@pytest.mark.parametrize("size", [0, 1, 4097, 300_001])
def test_each_operation_delivers_every_byte(weft, op, size):
    result = simulate(weft, star(2), flow("h0", "h1", size, op=op, message="64KB"))
    assert result["verified"]["bytes"] == result["flows"][0]["delivered_bytes"] == size
    assert result["finish_us"] <= 1.01 * result["ideal_us"]


@pytest.mark.parametrize("topology, workload, flows", [
    (leaf_spine(4, 4, 4), incast("h0-h14", "h15", "2MB"), 15),
    (leaf_spine(9, 4, 8, speed="400G"), incast("h0-h63", "h71", "1MB"), 64),
    (star(65), incast("h1-h64", "h0", "2MB"), 64),
    (leaf_spine(7, 4, 8), incast("h0-h49", "h55", "100KB", flows=20), 1000),
])
def test_incasts_lose_nothing_and_keep_the_link_full(weft, topology, workload, flows):
    result = simulate(weft, topology, workload, hosts=NONE)
    assert result["flows_done"] == flows and result["pauses"] > 0
    assert result["drops"] == {} and result["retransmits"] == 0
    assert result["finish_us"] <= 1.02 * result["ideal_us"]
    with_dcqcn = run_file(weft, write_lab(topology, workload))
    assert with_dcqcn["flows_done"] == flows and with_dcqcn["drops"] == {} and with_dcqcn["retransmits"] == 0


@pytest.mark.parametrize("topology, receiver, switches", [
    ({"shape": "fat-tree", "k": 4}, "h1", 1),
    ({"shape": "fat-tree", "k": 4}, "h2", 3),
    ({"shape": "fat-tree", "k": 4}, "h15", 5),
    ({"shape": "rail", "servers": 4, "rails": 2}, "h3", 1),
    ({"shape": "rail", "servers": 4, "rails": 2}, "h5", 3),
    ({"links": [{"ends": ["h0", "a"]}, {"ends": ["a", "b-1"]}, {"ends": ["b-1", "h7"]}]}, "h7", 2),
])
def test_paths_are_the_shortest(weft, topology, receiver, switches):
    result = simulate(weft, topology, flow("h0", receiver, "1MB"))
    assert len(result["flows"][0]["path"]) == switches
    assert result["finish_us"] == pytest.approx(by_hand(1_000_000, 4096, switches + 1, 100), rel=0.001)


@pytest.mark.parametrize("topology, gbps", [
    (leaf_spine(2, 1, 4, oversubscription="8:1"), 50),
    (leaf_spine(2, 1, 4, host_speed="25G"), 25),
    (leaf_spine(2, 1, 4, links=[{"ends": ["spine0", "leaf1"], "speed": "40G"}]), 40),
    ({"shape": "fat-tree", "k": 4, "core_speed": "10G"}, 10),
])
def test_the_slowest_link_sets_the_pace(weft, topology, gbps):
    result = simulate(weft, topology, flow("h0", "h7", "4MB"), hosts=NONE)
    assert result["flows"][0]["goodput_gbps"] == pytest.approx(gbps * 4096 / (4096 + OVERHEAD), rel=0.02)
    assert result["finish_us"] <= 1.005 * result["ideal_us"]


def test_start_stop_rate_and_duration(weft):
    result = simulate(weft, star(6), flow("h0", "h1", "unlimited", start="50us", stop="550us", rate="20G"),
                      flow("h2", "h3", "1GB"), flow("h4", "h5", "1MB", start="5ms"), duration="1ms")
    stopped, cut, late = result["flows"]
    assert stopped["state"] == "done" and 550 <= stopped["finish_us"] < 585
    assert stopped["goodput_gbps"] == pytest.approx(20 * 4096 / (4096 + OVERHEAD), rel=0.02)
    assert (cut["state"], cut["bytes"], cut["finish_us"]) == ("cut", 10**9, None)
    assert cut["delivered_bytes"] == pytest.approx(12_250_000, rel=0.02)
    assert late["state"] == "not_started"
    assert (result["ended"], result["finish_us"], result["flows_done"]) == ("duration", 1000, 1)


def test_patterns(weft):
    def pairs(topology, pattern, *flags, **more):
        result = run_file(weft, write_lab(topology, {"pattern": pattern, "size": 1, **more}), *flags)
        return [(each["from"], each["to"]) for each in result["flows"]]

    permutation = pairs(star(16), "permutation")
    assert len({a for a, _ in permutation}) == len({b for _, b in permutation}) == 16
    assert all(a != b for a, b in permutation)
    assert permutation == pairs(star(16), "permutation", "--set", "hosts.congestion=none")
    assert permutation != pairs(star(16), "permutation", "--seed", 2)
    assert len(set(pairs(star(8), "all-to-all", hosts="h1-h5"))) == 20
    assert pairs(star(3), "incast", to="h1") == [("h0", "h1"), ("h2", "h1")]
    rail = {"shape": "rail", "servers": 2, "rails": 2}
    assert pairs(rail, "all-to-all", hosts="rail1") == [("h2", "h3"), ("h3", "h2")]
    assert len(pairs(rail, "all-to-all")) == 8


@pytest.mark.parametrize("seed", range(25))
def test_no_random_lab_beats_its_ideal_or_loses_a_frame(weft, seed):
    chance = random.Random(seed)

    def link(*ends):
        return {"ends": ends, "speed": chance.choice(["10G", "25G", "100G", "400G"]),
                "delay": f"{chance.choice([0, chance.randrange(3000), chance.randrange(3000)])}ns"}

    links = [link(f"s{n}", f"s{chance.randrange(n)}") for n in range(1, 4)]
    links += [link(f"h{n}", f"s{chance.randrange(4)}") for n in range(6)]
    flows = [flow(*(f"h{n}" for n in chance.sample(range(6), 2)), chance.randrange(10 ** chance.randint(1, 6)),
                  start=f"{chance.randrange(20)}us", op=chance.choice(["write", "send", "read"]),
                  message=chance.choice(["5000", "1MB"]), **chance.choice([{}, {}, {"rate": "7G"}]))
             for _ in range(chance.randint(1, 8))]
    result = simulate(weft, {"links": links}, *flows,
                      hosts={"rdma_mtu": chance.choice([256, 4096]), "congestion": chance.choice(["none", "dcqcn"])})
    assert result["verified"]["bytes"] == sum(each["size"] for each in flows)
    assert result["drops"] == {} and result["retransmits"] == 0


@pytest.mark.large
@pytest.mark.parametrize("topology, workload, flows", [
    (leaf_spine(32, 32, 32), {"pattern": "permutation", "size": "2MB"}, 1024),
    ({"shape": "fat-tree", "k": 8}, {"pattern": "all-to-all", "size": "20KB"}, 128 * 127),
])
def test_large_labs_deliver_every_byte(weft, topology, workload, flows):
    result = simulate(weft, topology, workload)
    assert result["flows_done"] == flows and result["drops"] == {} and result["retransmits"] == 0
    assert result["verified"]["bytes"] == sum(each["bytes"] for each in result["flows"])
