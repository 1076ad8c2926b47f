"""What is done to the network. Each waits until a switch has felt it, and mends what it broke as it ends."""

import json
import random
import signal
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from network import Leaf, Network
from testbed import wait_until

Disturbance = Callable[[Network, random.Random], AbstractContextManager[None]]

CROWD_PREFIX = "02:cc:"
CROWD_SIZE = 200
ROAMERS = 10
CHANGES = [
    ["vlans.10.gateway=192.168.0.254/24", "routes[10.9.0.0/16]=192.168.0.9"],
    ["vlans.20={vni: 200, vrf: red, gateway: 10.20.0.1/24}", "vrfs.red={vni: 5000}", "ports.crowd.trunk=[20]"],
    ["qos.priorities.3.ecn={min: 10KB, max: 50KB}", "qos.buffer=30MB"],
    ['ports.extra={attach: "tap:extra", vlan: 10, mtu: 1500}'],
    ['ports.spare={attach: "vhost:spare.sock", vlan: 10}'],
    ["ports.up0.speed=50M", "ports.up0.delay=2ms"],
    ["ports.HOST.dcqcn=true"],
    ["overlay.transport=uet"],
    ["balance=flowlet", "bgp.networks=[10.8.0.0/16]"],
]


@contextmanager
def host_link_flap(net: Network, chance: random.Random) -> Iterator[None]:
    leaf, host = chance.choice([(net.leaf1, net.alice), (net.leaf2, net.bob)])
    is_deleted = chance.random() < 0.3
    leaf.box.ip(f"link delete dev {host.name}" if is_deleted else f"link set dev {host.name} down")
    leaf.wait_for_link(host.name, "down")
    yield
    if is_deleted:
        host.plug_in()
    leaf.box.ip(f"link set dev {host.name} up")
    leaf.wait_for_link(host.name, "up")


@contextmanager
def uplink_flap(net: Network, chance: random.Random) -> Iterator[None]:
    leaf = chance.choice(net.leaves)
    leaf.box.ip("link set dev up0 down")
    leaf.wait_for_link("up0", "down")
    yield
    leaf.box.ip("link set dev up0 up")
    leaf.wait_for_link("up0", "up")


@contextmanager
def bgp_reset(net: Network, chance: random.Random) -> Iterator[None]:
    lost = [(leaf, leaf.sessions_lost()) for leaf in net.leaves]
    sessions = [(leaf, count) for leaf, count in lost if leaf.is_established()]
    is_killed = chance.random() < 0.3
    if is_killed:
        net.kill_frr()
    else:
        net.frr.command("clear bgp *")
    for leaf, before in sessions:
        wait_until(lambda: leaf.sessions_lost() > before, f"{leaf.name} to lose its session")
    yield
    if is_killed:
        net.start_frr()


@contextmanager
def vhost_reconnect(net: Network, chance: random.Random) -> Iterator[None]:
    ending = chance.choice([signal.SIGTERM, signal.SIGKILL])
    if ending == signal.SIGKILL:
        net.guest.process.suspend()
        time.sleep(chance.random())  # it hangs first, so that its ring may fill
    net.bed.stop(net.guest, ending)
    net.leaf1.wait_for_link("guest", "down")
    yield
    net.start_guest()
    net.leaf1.wait_for_link("guest", "up")


def announcement(mac: bytes) -> bytes:
    """A gratuitous ARP request, for an address that follows from the MAC's."""
    address = bytes([10, 128 | mac[3]]) + mac[4:]
    return b"\xff" * 6 + mac + struct.pack("!HHHBBH", 0x0806, 1, 0x0800, 6, 4, 1) + mac + address + bytes(6) + address


def speak_from(leaf: Leaf, macs: list[bytes]) -> None:
    def is_learned() -> bool:
        for mac in macs:
            wire.send(announcement(mac))
        return any(entry["mac"] == macs[-1].hex(":") and entry.get("port") == "crowd"
                   for entry in leaf.switch.show("macs"))

    with leaf.crowd.frame_sender() as wire:
        wait_until(is_learned, f"{leaf.name} to learn new addresses")


@contextmanager
def mac_churn(net: Network, chance: random.Random) -> Iterator[None]:
    """Addresses that were never seen before. Some move to the other leaf, and all are left to age."""
    home, away = chance.sample(net.leaves, 2)
    macs = [bytes.fromhex(CROWD_PREFIX.replace(":", "")) + chance.randbytes(4) for _ in range(CROWD_SIZE)]
    speak_from(home, macs)
    yield
    speak_from(away, macs[:ROAMERS])


@contextmanager
def configuration_changes(net: Network, chance: random.Random) -> Iterator[None]:
    """On both leaves, since the edge transport takes two."""
    first = [json.loads(leaf.switch.command("config", "history", "--json"))["versions"][-1] for leaf in net.leaves]
    for settings in chance.sample(CHANGES, len(CHANGES)):
        for leaf, host in ((net.leaf1, net.alice), (net.leaf2, net.bob)):
            leaf.switch.command("config", "apply", *(f"--set={each.replace('HOST', host.name)}" for each in settings))
    yield
    for leaf, version in zip(net.leaves, first):
        leaf.switch.command("config", "rollback", version["version"])


ENDING_SESSIONS: list[Disturbance] = [uplink_flap, bgp_reset]
ALL: list[Disturbance] = [*ENDING_SESSIONS, host_link_flap, vhost_reconnect, mac_churn, configuration_changes]
