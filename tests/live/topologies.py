"""Networks that several tests share."""

from types import SimpleNamespace

from testbed import wait_until

ALICE, BOB, CAROL = "192.168.0.1", "192.168.0.2", "192.168.0.3"
ALICE6, BOB6 = "fd00::1", "fd00::2"
BRIDGE = """
    ports:
      alice: {attach: "af_packet:alice", vlan: 10}
      bob: {attach: "af_packet:bob", vlan: 10}
    """


def two_hosts(bed, box, mtu=1500):
    return (bed.host(box, "alice", f"{ALICE}/24", f"{ALICE6}/64", mtu=mtu),
            bed.host(box, "bob", f"{BOB}/24", f"{BOB6}/64", mtu=mtu))


def bridged(bed, *options, config=BRIDGE, mtu=1500):
    """alice -- weft -- bob, in one VLAN."""
    box = bed.box()
    alice, bob = two_hosts(bed, box, mtu)
    return SimpleNamespace(box=box, alice=alice, bob=bob, switch=bed.switch(box, config, *options))


def wait_for_link(switch, port, state):
    wait_until(lambda: switch.port(port)["link"] == state, f"the link of {port} to be {state}")
