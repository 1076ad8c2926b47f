"""What the tests do with each block. One that is not listed here must be a switch's or a lab's YAML, an excerpt of
the source, or commands of weft's that need no live switch; tests/cli/test_manual.py runs those, and fails on any other.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from .pages import ROOT, Block, block_starting


@dataclass(frozen=True)
class NotRun:
    reason: str


@dataclass(frozen=True)
class Elsewhere:
    """A test of its own reads it from the page."""
    test: str


@dataclass(frozen=True)
class Live:
    """tests/live/test_manual.py runs it, beside a running "switch" or "lab", or with only "interfaces"."""
    scene: str


@dataclass(frozen=True)
class Slow:
    """Only ./dev test --full runs it."""


Treatment = NotRun | Elsewhere | Live | Slow

DIAGRAM = NotRun("a diagram")
DEV = NotRun("./dev installs packages, and is what runs these tests")
SYSTEMD = NotRun("needs root on the host; tests/package/test_systemd.py runs the unit in QEMU")
EVPN = Elsewhere("tests/live/test_evpn.py::test_the_documented_files_route_between_subnets_both_ways")
FIRST_LAB = Elsewhere("tests/live/test_manual.py::test_the_first_live_lab_goes_as_described")
FIRST_SWITCH = Elsewhere("tests/live/test_manual.py::test_the_first_switch_goes_as_described")
HTSIM = Elsewhere("tests/cli/test_manual.py::test_htsims_files_are_shown_as_they_are")

# By page, and how the block starts.
BLOCKS: dict[tuple[str, str], Treatment] = {
    ("README.md", "h0 h1 h2"):
        Elsewhere("tests/live/test_demo.py::test_the_demo_shows_pauses_then_cnps_then_neither_in_the_fabric"),
    ("docs/api.md", "curl"): Live("switch"),
    ("docs/api.md", "scrape_configs"): Elsewhere("tests/cli/test_manual.py::test_prometheus_takes_its_job"),
    ("docs/architecture.md", "receive -> parse"): DIAGRAM,
    ("docs/architecture.md", "bytes -> Session"): DIAGRAM,
    ("docs/architecture.md", "program -> abi/"): DIAGRAM,
    ("docs/deployment.md", "echo 1024"): NotRun("needs a NIC, and root on the host"),
    ("docs/deployment.md", "echo 256"):
        NotRun("needs root in a guest; tests/interop/test_pci_guest.py takes the same steps in QEMU"),
    ("docs/deployment.md", "qemu-system"):
        NotRun("leaves out the guest; tests/interop/test_vhost_guest.py starts one this way"),
    ("docs/edge-transport.md", "Ethernet |"): DIAGRAM,
    ("docs/evpn.md", "vrf red"): EVPN,
    ("docs/evpn.md", "frr defaults"): EVPN,
    ("docs/experiments.md", "weft sim examples/incast.yaml --vary"): Slow(),
    ("docs/first-live-lab.md", "weft up examples/demo"): FIRST_LAB,
    ("docs/first-live-lab.md", "weft exec h4"): FIRST_LAB,
    ("docs/first-live-lab.md", "weft trace"): FIRST_LAB,
    ("docs/first-live-lab.md", "weft fault leaf1-h4 loss"): FIRST_LAB,
    ("docs/first-live-lab.md", "weft fault leaf1-h4 clear"): FIRST_LAB,
    ("docs/first-live-lab.md", "weft up examples/mpi"):
        Elsewhere("tests/live/test_lab_ending.py::test_the_mpi_example_has_right_sums_and_its_bad_link_is_named"),
    ("docs/first-switch.md", "unshare"): FIRST_SWITCH,
    ("docs/first-switch.md", "ip netns add"): FIRST_SWITCH,
    ("docs/first-switch.md", "ip netns exec"): FIRST_SWITCH,
    ("docs/first-switch.md", "weft config"): FIRST_SWITCH,
    ("docs/first-switch.md", "kill"): FIRST_SWITCH,
    ("docs/first-switch.md", "sudo build/weft run"): Live("interfaces"),
    ("docs/congestion-control.md", "weft check"): Slow(),
    ("docs/install.md", "meson setup"): NotRun("needs root on the host; tests/install installs into a folder"),
    ("docs/install.md", "sudo systemctl enable"): SYSTEMD,
    ("docs/install.md", "sudo mkdir"): SYSTEMD,
    ("docs/install.md", "docker build"): NotRun("needs Docker; tests/package/test_containers.py follows its steps"),
    ("docs/install.md", "sudo install"): NotRun("needs root on an Ubuntu host"),
    ("docs/operating.md", "weft config diff"): Live("switch"),
    ("docs/other-simulators.md", "weft sim examples/hpcc-files"): Slow(),
    ("docs/other-simulators.md", "Nodes 8\nConnections"): HTSIM,
    ("docs/other-simulators.md", "Nodes 8\nTiers"): HTSIM,
    ("docs/other-simulators.md", "SRC_IP"): NotRun("names columns"),
    ("docs/troubleshooting.md", "pfc_mismatch"):
        Elsewhere("tests/cli/test_manual.py::test_check_prints_the_finding_shown"),
    ("docs/troubleshooting.md", "weft capture swp1"): Live("switch"),
    ("docs/troubleshooting.md", "weft capture leaf0"): Live("lab"),
    ("docs/troubleshooting.md", "weft trace swp3"): Live("switch"),
    ("docs/troubleshooting.md", "weft trace h0"): Live("lab"),
    ("docs/uet.md", "Ethernet |"): DIAGRAM,
    ("docs/verbs.md", "runs-on"): Live("interfaces"),
    ("docs/verbs.md", "weft exec h0 -- podman"):
        Elsewhere("tests/live/test_ai_programs.py::test_the_manuals_mounts_bring_the_device_into_a_container"),
}

# Single commands that are left out of a block that runs.
COMMANDS: dict[str, NotRun] = {
    "./dev package": DEV,
    "sudo apt install ./build/package/weft_*_amd64.deb": NotRun("needs root on the host; tests/package installs it"),
    "weft capture swp1 | wireshark -k -i -": NotRun("needs a display"),
    "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0": NotRun("needs root on the host"),
}


def treatment_of(block: Block) -> Treatment | None:
    if block.commands and all(command.startswith("./dev ") for command in block.commands):
        return DEV
    return next((treatment for place, treatment in BLOCKS.items() if block.starts(*place)), None)


def commands_to_run(block: Block) -> list[str]:
    return [command for command in block.commands if command not in COMMANDS]


def furnish(folder: Path, weft: Path) -> dict[str, str]:
    """Makes a folder look like a built checkout, with the files that the pages say to save. Returns its variables."""
    for name in ("examples", "tests", "tools"):
        (folder / name).symlink_to(ROOT / name)
    (folder / "build").mkdir()
    (folder / "build/weft").symlink_to(weft)
    (folder / "switch.yaml").write_text(block_starting("docs/first-switch.md", "ports:").text)
    (folder / "leaf.yaml").write_text(block_starting("docs/first-switch.md", "loopback:").text)
    (folder / "filtered.yaml").write_text(block_starting("docs/acls.md", "ports:").text)
    (folder / "lab.yaml").write_text(block_starting("docs/first-simulation.md", "topology:").text)
    switch = block_starting("docs/configuration.md", "name: leaf1").text
    (folder / "leaf1.yaml").write_text(switch)
    (folder / "new.yaml").write_text(switch + "ageing: 60s\n")
    return {"PATH": f"{folder / 'build'}:{os.environ['PATH']}"}
