"""Guests that meet weft: one that it serves over virtio, and one that it runs in."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .guest import Guest, tap_backend, virtio_nic
from .guest_image import VIRTIO_NET, Image, build_image, package_files
from .namespace import Namespace
from .process import PATIENCE, TestbedError, wait_until
from .switch import WEFT
from .testbed import Testbed

UIO = ["uio", "uio_pci_generic"]
# The steps of docs/deployment.md, for a machine with no IOMMU. 1af4:1000 is virtio-net.
BIND_FOR_DPDK = """
echo 256 >/proc/sys/vm/nr_hugepages
echo 1af4 1000 >/sys/bus/pci/drivers/uio_pci_generic/new_id
"""
VFIO = ["irqbypass", "vfio", "vfio_virqfd", "vfio_iommu_type1", "vfio-pci-core", "vfio-pci"]
# 8086:10d3 is e1000e, and 15ad:07b0 is vmxnet3.
BIND_TO_VFIO = """
echo 8086 10d3 >/sys/bus/pci/drivers/vfio-pci/new_id
echo 15ad 07b0 >/sys/bus/pci/drivers/vfio-pci/new_id
"""


def linux_image() -> Image:
    return build_image({}, VIRTIO_NET, setup="")


def weft_image(drivers: Sequence[str] = ("net_virtio",), modules: Sequence[str] = UIO,
               setup: str = BIND_FOR_DPDK) -> Image:
    libraries = [f"usr/lib/x86_64-linux-gnu/dpdk/pmds-*/librte_{name}.so" for name in (*drivers, "mempool_ring")]
    # DPDK loads no driver from under a folder that anyone may write.
    return build_image({"bin/weft": WEFT} | package_files("libdpdk-dev", *libraries), modules, "chmod 755 /\n" + setup)


def vfio_image() -> Image:
    return weft_image(("net_e1000", "net_vmxnet3"), VFIO, BIND_TO_VFIO)


class VhostGuest(Guest):
    """Linux, whose eth0 is behind a vhost-user socket. It boots only once the socket is connected."""

    def __init__(self, bed: Testbed, box: Namespace, image: Image, socket: Path, listens: bool, packed: bool) -> None:
        megabytes = 256
        role = "server=on,wait=off" if listens else "reconnect=1"
        super().__init__(
            bed, box, image, "vhost",
            "-object", f"memory-backend-memfd,id=ram,size={megabytes}M,share=on", "-machine", "memory-backend=ram",
            "-chardev", f"socket,id=weft,path={socket},{role}", "-netdev", "vhost-user,id=wire,chardev=weft",
            # Without KVM, QEMU 7.2 crashes when a vhost-user device uses MSI-X.
            *virtio_nic("wire", "vectors=0", f"packed={'on' if packed else 'off'}"), megabytes=megabytes)


class SwitchGuest(Guest):
    """A machine for weft to run in. Each port is a PCI device of the model, behind the tap of that name in the box."""

    def __init__(self, bed: Testbed, box: Namespace, image: Image, ports: Sequence[str], model: str = "virtio-net-pci",
                 iommu: bool = False) -> None:
        self.pci = {port: f"00:{slot:02x}.0" for slot, port in enumerate(ports, start=3)}
        hardware = ["-cpu", "Nehalem"]  # DPDK needs SSE4.2
        if iommu:
            hardware += ["-machine", "q35", "-device", "intel-iommu,intremap=on"]
        for number, (port, address) in enumerate(self.pci.items()):
            properties = f"netdev={port},romfile=,addr={address[3:]},mac=02:00:00:00:01:{number:02x}"
            hardware += [*tap_backend(box, port), "-device", f"{model},{properties}"]
        super().__init__(bed, box, image, "switch", *hardware, megabytes=1024,
                         variables={"intel_iommu": "on"} if iommu else None)

    def start_weft(self, config: dict[str, Any]) -> None:
        """Returns once it forwards."""
        self.run(f"echo '{json.dumps(config)}' >/switch.yaml; : >/log")
        self._weft = self.start("weft run /switch.yaml >/log 2>&1")
        wait_until(lambda: "ready" in self.run("cat /log").splitlines() or not self._weft.running,
                   "weft to be ready", 4 * PATIENCE)
        if not self._weft.running:
            raise TestbedError(f"weft exited with status {self._weft.wait()}:\n{self.run('cat /log')}")

    def stop_weft(self) -> int:
        self.run("kill $(pidof weft)")
        return self._weft.wait()

    def show(self, topic: str) -> Any:
        return json.loads(self.run(f"weft show {topic} --json"))
