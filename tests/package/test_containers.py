"""The Containerfile and containerlab topologies, followed step by step with no engine."""

import json
import os
import re
import signal

import pytest
import yaml
from roots import Container, follow_containerfile
from testbed import wait_until


@pytest.fixture(scope="module")
def images(online, scratch, packages):
    with online():
        stages = follow_containerfile(scratch, packages["amd64"])
    return {"weft:latest": stages[None], "weft-frr:latest": stages["frr"]}


def write_files(bed, images, command):
    """Gives the topology that a command in the image writes to /out."""
    folder = bed.new_folder()
    images["weft:latest"].run(command, [(folder, "/out", "rw")])
    return next(folder.glob("*.clab.yml"))


def deploy(bed, images, file):
    """In containerlab's order: the containers, then their links, then their commands."""
    topology = yaml.safe_load(file.read_text())["topology"]
    nodes = {name: topology["defaults"] | node for name, node in topology["nodes"].items()}
    containers = {}
    for name, node in nodes.items():
        binds = [(file.parent / source, *rest) for source, *rest in (bind.split(":") for bind in node.get("binds", []))]
        containers[name] = container = Container(bed, images[node["image"]], node.get("cmd"), binds)
        if "/etc/weft/switch.yaml" in str(binds):
            container.process.wait_for(lambda: "waiting" in container.process.stderr, f"{name} to wait for its links")
    for link in topology["links"]:
        (near, near_name), (far, far_name) = (end.split(":") for end in link["endpoints"])
        bed.cable(containers[near].network, near_name, containers[far].network, far_name, mtu=9500)
    for name, node in nodes.items():
        for command in node.get("exec", []):
            containers[name].run(command)
    return containers


def test_hosts_reach_each_other_over_frr_spines(bed, images):
    nodes = deploy(bed, images, write_files(bed, images, "weft example frr-spines --out /out"))

    def paths_from(leaf, prefix):
        routes = json.loads(nodes[leaf].run("weft show routes --json"))
        return {hop["interface"] for route in routes if route["prefix"] == prefix for hop in route["next_hops"]}

    nodes["h0"].network.wait_to_reach("192.168.10.2", "-M do -s 8972")
    nodes["h0"].run("ping -c 1 192.168.10.2")
    wait_until(lambda: paths_from("leaf0", "10.255.0.2/32") == {"spine0", "spine1"}, "a path over each spine")

    server = nodes["h1"].start("weft rdma --interface eth1 -- ib_write_bw --iters 20")
    server.wait_for(lambda: ":18515" in nodes["h1"].run("ss -Hltn"), "the server to listen")
    printed = nodes["h0"].run("weft rdma --interface eth1 -- ib_write_bw --iters 20 192.168.10.2")
    assert re.search(r"^ 65536 +20 ", printed, re.MULTILINE) and server.wait() == 0

    nodes["spine0"].network.ip("link set eth2 down")
    wait_until(lambda: paths_from("leaf0", "10.255.0.2/32") == {"spine1"}, "the lost path to be withdrawn")
    nodes["h0"].network.wait_to_reach("192.168.10.2")

    os.kill(nodes["leaf0"].pid, signal.SIGTERM)
    assert nodes["leaf0"].process.wait() == 0


def test_the_image_runs_what_weft_export_writes(bed, images):
    lab = "topology: {shape: leaf-spine, leaves: 2, spines: 1, hosts_per_leaf: 1, speed: 1G}"
    file = write_files(bed, images, f"echo '{lab}' >/out/lab.yaml; weft export /out/lab.yaml --out /out")
    nodes = deploy(bed, images, file)
    address = json.loads(nodes["h1"].run("ip -json -4 address show eth1"))[0]["addr_info"][0]["local"]
    nodes["h0"].network.wait_to_reach(address)
