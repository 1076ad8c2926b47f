"""Measures weft: forwarding beside OVS-DPDK and testpmd, the accuracy of a port's speed, its cost when idle, the
edge transport beside VXLAN, EVPN beside FRR, RDMA beside kernel TCP, and its simulator beside htsim, which runs too if
the variable HTSIM names an htsim_uec binary."""

import argparse
import json
import os
import sys

import edge_transport
import evpn_routes
import forwarding
import idle_cost
import port_speed
import rdma
import sim_speed
from generator import GENERATOR_CORE, SWITCH_CORE, Load
from testbed import TestbedError, isolate

PARTS = ("forwarding", "speed", "idle", "edge", "evpn", "rdma", "sim")


def load(text: str) -> Load:
    size, flows = text.split("x")
    return Load(int(size), int(flows))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__,
                                     epilog="The exit status is 1 if a run fails or a target is missed.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--cases", nargs="+", choices=forwarding.CASES, default=forwarding.CASES)
    parser.add_argument("--peers", nargs="+", choices=forwarding.PEERS, default=forwarding.PEERS)
    parser.add_argument("--loads", nargs="+", type=load, default=forwarding.LOADS, metavar="BYTESxFLOWS",
                        help="default: 64x1 64x10000 1500x1 4160x1")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}; choose from {', '.join(PARTS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def prepare_live_parts() -> None:
    if not {GENERATOR_CORE, SWITCH_CORE} <= os.sched_getaffinity(0):
        raise TestbedError(f"cores {GENERATOR_CORE} and {SWITCH_CORE} are both needed")
    isolate()
    os.sched_setaffinity(0, {GENERATOR_CORE})  # keeps this driver, and the hosts it starts, off the switch's core


def main() -> int:
    arguments = parse_arguments()
    parts = arguments.parts or PARTS
    if set(parts) != {"sim"}:
        prepare_live_parts()
    reports = {}
    for part in parts:
        if part == "forwarding":
            reports[part] = forwarding.measure(arguments.cases, arguments.loads, arguments.peers, arguments.rounds)
        elif part == "speed":
            reports[part] = port_speed.measure(arguments.rounds)
        elif part == "edge":
            reports[part] = edge_transport.measure(arguments.rounds)
        elif part == "evpn":
            reports[part] = evpn_routes.measure(arguments.rounds)
        elif part == "rdma":
            reports[part] = rdma.measure(arguments.rounds)
        elif part == "sim":
            reports[part] = sim_speed.measure(arguments.rounds)
        else:
            reports[part] = idle_cost.measure()
        if not arguments.json:
            print(reports[part].text(), flush=True)
    if arguments.json:
        print(json.dumps({part: report.records for part, report in reports.items()}, indent=2))
    return 1 if any(report.missed() for report in reports.values()) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except TestbedError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
