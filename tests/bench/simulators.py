"""One permutation on a leaf-spine fabric, in weft or in htsim."""

import json
import random
import re
from dataclasses import dataclass
from pathlib import Path

import cpu_cost
from testbed import WEFT, TestbedError

FLOW_BYTES = 2_000_000
LINKS_BETWEEN_LEAVES = 4


@dataclass(frozen=True)
class Fabric:
    """Links are 100G and 1 us."""
    leaves: int
    spines: int
    hosts_per_leaf: int

    @property
    def hosts(self) -> int:
        return self.leaves * self.hosts_per_leaf


@dataclass(frozen=True)
class Run:
    packet_hops: int
    cpu_seconds: float
    peak_bytes: int

    @property
    def hops_per_second(self) -> float:
        return self.packet_hops / self.cpu_seconds


def run_weft(transport: str, fabric: Fabric, folder: Path) -> Run:
    """`roce` brings DCQCN and PFC, and `uet` brings NSCC and REPS."""
    (folder / "lab.yaml").write_text(
        f"topology: {{shape: leaf-spine, leaves: {fabric.leaves}, spines: {fabric.spines}, "
        f"hosts_per_leaf: {fabric.hosts_per_leaf}, speed: 100G, delay: 1us}}\n"
        f"transport: {transport}\n"
        "hosts: {rdma_mtu: 4096}\n"
        f"workload: [{{pattern: permutation, size: {FLOW_BYTES}}}]\n")
    output, cost = cpu_cost.run([str(WEFT), "sim", "lab.yaml", "--seed", "1", "--json"], folder)
    result = json.loads(output)
    require_all_flows("weft", result["flows_done"], fabric)
    return Run(result["packet_hops"], cost.cpu_seconds, cost.peak_bytes)


def run_htsim(binary: Path, fabric: Fabric, folder: Path) -> Run:
    """UET with NSCC and REPS, on 4,096-byte payloads and htsim's own queue sizes."""
    link = "Downlink_speed_Gbps 100\nDownlink_Latency_ns 1000\nSwitch_Latency_ns 0\n"
    (folder / "fabric.topo").write_text(
        f"Nodes {fabric.hosts}\nTiers 2\nPodsize {fabric.hosts}\n\n"
        f"Tier 0\n{link}Radix_Down {fabric.hosts_per_leaf}\nRadix_Up {fabric.spines}\n\n"
        f"Tier 1\n{link}Radix_Down {fabric.leaves}\n")
    flows = [f"{host}->{peer} id {host + 1} start 0 size {FLOW_BYTES}\n" for host, peer in enumerate(partners(fabric))]
    (folder / "flows.cm").write_text(f"Nodes {fabric.hosts}\nConnections {fabric.hosts}\n" + "".join(flows))
    options = ("-topo fabric.topo -tm flows.cm -sender_cc_only -sender_cc_algo nscc -load_balancing_algo reps "
               "-paths 256 -mtu 4160 -end 1000 -seed 1")
    output, cost = cpu_cost.run([str(binary), *options.split()], folder)
    sent = re.search(r"^New: (\d+) Rtx: (\d+)", output, re.MULTILINE)
    if not sent:
        raise TestbedError(f"{binary} printed no packet counts; HTSIM must name htsim_uec")
    require_all_flows("htsim", output.count(" finished at "), fabric)
    return Run((int(sent[1]) + int(sent[2])) * LINKS_BETWEEN_LEAVES, cost.cpu_seconds, cost.peak_bytes)


def partners(fabric: Fabric) -> list[int]:
    """A random permutation with no pair on one leaf. htsim counts packets, not hops, so all paths must be as long."""
    dice = random.Random(1)
    peers = dice.sample(range(fabric.hosts), fabric.hosts)
    size = fabric.hosts_per_leaf
    while local := [host for host, peer in enumerate(peers) if host // size == peer // size]:
        other = dice.randrange(fabric.hosts)
        peers[local[0]], peers[other] = peers[other], peers[local[0]]
    return peers


def require_all_flows(simulator: str, done: int, fabric: Fabric) -> None:
    if done != fabric.hosts:
        raise TestbedError(f"{simulator} finished {done} flows, not {fabric.hosts}")
