"""The network that is soaked.

alice, crowd1 --+-- leaf1 -- FRR -- leaf2 --+-- bob, at 20M
vm -- guest ----+                           +-- crowd2

The guest is a third weft, whose virtio port is a client of leaf1's vhost port. All hosts are in one EVPN VLAN.
"""

import signal
from dataclasses import dataclass
from typing import Any

from testbed import Namespace, Switch, Testbed, wait_until
from testbed.iperf import LOSSLESS_TOS
from testbed.routers import Frr

# It never dials, so that no session is lost to a collision.
SPINE = """
    router bgp 65000
     bgp router-id 10.255.0.100
     neighbor leaves peer-group
     neighbor leaves remote-as external
     neighbor leaves passive
     neighbor 10.0.1.1 peer-group leaves
     neighbor leaf2 interface peer-group leaves
     address-family l2vpn evpn
      neighbor leaves activate
    """


@dataclass
class Leaf:
    name: str
    box: Namespace
    switch: Switch
    crowd: Namespace  # where MAC addresses come and go

    def session(self) -> Any:
        return self.switch.show("bgp")["peers"][0]

    def is_established(self) -> bool:
        return bool(self.session()["state"] == "established")

    def sessions_lost(self) -> int:
        return int(self.session()["drops"])

    def wait_for_link(self, port: str, state: str) -> None:
        wait_until(lambda: bool(self.switch.port(port)["link"] == state), f"{port} of {self.name} to be {state}")


class Host:
    def __init__(self, bed: Testbed, box: Namespace, name: str, number: int) -> None:
        self._bed, self._box = bed, box
        self.name, self.address, self.mac = name, f"192.168.0.{number}", f"02:00:00:00:00:{number:02x}"
        self.namespace = bed.bare_host()
        self.plug_in()

    def plug_in(self) -> None:
        self._bed.cable(self._box, self.name, self.namespace, "eth0")
        self.namespace.ip(f"link set dev eth0 address {self.mac}")
        self.namespace.add_addresses(f"{self.address}/24")


class Network:
    def __init__(self, bed: Testbed) -> None:
        self.bed = bed
        self.spine = bed.bare_host()
        self.spine.sysctl("net.ipv4.ip_forward", 1)
        self.spine.sysctl("net.ipv6.conf.all.forwarding", 1)
        box1, box2, self._guest_box = bed.box(), bed.box(), bed.box()
        self.alice, self.bob = Host(bed, box1, "alice", 1), Host(bed, box2, "bob", 2)
        self.vm = Host(bed, self._guest_box, "vm", 3)
        self._vhost = bed.folder / "vhost.sock"
        self.leaf1 = self._start_leaf(1, box1, workers=2, peer="10.0.1.0", ports=f"""
              up0: {{attach: "af_packet:up0", address: 10.0.1.1/31}}
              alice: {{attach: "af_packet:alice", vlan: 10}}
              guest: {{attach: "vhost:{self._vhost}", vlan: 10, mtu: 1500}}""")
        self.leaf2 = self._start_leaf(2, box2, workers=1, peer="up0", ports="""
              up0: {attach: "af_packet:up0"}
              bob: {attach: "af_packet:bob", vlan: 10, speed: 20M}""")
        self.leaves = self.leaf1, self.leaf2
        self.spine.add_addresses("10.0.1.0/31", device="leaf1")
        self.start_frr()
        self.start_guest()

    def _start_leaf(self, number: int, box: Namespace, workers: int, peer: str, ports: str) -> Leaf:
        name = f"leaf{number}"
        self.bed.cable(box, "up0", self.spine, name, mtu=1700)
        crowd = self.bed.host(box, "crowd")
        return Leaf(name, box, self.bed.switch(box, f"""
            name: {name}
            loopback: 10.255.0.{number}
            ageing: 2s
            ports:{ports}
              crowd: {{attach: "af_packet:crowd", vlan: 10}}
            vlans: {{10: {{vni: 100}}}}
            bgp: {{asn: 6500{number}, timers: {{retry: 1s}}, peers: {{{peer}: {{asn: external}}}}}}
            """, "--workers", workers), crowd)

    def start_frr(self) -> None:
        self.frr = Frr(self.bed, self.spine, SPINE)

    def kill_frr(self) -> None:
        self.frr.bgpd.stop(signal.SIGKILL)
        self.frr.zebra.stop()

    def start_guest(self) -> None:
        self.guest = self.bed.switch(self._guest_box, f"""
            ports:
              vm: {{attach: "af_packet:vm", vlan: 10}}
              leaf1: {{attach: "virtio:{self._vhost}", vlan: 10, mtu: 1500}}
            """)

    def wait_until_whole(self) -> None:
        for leaf in self.leaves:
            wait_until(leaf.is_established, f"the session of {leaf.name}")
        for host, tos in ((self.alice, LOSSLESS_TOS), (self.vm, 0)):
            host.namespace.wait_to_reach(self.bob.address, f"-s 1472 -Q {tos}")
