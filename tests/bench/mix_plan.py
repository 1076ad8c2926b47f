"""The tenants behind one leaf, and what follows from them: each switch's tables, and the frames in and out."""

import json
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address

from frames import ROCE_PRIORITY, Endpoint, Frame, capture, numbered_mac, udp

LEAF = Endpoint("02:00:00:00:00:01", "192.0.2.1")
GATEWAY_MAC = "02:00:00:00:00:03"
VTEP_BLOCK = "172.16.0.0/12"
FIRST_VLAN = 10
MAX_HOSTS_A_VLAN = 65_000


@dataclass(frozen=True)
class Mix:
    vteps: int
    vnis: int
    next_hops: int
    flows: int

    def __post_init__(self) -> None:
        if not (1 <= self.vteps <= 4096 and 2 <= self.vnis <= 4000 and 1 <= self.next_hops <= 64):
            raise ValueError("a mix has 1 to 4,096 VTEPs, 2 to 4,000 VNIs and 1 to 64 next hops")
        if not max(self.vteps, self.vnis) <= self.flows <= min(50_000, self.vnis * MAX_HOSTS_A_VLAN // 4):
            raise ValueError("a mix has a flow for each VTEP and each VNI, and at most 50,000, or 16,250 a VNI")

    def __str__(self) -> str:
        return f"{self.vteps:,} VTEPs, {self.vnis:,} VNIs, {self.next_hops} next hops"


@dataclass(frozen=True)
class Host(Endpoint):
    vlan: int


@dataclass(frozen=True)
class Flow:
    """A host on the leaf's trunk, and one behind a VTEP. Their frames are routed if their VLANs differ."""
    near: Host
    far: Host
    vtep: str
    port: int
    size: int

    @property
    def is_routed(self) -> bool:
        return self.near.vlan != self.far.vlan

    def before_and_after(self, source: Host, destination: Host) -> tuple[Frame, Frame]:
        """The tenant's frame as it comes to the leaf, and as it leaves."""
        ports = (self.port, 9)
        if not self.is_routed:
            return (udp(source, destination, ports, self.size),) * 2
        return (udp(source, Endpoint(GATEWAY_MAC, destination.ip), ports, self.size),
                udp(Endpoint(GATEWAY_MAC, source.ip), destination, ports, self.size, ttl=63))


def vni_of(vlan: int) -> int:
    return 10_000 + vlan


def address_in(vlan: int, host: int) -> str:
    return str(IPv4Address("16.0.0.0") + (vlan << 16) + host)


def lines(each: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in each).encode()


class Plan:
    """Every second flow is routed. Each flow has two hosts of its own, and draws its size from `sizes`."""

    def __init__(self, mix: Mix, sizes: Sequence[int]) -> None:
        self._chance = random.Random(0)
        self._hosts_in: Counter[int] = Counter()
        self.vlans = range(FIRST_VLAN, FIRST_VLAN + mix.vnis)
        self.vteps = [str(IPv4Address("172.16.0.1") + number) for number in range(mix.vteps)]
        self.next_hops = [Endpoint(numbered_mac("02:00:02", number), f"192.0.2.{2 + number}")
                          for number in range(mix.next_hops)]
        choices = (self._deal(len(each), mix.flows) for each in (self.vlans, self.vteps, sizes, (False, True)))
        self.flows = []
        for number, (vlan, vtep, size, is_routed) in enumerate(zip(*choices)):
            near_vlan = (vlan + is_routed * self._chance.randrange(1, mix.vnis)) % mix.vnis
            self.flows.append(Flow(self._new_host("02:0a:00", number, self.vlans[near_vlan]),
                                   self._new_host("02:0b:00", number, self.vlans[vlan]),
                                   self.vteps[vtep], 5000 + number, sizes[size]))

    def _deal(self, choices: int, count: int) -> list[int]:
        """Each choice equally often, in a random order."""
        return self._chance.sample([number % choices for number in range(count)], count)

    def _new_host(self, prefix: str, number: int, vlan: int) -> Host:
        self._hosts_in[vlan] += 1
        return Host(numbered_mac(prefix, number), address_in(vlan, 1 + self._hosts_in[vlan]), vlan)

    def _routed_hosts(self) -> list[Host]:
        return [host for flow in self.flows if flow.is_routed for host in (flow.near, flow.far)]

    def captures(self, is_forwarded: bool) -> dict[str, bytes]:
        """For vhost-load. Frames that are not forwarded come out as they went in. Each direction takes the flows in an
        order of its own, so that neither fetches table entries for the other."""
        order = random.Random(1)
        outward, inward = [], []
        for flow in order.sample(self.flows, len(self.flows)):
            before, after = flow.before_and_after(flow.near, flow.far)
            remote = Endpoint(self.next_hops[0].mac, flow.vtep)
            outward.append((before.tagged(flow.near.vlan), after.wrapped(LEAF, remote, vni_of(flow.far.vlan), 0)))
        for flow in order.sample(self.flows, len(self.flows)):
            before, after = flow.before_and_after(flow.far, flow.near)
            remote = Endpoint(order.choice(self.next_hops).mac, flow.vtep)
            inward.append((before.wrapped(remote, LEAF, vni_of(flow.far.vlan), 0xc000 | flow.port),
                           after.tagged(flow.near.vlan)))
        files = {}
        for source, sink, pairs in (("a", "b", outward), ("b", "a", inward)):
            files[f"{source}-sent.pcap"] = capture(sent for sent, _ in pairs)
            files[f"{sink}-expected.pcap"] = capture(after if is_forwarded else sent for sent, after in pairs)
        return files

    def weft_files(self) -> dict[str, bytes]:
        macs: dict[int, dict[str, str]] = {vlan: {} for vlan in self.vlans}
        for flow in self.flows:
            macs[flow.near.vlan][flow.near.mac] = "a"
            macs[flow.far.vlan][flow.far.mac] = flow.vtep
        tables = {"loopback": LEAF.ip,
                  "routes": {f"{vtep}/32": [hop.ip for hop in self.next_hops] for vtep in self.vteps},
                  "neighbors": {each.ip: each.mac for each in (*self.next_hops, *self._routed_hosts())},
                  "vlans": {vlan: {"vni": vni_of(vlan), "gateway": f"{address_in(vlan, 1)}/16",
                                   "gateway_mac": GATEWAY_MAC, "macs": macs[vlan]} for vlan in self.vlans}}
        return {"weft-tables.yaml": lines(f"{key}: {json.dumps(value, indent=1)}" for key, value in tables.items()),
                "vlans": f"{self.vlans[0]}-{self.vlans[-1]}".encode()}

    def ovs_files(self) -> dict[str, bytes]:
        """OVS's tunnels have no ECMP, so each VTEP has one of the next hops."""
        routes = (f"route add {vtep} via {self.next_hops[number % len(self.next_hops)].ip}"
                  for number, vtep in enumerate(self.vteps))
        return {"ovs-routes": lines(routes), "ovs-neighbors": lines(f"{hop.ip} {hop.mac}" for hop in self.next_hops),
                "ovs-flows": lines(self._openflow())}

    def _openflow(self) -> Iterator[str]:
        """Table 0 finds the VLAN, 1 knows the source, 2 bridges and 3 routes."""
        for vlan in self.vlans:
            enter = f"set_field:{vlan}->metadata,resubmit(,1)"
            yield f"table=0,in_port=a.sock,dl_vlan={vlan},actions=strip_vlan,{enter}"
            yield f"table=0,in_port=vxlan0,tun_src={VTEP_BLOCK},tun_id={vni_of(vlan)},actions={enter}"
            yield f"table=2,metadata={vlan},dl_dst={GATEWAY_MAC},actions=resubmit(,3)"
        for flow in self.flows:
            near, far = flow.near, flow.far
            for host in (near, far):
                yield f"table=1,metadata={host.vlan},dl_src={host.mac},actions=resubmit(,2)"
            yield (f"table=2,metadata={near.vlan},dl_dst={near.mac},"
                   f"actions=mod_vlan_vid:{near.vlan},mod_vlan_pcp:{ROCE_PRIORITY},a.sock")
            yield (f"table=2,metadata={far.vlan},dl_dst={far.mac},"
                   f"actions=set_field:{vni_of(far.vlan)}->tun_id,set_field:{flow.vtep}->tun_dst,vxlan0")
        for host in self._routed_hosts():
            yield (f"table=3,ip,nw_dst={host.ip},actions=mod_dl_src:{GATEWAY_MAC},mod_dl_dst:{host.mac},dec_ttl,"
                   f"set_field:{host.vlan}->metadata,resubmit(,2)")
