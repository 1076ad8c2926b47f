"""Linux's Soft-RoCE (rxe) in QEMU, so the machine needs no RDMA."""

from collections import Counter

from .guest import Guest, tap_backend, virtio_nic
from .guest_image import VIRTIO_NET, Image, build_image, package_files, programs
from .namespace import Namespace
from .testbed import Testbed

# rdma_rxe needs crc32_generic, but does not say so.
MODULES = """crc32_generic udp_tunnel ip6_udp_tunnel ib_core ib_uverbs rdma_rxe configfs ib_cm iw_cm rdma_cm
    rdma_ucm""".split()
SETUP = """
ip address add $address/24 dev eth0
ip link set eth0 up
rdma link add rxe0 type rxe netdev eth0
"""


def soft_roce_image() -> Image:
    files = (programs("iproute2", "rdma")
             | programs("ibverbs-utils", "ibv_rc_pingpong", "ibv_ud_pingpong")
             | programs("rdmacm-utils", "rping", "udaddy")
             | programs("perftest", "ib_write_bw", "ib_read_bw", "ib_send_bw", "ib_atomic_bw")
             # ldd does not list what is opened at run time. glibc needs libgcc to cancel a thread.
             | package_files("ibverbs-providers", "etc/libibverbs.d/rxe.driver",
                             "usr/lib/x86_64-linux-gnu/libibverbs/librxe-rdmav*.so")
             | package_files("libgcc-s1", "lib/x86_64-linux-gnu/libgcc_s.so.1"))
    return build_image(files, VIRTIO_NET + MODULES, SETUP)


class SoftRoceGuest(Guest):
    """A machine whose eth0 and rxe0 are behind the tap `name` in the box. Its address is in a /24."""

    def __init__(self, bed: Testbed, box: Namespace, image: Image, name: str, address: str) -> None:
        self.address = address
        mac = "02:00:" + ":".join(f"{int(byte):02x}" for byte in address.split("."))
        # Like a NIC, it puts only finished frames on the wire.
        nic = virtio_nic(name, f"mac={mac}", "csum=off,host_tso4=off,host_tso6=off,host_ufo=off,host_ecn=off")
        super().__init__(bed, box, image, name, *tap_backend(box, name), *nic, variables={"address": address})

    def reset(self) -> None:
        """Ends every command and forgets the neighbours, so that one boot can serve many tests."""
        for job in list(self._jobs):
            job.kill()
        self.run("ip neigh flush dev eth0")

    def counters(self) -> Counter[str]:
        """rxe's hw_counters since the boot. Subtract an earlier reading to see what has moved."""
        # The kernel serves a stale reading for `lifespan` milliseconds.
        lines = self.run("cd /sys/class/infiniband/rxe0/ports/1/hw_counters && echo 0 >lifespan && grep . *")
        return Counter({name: int(value) for name, value in (line.split(":") for line in lines.splitlines())})
