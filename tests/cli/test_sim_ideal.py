"""The ideal counts what each message waits for, so an idle fabric comes close to it. simulate() checks that none beats
it."""

from pathlib import Path

import pytest
from labs import leaf_spine, share_of_ideal, simulate, star

COLLECTIVES = [{"pattern": "all-reduce", "algorithm": algorithm}
               for algorithm in ("ring", "tree", "halving-doubling", "in-network")] + [
    {"pattern": "all-gather"}, {"pattern": "reduce-scatter"}, {"pattern": "broadcast", "algorithm": "ring"},
    {"pattern": "broadcast", "algorithm": "tree"}]


@pytest.mark.parametrize("collective", COLLECTIVES, ids=lambda keys: " ".join(keys.values()))
@pytest.mark.parametrize("topology", [star(12), leaf_spine(4, 4, 3, delay="3us")], ids=["star", "leaf-spine"])
def test_a_small_collective_is_its_chain_of_hops(weft, topology, collective):
    assert share_of_ideal(simulate(weft, topology, {**collective, "size": "4800"})) > 0.9


@pytest.mark.parametrize("size", ["4KB", "1MB"])
@pytest.mark.parametrize("algorithm", ["ring", "in-network"])
def test_each_step_of_a_loop_waits_for_its_slowest_host(weft, size, algorithm):
    loop = {"pattern": "training", "steps": 6, "compute": "30us", "jitter": "100%", "size": size,
            "algorithm": algorithm}
    assert share_of_ideal(simulate(weft, star(4), loop)) > 0.9


@pytest.mark.parametrize("trigger", ["oneshot", "multishot", "barrier count 2"])
@pytest.mark.parametrize("transport", ["roce", "uet"])
def test_a_trigger_waits_for_only_the_firings_that_it_needs(weft, trigger, transport):
    Path("relay.cm").write_text(f"""Nodes 6
Connections 4
Triggers 1
0->1 id 1 start 0 size 100000 recv_done_trigger 1
2->3 id 2 start 0 size 900000 send_done_trigger 1
4->5 id 3 trigger 1 size 1000000
5->4 id 4 trigger 1 size 500000
trigger id 1 {trigger}
""")
    assert share_of_ideal(simulate(weft, star(6), {"file": "relay.cm"}, transport=transport)) > 0.95
