"""Measures weft beside its peers, and against its targets. tests/bench/README.md describes each part. htsim runs too if
the variable HTSIM names an htsim_uec binary."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import build_time
import congested_port
import edge_dcqcn
import edge_transport
import evpn_routes
import file_commands
import forwarding
import idle_cost
import large_tables
import lab_requests
import latency
import operating
import port_speed
import rdma
import real_mix
import request_costs
import several_workers
import sim_scale
import sim_speed
import start_and_stop
import veth_tcp
from generator import GENERATOR_CORE, SWITCH_CORE, Load
from mix_plan import Mix
from report import Report
from testbed import TestbedError, isolate

PARTS: dict[str, Callable[[argparse.Namespace], Report]] = {
    "forwarding": lambda given: forwarding.measure(given.cases, given.loads or forwarding.LOADS, given.peers,
                                                   given.rounds),
    "mix": lambda given: real_mix.measure(given.mixes, given.mix_sizes, given.peers, given.rounds),
    "congested": lambda given: congested_port.measure(given.rounds, given.loads or congested_port.LOADS),
    "dcqcn": lambda given: edge_dcqcn.measure(
        given.rounds, given.loads or [Load(size, given.paced_flows) for size in edge_dcqcn.SIZES]),
    "operating": lambda given: operating.measure(given.rounds),
    "requests": lambda _: request_costs.measure(),
    "lab-requests": lambda _: lab_requests.measure(),
    "tables": lambda given: large_tables.measure(given.rounds),
    "tcp": lambda given: veth_tcp.measure(given.rounds),
    "latency": lambda given: latency.measure(given.rounds),
    "workers": lambda given: several_workers.measure(given.rounds, given.loads or several_workers.LOADS),
    "speed": lambda given: port_speed.measure(given.rounds),
    "idle": lambda _: idle_cost.measure(),
    "edge": lambda given: edge_transport.measure(given.rounds, given.loads or edge_transport.LOADS),
    "evpn": lambda given: evpn_routes.measure(given.rounds),
    "rdma": lambda given: rdma.measure(given.rounds, given.baseline),
    "sim": lambda given: sim_speed.measure(given.rounds),
    "sim-scale": lambda given: sim_scale.measure(given.rounds),
    "files": lambda given: file_commands.measure(given.rounds),
    "start-stop": lambda given: start_and_stop.measure(given.rounds),
    "build": lambda _: build_time.measure(),
}
VIRTUAL_PARTS = {"sim", "sim-scale", "files", "build"}


def load(text: str) -> Load:
    size, flows = text.split("x")
    return Load(int(size), int(flows))


def mix(text: str) -> Mix:
    vteps, vnis, next_hops, flows = map(int, text.split("x"))
    try:
        return Mix(vteps, vnis, next_hops, flows)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def mix_size(text: str) -> str:
    if text != real_mix.IMIX and not 64 <= int(text) <= 9000:
        raise argparse.ArgumentTypeError(f"a size is {real_mix.IMIX}, or from 64 to 9000")
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__,
                                     epilog="The exit status is 1 if a run fails or a target is missed.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--cases", nargs="+", choices=forwarding.CASES, default=forwarding.CASES)
    parser.add_argument("--peers", nargs="+", choices=forwarding.PEERS, default=forwarding.PEERS)
    parser.add_argument("--loads", nargs="+", type=load, metavar="BYTESxFLOWS",
                        help="for forwarding (default: 64x1 64x10000 1500x1 4160x1), congested (64x1), "
                             "dcqcn (66x10000 4154x10000), workers (64x64) and edge (4160x1)")
    parser.add_argument("--mixes", nargs="+", type=mix, default=real_mix.MIXES, metavar="VTEPSxVNISxHOPSxFLOWS",
                        help="for mix; default: 256x64x8x10000")
    parser.add_argument("--mix-sizes", nargs="+", type=mix_size, default=real_mix.SIZES, metavar="BYTES|imix",
                        help="for mix; default: 64 imix")
    parser.add_argument("--paced-flows", type=int, default=edge_dcqcn.FLOWS, metavar="N",
                        help="for dcqcn without --loads; default: %(default)s")
    parser.add_argument("--baseline", type=Path, metavar="WEFT",
                        help="for rdma, another build to compare with; default: release 0.1.0, built from git")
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
    if set(parts) - VIRTUAL_PARTS:
        prepare_live_parts()
    reports = {}
    for part in parts:
        reports[part] = PARTS[part](arguments)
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
