"""Random flows and collectives. `budget` is about how many bytes an entry may send in all."""

from dice import Dice, Map, gbps, us
from fabrics import Fabric
from setups import Setup

PACKETS = 2500  # in a lab, which keeps its cost down


class Workloads:
    def __init__(self, dice: Dice, fabric: Fabric, setup: Setup) -> None:
        self.dice, self.fabric, self.setup = dice, fabric, setup

    def size(self, most: int) -> int:
        """Mostly large enough to congest, and sometimes a packet or less."""
        return self.dice.scale(1, most) if self.dice.chance(0.2) else self.dice.randint(most // 2 + 1, most + 1)

    def flow_keys(self, pairs: int, budget: int) -> Map:
        dice = self.dice
        copies = dice.one_of(1, 1, 1, 2, 4)
        size = self.size(budget // (pairs * copies))
        keys = {"size": size, "flows": copies, "op": dice.one_of("write", "write", "send", "read")}
        keys |= dice.some(0.25, message=dice.scale(size // 30 + 1, size))
        if dice.chance(0.1):
            keys["stop"] = us(dice.randint(101, 200))
        if dice.chance(0.1) and (self.setup.transport, keys["op"]) != ("uet", "read"):
            keys["rate"] = gbps(dice.scale(1, 100))
        return keys

    def flow(self, hosts: list[str], budget: int) -> Map:
        return {"pattern": "flow", "from": hosts[0], "to": hosts[1], **self.flow_keys(1, budget)}

    def incast(self, hosts: list[str], budget: int) -> Map:
        return {"pattern": "incast", "from": hosts[1:], "to": hosts[0], **self.flow_keys(len(hosts) - 1, budget)}

    def permutation(self, hosts: list[str], budget: int) -> Map:
        return {"pattern": "permutation", "hosts": hosts, **self.flow_keys(len(hosts), budget)}

    def all_to_all(self, hosts: list[str], budget: int) -> Map:
        servers = self.fabric.topology.get("servers", len(self.fabric.hosts))
        if len({int(host[1:]) % servers for host in hosts[:5]}) == 1:  # all in one server
            return self.permutation(hosts, budget)
        keys = self.flow_keys(len(hosts[:5]) ** 2, budget)
        if self.dice.chance(0.4):
            keys = {"size": keys["size"], "queue_pairs": self.dice.randint(1, 3)}
        return {"pattern": "all-to-all", "hosts": hosts[:5], **keys}

    def arrivals(self, hosts: list[str], budget: int) -> Map:
        if self.dice.chance(0.5):
            return {"pattern": "incast", "from": hosts, "to": hosts, "size": self.size(budget // (4 * len(hosts))),
                    "start": "0us", "every": us(self.dice.randint(25, 60)), "stop": "100us"}
        flows, load = 30, self.dice.one_of(0.3, 0.9)
        size = self.size(budget // flows)
        nanoseconds = 8 * flows * size / (load * sum(map(self.fabric.speed_of, hosts)))
        return {"pattern": "poisson", "hosts": hosts, "size": size, "load": load, "start": "0us",
                "stop": f"{int(nanoseconds) + 1}ns"}

    def collective(self, hosts: list[str], budget: int) -> Map:
        dice = self.dice
        pattern = dice.one_of("all-reduce", "all-reduce", "all-reduce", "all-gather", "reduce-scatter", "broadcast")
        size = 4 * self.size(budget // (8 * len(hosts)))
        keys = {"pattern": pattern, "hosts": hosts, "size": size,
                **dice.some(0.3, queue_pairs=dice.randint(2, 3), slice=max(256, size // dice.randint(1, 16)))}
        if pattern == "broadcast":
            keys |= {"algorithm": dice.one_of("ring", "tree"), "root": dice.randint(0, 1)}
        if pattern in ("all-reduce", "reduce-scatter"):
            keys |= dice.some(0.4, op=dice.one_of("min", "max"), type="int32")
        if pattern == "all-reduce":
            by_switches = ["in-network"] * 2 if self.reduces(hosts) else []
            keys["algorithm"] = dice.one_of("ring", "tree", "halving-doubling", *by_switches)
        if len(hosts) >= 4 and len(hosts) % 2 == 0 and dice.chance(0.3):
            keys |= {"groups": 2, "layout": dice.one_of("block", "strided")}
        return keys

    def reduces(self, hosts: list[str]) -> bool:
        setup = self.setup
        return (setup.transport != "uet" and not setup.has_tunnels and not setup.limited & set(hosts)
                and any(set(hosts) <= set(group) for group in setup.groups))

    def training(self, hosts: list[str], budget: int) -> Map:
        dice = self.dice
        steps, count = dice.randint(2, 3), dice.randint(1, 2)
        return {"pattern": "training", "hosts": hosts, "steps": steps, "compute": us(dice.scale(1, 100)),
                "collectives": [self.collective(hosts, budget // (steps * count)) for _ in range(count)],
                **dice.some(0.3, jitter="20%", straggler={"host": hosts[0], "factor": 2},
                            checkpoint={"size": self.size(budget // (4 * len(hosts))), "to": hosts[:2]})}

    def entries(self) -> list[Map]:
        """Every tenant has work, so that each has frames that could stray."""
        dice, setup = self.dice, self.setup
        groups = setup.groups + dice.choices(setup.groups, k=dice.randint(0, 2))
        budget = PACKETS * setup.keys["hosts"]["rdma_mtu"] // len(groups)
        makers = (self.flow, self.incast, self.incast, self.incast, self.permutation, self.all_to_all, self.arrivals,
                  self.collective, self.collective, self.training)
        entries = []
        for group in groups:
            hosts = dice.several(group, max(2, min(len(group), 10) // 2), 10)
            # A collective that one host cannot join would hold up all the others.
            all_talk = all(setup.may_talk(one, other) for one in hosts for other in hosts if one != other)
            entry = dice.choice(makers if all_talk else makers[:5])(hosts, budget)
            entries.append(dice.some(0.3, start=us(dice.randint(0, 100))) | entry)
        if setup.transport == "infiniband" and len(setup.groups) > 1:
            entries.append(self.flow([dice.choice(group) for group in dice.sample(setup.groups, 2)], 20_000))
        return entries
