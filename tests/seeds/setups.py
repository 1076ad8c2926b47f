"""Random transports, hosts, switches and tenants."""

from dataclasses import dataclass, field

from dice import Dice, Map, us
from fabrics import Fabric


@dataclass
class Setup:
    """A lab's keys, and what follows from them."""

    keys: Map
    groups: list[list[str]]  # hosts that a workload may be given together
    lossless: bool = False  # data has PFC or credits on every link, or is in the edge transport's care
    deaf: set[str] = field(default_factory=set)  # hosts that ignore pauses
    limited: set[str] = field(default_factory=set)  # members of a partition
    impostors: set[str] = field(default_factory=set)  # hosts that send another partition's key

    @property
    def transport(self) -> str:
        return str(self.keys["transport"])

    @property
    def has_edge_transport(self) -> bool:
        return "overlay" in self.keys["switches"]

    @property
    def has_tunnels(self) -> bool:
        return self.has_edge_transport or ("tenants" in self.keys and self.transport != "infiniband")

    def set_node(self, name: str, keys: Map) -> None:
        self.keys.setdefault("nodes", {}).setdefault(name, {}).update(keys)

    def may_talk(self, one: str, other: str) -> bool:
        pair = {one, other}
        return any(pair <= set(group) for group in self.groups) and not (pair <= self.limited or pair & self.impostors)


def dcqcn(dice: Dice) -> Map:
    return dice.some(0.25, variant="nvidia", g=dice.one_of("1/16", "1/256"), rate_timer=us(dice.scale(5, 300)),
                     cnp_interval=us(dice.randint(0, 12)), min_rate=dice.one_of("100M", "1G"))


def ecn_curve(dice: Dice) -> Map:
    """The shared pool follows `max`, so a low curve makes a small buffer too."""
    least = dice.scale(2_000, 100_000)
    return {"min": least, "max": least * dice.randint(1, 10), "probability": dice.one_of("1%", "20%", "100%")}


def priority_keys(dice: Dice, may_pause: bool) -> Map:
    keys = dice.some(0.4, alpha=dice.one_of("1/64", "1/8", "1/2", "4"), ecn=dice.one_of(False, *[ecn_curve(dice)] * 4))
    keys |= dice.some(0.1, reserved=dice.scale(1_000, 50_000), weight=dice.scale(1, 1000))
    if may_pause:
        keys |= dice.some(0.4, xoff=dice.scale(20_000, 200_000))
    return keys


def roce_hosts(dice: Dice, controls: list[str]) -> Map:
    name = dice.choice(controls)
    tuning = {"dcqcn": dcqcn(dice), "hpcc": dice.some(0.3, target=0.8, probes_per_rtt=dice.randint(1, 8))}
    return {"congestion": {"name": name, **tuning.get(name, {})},
            **dice.some(0.8, timeout=dice.one_of("1ms", "4ms", "10ms")),
            **dice.some(0.2, ack_every=dice.scale(1, 256), ecn=dice.chance(0.5),
                        out_of_order=dice.one_of(True, "20us", "200us"))}


def set_up_roce(dice: Dice, fabric: Fabric, setup: Setup) -> None:
    switches = setup.keys["switches"]
    controls = ["none", "dcqcn", "dcqcn"] + ["hpcc"] * (not setup.has_tunnels)
    hosts = setup.keys["hosts"] = roce_hosts(dice, controls)
    link_layer = dice.one_of("pfc", "pfc", "pfc", "credits", "lossy")
    setup.lossless = link_layer != "lossy"
    priorities = {"3": priority_keys(dice, link_layer != "credits")}
    if link_layer == "credits":
        priorities["3"] |= {"pfc": False, "credits": dice.one_of(True, dice.scale(20_000, 300_000))}
    if link_layer == "lossy":
        switches["qos"]["preset"] = "lossy"
    elif dice.chance(0.2):
        priorities["4"] = {"dscp": [34], "pfc": True, **priority_keys(dice, True)}
        for host in dice.several(fabric.hosts, 1, 4):
            setup.set_node(host, {"dscp": 34})
    elif dice.chance(0.1):
        setup.lossless = False
        setup.set_node(dice.choice(fabric.hosts), {"dscp": 0})
    switches["qos"]["priorities"] = priorities
    if link_layer == "pfc" and dice.chance(0.25):
        switches["dcqcn"] = dcqcn(dice) or True
        hosts["congestion"] = dice.one_of("none", "none", hosts["congestion"])
    if dice.chance(0.05):
        deaf = dice.choice(fabric.hosts)
        setup.deaf.add(deaf)
        setup.set_node(deaf, {"pfc": False})
    if dice.chance(0.2):
        setup.set_node(dice.choice(fabric.hosts), {"rdma_mtu": dice.one_of(512, 1024, 4096)})
    # A host's keys merge with everyone's, and another control would refuse these.
    if hosts["congestion"] != "none" and len(hosts["congestion"]) == 1 and dice.chance(0.2):
        setup.set_node(dice.choice(fabric.hosts), {"congestion": {"name": dice.choice(controls)}})


