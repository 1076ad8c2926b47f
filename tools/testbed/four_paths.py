"""Two weft edges that are joined by four slow paths of unequal delay, each through a Linux router of its own."""

from collections.abc import Sequence

from .namespace import Namespace
from .switch import WEFT, Switch
from .testbed import Testbed

DELAYS = ("200us", "700us", "1200us", "1700us")
HOSTS = ("192.168.0.1", "192.168.0.2")
VTEPS = ("10.255.0.1", "10.255.0.2")


class FourPaths:
    """alice -- edge 0 == routers 0 to 3 == edge 1 -- bob. Each edge's uplinks make the rate and the delay."""

    def __init__(self, bed: Testbed, speed: str, *options: object, transport: str = "uet",
                 program: Sequence[object] = (WEFT,)) -> None:
        self._bed, self._speed, self._options, self._transport = bed, speed, options, transport
        self._program = program
        self.boxes = [bed.box(), bed.box()]
        self.alice, self.bob = (bed.host(box, "host", f"{address}/24") for box, address in zip(self.boxes, HOSTS))
        self.routers = [self._router(path) for path in range(len(DELAYS))]
        self.edges = [self.start_edge(side) for side in (0, 1)]
        self.alice.wait_to_reach(HOSTS[1])

    def _router(self, path: int) -> Namespace:
        router = self._bed.box()
        router.sysctl("net.ipv4.ip_forward", 1)
        for side, box in enumerate(self.boxes):
            self._bed.cable(box, f"up{path}", router, f"edge{side}", mtu=1600)
            router.add_addresses(f"10.{side}.{path}.0/31", device=f"edge{side}")
            router.ip(f"route add {VTEPS[side]} via 10.{side}.{path}.1")
        return router

    def start_edge(self, side: int) -> Switch:
        uplinks = "".join(f"""
              up{path}: {{attach: "af_packet:up{path}", address: 10.{side}.{path}.1/31, speed: {self._speed},
                          delay: {delay}}}""" for path, delay in enumerate(DELAYS))
        return self._bed.switch(self.boxes[side], f"""
            loopback: {VTEPS[side]}
            overlay: {{transport: {self._transport}, peers: [{", ".join(VTEPS)}]}}
            ports:
              host: {{attach: "af_packet:host", vlan: 10}}{uplinks}
            vlans:
              10: {{vni: 100, flood: [{", ".join(VTEPS)}]}}
            routes:
              {VTEPS[1 - side]}/32: [{", ".join(f"10.{side}.{path}.0" for path in range(len(DELAYS)))}]
            """, *self._options, program=self._program)
