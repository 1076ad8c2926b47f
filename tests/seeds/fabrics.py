"""Random topologies: each of the shapes, and graphs that are written link by link."""

import itertools
from dataclasses import dataclass

from dice import Dice, Map, gbps

Link = tuple[str, str]  # a host comes first

SPEEDS = (10, 25, 40, 100, 100, 200, 400, 800)
DELAYS = ("0ns", "50ns", "300ns", "1us", "1us", "2us", "5us")


@dataclass
class Fabric:
    topology: Map
    speeds: dict[Link, int]  # in Gbps

    @property
    def shape(self) -> str:
        return str(self.topology.get("shape", "graph"))

    @property
    def links(self) -> list[Link]:
        return list(self.speeds)

    @property
    def hosts(self) -> list[str]:
        return [one for one, _ in self.speeds if is_host(one)]

    @property
    def leaves(self) -> list[str]:
        return sorted({other for one, other in self.speeds if is_host(one)})

    @property
    def switches(self) -> list[str]:
        return sorted({node for link in self.speeds for node in link if not is_host(node)})

    def speed_of(self, host: str) -> int:
        return next(speed for link, speed in self.speeds.items() if link[0] == host)

    def survives_without(self, lost: tuple[str, ...]) -> bool:
        reached = {lost[0]}
        for _ in self.speeds:
            reached.update(*[link for link in self.speeds if link != lost and reached & set(link)])
        return lost[1] in reached


def is_host(node: str) -> bool:
    return node.startswith("h")


def named(prefix: str, count: int, first: int = 0) -> list[str]:
    return [f"{prefix}{first + index}" for index in range(count)]


def under(leaves: list[str], hosts_per_leaf: int) -> list[Link]:
    return [(f"h{index}", leaves[index // hosts_per_leaf]) for index in range(len(leaves) * hosts_per_leaf)]


def star(dice: Dice) -> tuple[Map, list[Link]]:
    hosts = dice.randint(2, 9)
    return {"shape": "star", "hosts": hosts}, under(["leaf0"], hosts)


def leaf_spine(dice: Dice) -> tuple[Map, list[Link]]:
    leaves, spines, hosts = dice.randint(2, 4), dice.randint(1, 4), dice.randint(1, 4)
    return ({"shape": "leaf-spine", "leaves": leaves, "spines": spines, "hosts_per_leaf": hosts},
            [*under(named("leaf", leaves), hosts), *itertools.product(named("leaf", leaves), named("spine", spines))])


def fat_tree(dice: Dice) -> tuple[Map, list[Link]]:
    half, hosts = dice.one_of(1, 2, 2), dice.randint(1, 2)
    links = under(named("leaf", 2 * half * half), hosts)
    for pod in range(2 * half):
        spines = named("spine", half, pod * half)
        links += itertools.product(named("leaf", half, pod * half), spines)
        links += [(spine, core) for place, spine in enumerate(spines) for core in named("core", half, place * half)]
    return {"shape": "fat-tree", "k": 2 * half, "hosts_per_leaf": hosts}, links


def rail(dice: Dice) -> tuple[Map, list[Link]]:
    servers, rails, spines = dice.randint(2, 4), dice.randint(2, 3), dice.randint(1, 3)
    return ({"shape": "rail", "servers": servers, "rails": rails, "spines": spines},
            [*under(named("leaf", rails), servers), *itertools.product(named("leaf", rails), named("spine", spines))])


def graph(dice: Dice) -> tuple[Map, list[Link]]:
    """A ring, or a tree with some more links. A switch may have no hosts."""
    switches = named("s", dice.randint(2, 7))
    if len(switches) > 2 and dice.chance(0.3):
        links = [*zip(switches, switches[1:]), (switches[0], switches[-1])]
    else:
        links = [(dice.choice(switches[:index]), switches[index]) for index in range(1, len(switches))]
        links += dice.several([link for link in itertools.combinations(switches, 2) if link not in links], 0, 4)
    return {}, [(host, dice.choice(switches)) for host in named("h", dice.randint(2, 10))] + links


def random_fabric(dice: Dice) -> Fabric:
    topology, links = dice.one_of(star, leaf_spine, leaf_spine, leaf_spine, fat_tree, rail, graph, graph)(dice)
    speed = dice.choice(SPEEDS)
    topology |= {"speed": gbps(speed), "delay": dice.choice(DELAYS)}
    speeds = dict.fromkeys(links, speed)
    if "shape" in topology and dice.chance(0.3):
        host_speed = dice.choice(SPEEDS)
        topology["host_speed"] = gbps(host_speed)
        speeds |= {link: host_speed for link in links if is_host(link[0])}
    if topology.get("shape") == "fat-tree" and dice.chance(0.3):
        core_speed = dice.choice(SPEEDS)
        topology["core_speed"] = gbps(core_speed)
        speeds |= {link: core_speed for link in links if link[1].startswith("core")}
    entries: dict[Link, Map] = {} if "shape" in topology else {link: {} for link in links}
    for link in dice.several(links, 1, 4) if dice.chance(0.4) else []:
        speeds[link] = dice.choice(SPEEDS)
        entries[link] = {"speed": gbps(speeds[link]), **dice.some(0.5, delay=dice.choice(DELAYS))}
    if entries:
        topology["links"] = [{"ends": list(link), **entry} for link, entry in entries.items()]
    return Fabric(topology, speeds)