def set_up_uet(dice: Dice, fabric: Fabric, setup: Setup) -> None:
    congestion: Map = {"name": dice.one_of("nscc", "nscc", "rccc", "nscc+rccc", "none")}
    orders: list[Map] = [{"paths": "oblivious"}, {"paths": "single"}, {"recycle": "echoed"}, {"delivery": "rod"}]
    order: Map = dice.choice([{}, {}, *orders])
    setup.keys["hosts"] = {"congestion": congestion} | order | dice.some(0.3, timeout=dice.one_of("100us", "1ms"))
    if dice.chance(0.2):
        setup.set_node(dice.choice(fabric.hosts), {"congestion": {"name": dice.one_of("nscc", "rccc", "nscc+rccc")}})
    keys = priority_keys(dice, False) if dice.chance(0.5) else {}
    setup.lossless = dice.chance(0.15)
    keys |= {"pfc": True, "trim": False} if setup.lossless else dice.some(
        0.5, trim=dice.one_of(False, dice.scale(5_000, 100_000)))
    setup.keys["switches"]["qos"]["priorities"] = {"1": keys}


def set_up_infiniband(dice: Dice, fabric: Fabric, setup: Setup) -> None:
    setup.lossless = True
    setup.keys["hosts"] = roce_hosts(dice, ["none", "none", "none", "dcqcn", "hpcc"])
    setup.keys["subnet_manager"] = dice.some(0.6, switch=dice.choice(fabric.switches), delay=us(dice.scale(1, 300)))
    setup.keys["switches"]["qos"]["priorities"] = {"3": dice.some(0.4, credits=dice.scale(20_000, 300_000))}
    for host in dice.several(fabric.hosts, 0, 2):
        setup.set_node(host, {"dscp": 0})
    tenants = list(setup.keys.get("tenants", {}).values())
    for tenant in tenants:
        if dice.chance(0.3):
            tenant["limited"] = dice.several(tenant["hosts"], 1, 2)
            setup.limited.update(tenant["limited"])
    if len(tenants) > 1 and dice.chance(0.3):
        impostor = dice.choice(tenants[1]["hosts"])
        setup.impostors.add(impostor)
        setup.set_node(impostor, {"pkey": 0x8001})


def add_tenants(dice: Dice, fabric: Fabric, setup: Setup) -> None:
    hosts = dice.sample(fabric.hosts, len(fabric.hosts))
    count = dice.randint(min(2, len(hosts) // 2), min(3, len(hosts) // 2))
    setup.groups = [hosts[index::count] for index in range(count)]
    # The last group may stay outside, in the underlay or the default partition.
    tenants = setup.groups[:-1] if count > 1 and dice.chance(0.3) else setup.groups
    setup.keys["tenants"] = {name: {"hosts": group} for name, group in zip(("red", "green", "blue"), tenants)}


def add_edge_transport(dice: Dice, fabric: Fabric, setup: Setup) -> None:
    setup.keys["switches"]["overlay"] = {"transport": "uet", **dice.some(
        0.25, paths=dice.one_of("oblivious", "single"), base_rtt=us(dice.scale(5, 200)), buffer="2MB")}
    if dice.chance(0.15):
        setup.set_node(dice.choice(fabric.leaves), {"overlay": {"transport": "vxlan"}})


def random_setup(dice: Dice, fabric: Fabric) -> Setup:
    transport = dice.one_of("roce", "roce", "roce", "uet", "infiniband")
    watchdog = dice.one_of(False, {"detect": us(dice.scale(100, 2000)), "restore": us(dice.scale(50, 1000))})
    switches = {"qos": dice.some(0.2, watchdog=watchdog),
                **dice.some(0.3, balance=dice.one_of("ecmp", "flowlet", "adaptive")),
                **dice.some(0.1, flowlet_gap=us(dice.scale(1, 50)), ageing="1s",
                            aggregation={"memory": dice.scale(100_000, 10**6)})}
    setup = Setup({"transport": transport, "switches": switches, **dice.some(0.25, addressing="ipv6")}, [fabric.hosts])
    if dice.chance(0.45):
        add_tenants(dice, fabric, setup)
    if transport != "infiniband" and dice.chance(0.3):
        setup.keys["routing"] = "bgp"
        switches |= dice.some(0.2, bgp={"max_paths": dice.randint(1, 2)})
    if transport == "roce" and dice.chance(0.3):
        add_edge_transport(dice, fabric, setup)
    {"roce": set_up_roce, "uet": set_up_uet, "infiniband": set_up_infiniband}[transport](dice, fabric, setup)
    if dice.chance(0.2):
        switch, neighbour = reversed(dice.choice(fabric.links))
        data = "1" if transport == "uet" else "3"
        port = {"qos": {"priorities": {data: dice.some(0.6, alpha="1/128", ecn=ecn_curve(dice), strict=True)}}}
        setup.set_node(switch, {"ports": {neighbour: port}, **dice.some(0.3, balance="adaptive")})
    setup.keys["hosts"]["rdma_mtu"] = dice.one_of(256, 1024, 2048, 4096, 4096, 4096)
    return setup
