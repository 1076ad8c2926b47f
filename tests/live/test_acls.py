"""An ACL that is added to a running switch, between Linux hosts."""

from api import ask, assert_as_specified
from topologies import ALICE, BOB, bridged
from traffic import assert_ping


def test_an_acl_stops_a_ping_and_counts_it(bed, workers):
    net = bridged(bed, *workers)
    assert_ping(net.alice, BOB)
    net.switch.command("config", "apply", "--set", f"acls.quiet=[{{src: {ALICE}, protocol: icmp, action: deny}}]",
                       "--set", "ports.alice.acl=quiet")

    assert not net.alice.round_trips(BOB, wait=0.3)

    label = f"quiet rule 1: deny src {ALICE}/32 protocol icmp"
    counters = assert_as_specified(net.switch.socket, "/v1/counters")
    rows = counters["ports"]["alice"]["feature_counters"]
    assert {"feature": "acl", "counter": label, "frames": 1, "bytes": 98} in rows
    assert counters["drops"]["acl_denied"] == 1
    assert label in net.switch.command("show", "counters")
    assert f'port="alice",feature="acl",counter="{label}"}} 1\n' in ask(net.switch.socket, "/metrics")[1]
    net.switch.command("config", "rollback")
    assert_ping(net.alice, BOB)
