"""The lab that a seed makes."""

import json
from dataclasses import dataclass

from dice import Dice, Map, us
from fabrics import Fabric, random_fabric
from faults import LONGEST_BLIP, LONGEST_OUTAGE, random_faults
from setups import Setup, random_setup
from workloads import Workloads


@dataclass
class Case:
    fabric: Fabric
    setup: Setup
    faults: list[Map]
    lab: Map
    calm_from: int = 0  # microseconds; flows that start sooner may meet an outage that is longer than their retries

    @property
    def reduces_in_network(self) -> bool:
        return mentions_in_network(self.lab["workload"])

    @property
    def has_credits(self) -> bool:
        priorities = self.lab["switches"]["qos"].get("priorities", {})
        return self.setup.transport == "infiniband" or "credits" in priorities.get("3", {})

    @property
    def watchdog(self) -> Map | bool | None:
        """None for the default one, which only a storm or a deadlock can trip."""
        setting: Map | bool | None = self.lab["switches"]["qos"].get("watchdog")
        return setting

    @property
    def may_never_end(self) -> bool:
        """Go-back-N with no window can collapse for good, and as each trim is answered it would never give up."""
        hosts = self.lab["hosts"]
        controls = [keys["congestion"] for keys in (hosts, *self.lab.get("nodes", {}).values()) if "congestion" in keys]
        return hosts.get("delivery") == "rod" and any("nscc" not in control["name"] for control in controls)

    def text(self) -> str:
        """YAML, with a line for each key, workload entry and fault."""
        lines = []
        for key, value in self.lab.items():
            items = [f"  - {json.dumps(item)}" for item in value] if isinstance(value, list) else []
            lines += [f"{key}:", *items] if items else [f"{key}: {json.dumps(value)}"]
        return "\n".join(lines).replace('"', "") + "\n"


def mentions_in_network(workload: list[Map]) -> bool:
    parts = [part for entry in workload for part in entry.get("collectives", [entry])]
    return any(part.get("algorithm") == "in-network" for part in parts)


def make_case(seed: int) -> Case:
    dice = Dice(seed)
    fabric = random_fabric(dice)
    setup = random_setup(dice, fabric)
    workloads = Workloads(dice, fabric, setup)
    workload = workloads.entries()
    # A reduction whose hosts are cut off at its start is refused, so faults wait for those.
    starts = [int(entry.get("start", "0us")[:-2]) + 1 for entry in workload if mentions_in_network([entry])]
    has_outage = dice.chance(0.12)
    faults = random_faults(dice, fabric, max(starts, default=0), LONGEST_OUTAGE if has_outage else LONGEST_BLIP)
    calm_from = 2 * LONGEST_OUTAGE if has_outage else 0
    if has_outage:
        afterwards = {"start": us(calm_from), "stop": us(2 * calm_from)}
        workload += [workloads.permutation(group, 200_000) | afterwards for group in setup.groups]
    lab: Map = {"seed": seed, "topology": fabric.topology, **setup.keys, "workload": workload, "faults": faults,
                **dice.some(0.02, duration=us(dice.randint(110, 400)))}
    case = Case(fabric, setup, faults, lab, calm_from)
    if case.may_never_end:
        lab["duration"] = "500us"
    return case
