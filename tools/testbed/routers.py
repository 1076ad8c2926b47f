"""FRR and GoBGP, each in a network namespace of its own."""

import json
import shutil
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .namespace import Namespace
from .process import Process, TestbedError
from .testbed import Testbed

FRR = Path("/usr/lib/frr")
INJECTOR = Path(__file__).parents[1] / "evpn_inject.py"

# FRR writes to /run and /var/tmp, takes each file in /run/netns as a VRF, and must be in its vty group.
PRIVATE_FILES = """
    mount -t tmpfs none /run && mount -t tmpfs none /var/tmp && mkdir /run/frr /run/netns || exit
    mount --bind "$1" /etc/group || exit
    shift
    while [ "$1" != -- ]; do touch "/run/netns/$1" && mount --bind "$2" "/run/netns/$1" || exit; shift 2; done
    shift
    exec "$@"
    """


class Frr:
    """zebra and bgpd. Each of `vrfs` is a namespace that stands for a VRF."""

    def __init__(self, bed: Testbed, where: Namespace, bgpd: str, zebra: str = "",
                 vrfs: Mapping[str, Namespace] | None = None) -> None:
        if not (FRR / "bgpd").exists():
            raise TestbedError("FRR is missing; install the package frr")
        self._bed, self._where, self._vrfs = bed, where, vrfs or {}
        self._folder = bed.new_folder()
        (self._folder / "group").write_text("root:x:0:\nfrrvty:x:0:root\n")
        (self._folder / "vtysh.conf").touch()
        self.zebra = self._start("zebra", zebra, "-s", "90000000", *(["-n"] if vrfs else []))
        self.bgpd = self._start("bgpd", "frr defaults datacenter\n" + textwrap.dedent(bgpd))

    def _start(self, name: str, config: str, *options: str) -> Process:
        folder = self._folder
        (folder / f"{name}.conf").write_text(textwrap.dedent(config))
        vrfs = [word for vrf, namespace in self._vrfs.items() for word in (vrf, namespace.path)]
        daemon = self._bed.start(self._where, "unshare", "--mount", "sh", "-c", PRIVATE_FILES, "sh", folder / "group",
                                 *vrfs, "--", FRR / name, "-f", folder / f"{name}.conf", "-i", folder / f"{name}.pid",
                                 "-z", folder / "zserv", "--vty_socket", folder, "-P", 0, "-u", "root", "-g", "root",
                                 "--log", "file:/proc/self/fd/2", *options)
        daemon.wait_for((folder / f"{name}.vty").exists, f"{name} to start")
        return daemon

    def command(self, *lines: str) -> str:
        words = [word for line in lines for word in ("-c", line)]
        return self._bed.start(self._where, "vtysh", "--vty_socket", self._folder, "--config_dir", self._folder,
                               *words).output()

    def show(self, what: str) -> Any:
        return json.loads(self.command(f"show {what} json") or "{}")


class GoBgp:
    def __init__(self, bed: Testbed, where: Namespace, config: str) -> None:
        if shutil.which("gobgpd") is None:
            raise TestbedError("GoBGP is missing; install the package gobgpd")
        self._bed, self._where = bed, where
        folder = bed.new_folder()
        self._api = folder / "api"
        (folder / "gobgp.toml").write_text(textwrap.dedent(config))
        self.process = bed.start(where, "gobgpd", "-f", folder / "gobgp.toml", "--api-hosts", f"unix://{self._api}",
                                 "--pprof-disable")
        self.process.wait_for(lambda: "Add a peer" in self.process.stdout, "GoBGP to start")

    def command(self, words: str) -> str:
        return self._bed.start(self._where, "gobgp", "--target", f"unix://{self._api}", *words.split()).output()


def add_kernel_vni(vtep: Namespace, address: str, vni: int, inside: Namespace | None = None) -> str:
    """Makes a bridge with a VXLAN device, as zebra wants them, and gives its name."""
    home = inside or vtep
    vtep.ip(f"link add name vx{vni} type vxlan id {vni} dstport 4789 local {address} nolearning")
    if inside:
        vtep.ip(f"link set dev vx{vni} netns {inside.path}")
    home.ip(f"link add name br{vni} address 02:00:00:bb:{vni // 256 % 256:02x}:{vni % 256:02x} up type bridge "
            "mcast_snooping 0", f"link set dev vx{vni} master br{vni} up")
    home.run(f"bridge link set dev vx{vni} neigh_suppress on learning off")
    return f"br{vni}"
