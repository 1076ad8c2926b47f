"""Linux's Soft-RoCE (rxe) in QEMU. The guests are emulated, so the machine needs neither KVM nor RDMA."""

import base64
import hashlib
import lzma
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .namespace import Namespace
from .process import PATIENCE, TestbedError, wait_until
from .testbed import Testbed

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft"
QEMU = "qemu-system-x86_64"
XZ_MAGIC = b"\xfd7zXZ\0"

# The guests run the machine's own copies, by the Debian package that has them.
PROGRAMS = {
    "busybox-static": ["busybox"],
    "iproute2": ["rdma"],
    "ibverbs-utils": ["ibv_rc_pingpong", "ibv_ud_pingpong"],
    "rdmacm-utils": ["rping", "udaddy"],
    "perftest": ["ib_write_bw", "ib_read_bw", "ib_send_bw", "ib_atomic_bw"],
}
# ldd does not list what is opened at run time. glibc needs libgcc to cancel a thread.
OPENED_LATER = {
    "ibverbs-providers": ["etc/libibverbs.d/rxe.driver", "usr/lib/x86_64-linux-gnu/libibverbs/librxe-rdmav*.so"],
    "libgcc-s1": ["lib/x86_64-linux-gnu/libgcc_s.so.1"],
}
# In the order of loading. rdma_rxe needs crc32_generic, but does not say so.
MODULES = """virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci failover net_failover virtio_net
    crc32_generic udp_tunnel ip6_udp_tunnel ib_core ib_uverbs rdma_rxe configfs ib_cm iw_cm rdma_cm rdma_ucm""".split()

# Commands have the second serial port to themselves, so that the kernel's messages cannot break up a reply.
INIT = f"""#!/bin/busybox sh
set -e
export PATH=/bin
busybox mkdir /proc /sys /tmp
busybox mount -t proc none /proc
busybox --install -s /bin
mount -t sysfs none /sys
mount -t devtmpfs none /dev
for module in {" ".join(MODULES)}; do insmod /modules/$module.ko; done
ip address add $address/24 dev eth0
ip link set eth0 up
rdma link add rxe0 type rxe netdev eth0
set +e

run() {{
  sh -c "$2" </dev/null >/tmp/$1 2>&1 &
  echo "started $1 $!"
  wait $!
  status=$?
  echo "ended $1 $status $(base64 -w 0 /tmp/$1)"
}}
exec </dev/ttyS1 >/dev/ttyS1
stty raw -echo
echo ready
# A SIGCHLD makes busybox's read lose half a line, so the reader keeps no children and process 1 reaps them.
(while read -r job command; do (run $job "$command" &); done)
exit
"""


@dataclass(frozen=True)
class Image:
    kernel: Path
    initramfs: Path


def build_image() -> Image:
    """The first call downloads a kernel, so it must come before isolate()."""
    _find_program(QEMU, "qemu-system-x86")
    package = _kernel_package()
    kernel = _cached(package, lambda folder: _unpack_kernel(package, folder))
    files = _guest_files() | {f"modules/{module}.ko": kernel / f"{module}.ko" for module in MODULES}
    versions = sorted((name, source.stat().st_size, source.stat().st_mtime_ns) for name, source in files.items())
    digest = hashlib.sha256(repr((INIT, versions)).encode()).hexdigest()[:16]
    initramfs = _cached(f"initramfs-{digest}", lambda folder: _pack_initramfs(files, folder))
    return Image(kernel / "vmlinux", initramfs / "initramfs.cpio")


def _cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The folder appears whole or not at all, however the run ends and whatever runs beside it."""
    folder = CACHE / name
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            draft = Path(scratch, name)
            draft.mkdir()
            fill(draft)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
    return folder


def _output(*command: str | Path, folder: str | None = None, stdin: str = "") -> str:
    try:
        result = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, text=True,
                                env={**os.environ, "LC_ALL": "C"})
    except FileNotFoundError:
        raise TestbedError(f"{command[0]} is missing") from None
    if result.returncode != 0:
        raise TestbedError(f"{' '.join(map(str, command))}: {result.stdout}{result.stderr}")
    return result.stdout


def _find_program(name: str, package: str) -> Path:
    if path := shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin"):
        return Path(path)
    raise TestbedError(f"{name} is missing; install the package {package}")


def _find_file(root: Path, pattern: str, package: str) -> Path:
    if path := next(root.glob(pattern), None):
        return path
    raise TestbedError(f"{pattern} is missing; it should come with the package {package}")


def _kernel_package() -> str:
    """Its name changes with each of Debian's updates."""
    if found := re.search(r"Depends: (linux-image-\S+)", _output("apt-cache", "depends", "linux-image-amd64")):
        return found[1]
    raise TestbedError("apt knows of no kernel behind linux-image-amd64; run apt-get update")


def _unpack_kernel(package: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        tree = Path(scratch)
        _output("apt-get", "download", package, folder=scratch)
        _output("dpkg", "-x", _find_file(tree, "*.deb", package), tree)
        for module in MODULES:
            shutil.copy(_find_file(tree, f"lib/modules/**/{module}.ko", package), folder)
        # A kernel that unpacks itself under emulation takes three times as long to boot.
        packed = _find_file(tree, "boot/vmlinuz-*", package).read_bytes()
        (folder / "vmlinux").write_bytes(lzma.LZMADecompressor().decompress(packed[packed.index(XZ_MAGIC):]))


def _guest_files() -> dict[str, Path]:
    """Each path in the guest, and the file that goes there."""
    files = {f"bin/{name}": _find_program(name, package) for package, names in PROGRAMS.items() for name in names}
    for package, patterns in OPENED_LATER.items():
        for pattern in patterns:
            path = _find_file(Path("/"), pattern, package)
            files[str(path.relative_to("/"))] = path
    # ldd fails for the files that are not dynamic, and still lists the libraries of the others.
    listing = subprocess.run(["ldd", *files.values()], capture_output=True, text=True).stdout
    return files | {library: Path("/", library) for library in re.findall(r"\s/(\S+) \(0x", listing)}


def _pack_initramfs(files: dict[str, Path], folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        tree = Path(scratch)
        for name, source in files.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, tree / name)
        (tree / "init").write_text(INIT)
        (tree / "init").chmod(0o755)
        names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
        _output("cpio", "--create", "--format=newc", "--owner=0:0", "-O", folder / "initramfs.cpio",
                folder=scratch, stdin=names)


class Guest:
    """A machine whose eth0 and rxe0 are behind the tap `name` in the box. Its address is in a /24."""

    def __init__(self, bed: Testbed, box: Namespace, image: Image, name: str, address: str) -> None:
        self.name, self.address = name, address
        self._jobs: list[Job] = []
        serial = bed.new_folder() / "serial"
        self._replies = serial.with_suffix(".out")
        self._replies.touch()
        os.mkfifo(serial.with_suffix(".in"))
        self._commands = bed.enter_context(open(serial.with_suffix(".in"), "r+b", buffering=0))

        box.ip(f"tuntap add dev {name} mode tap", f"link set dev {name} up")
        mac = "02:00:" + ":".join(f"{int(byte):02x}" for byte in address.split("."))
        self.process = bed.start(
            box, QEMU, "-accel", "tcg", "-m", 256, "-nodefaults", "-no-reboot", "-display", "none",
            "-serial", "stdio", "-serial", f"pipe:{serial}", "-kernel", image.kernel, "-initrd", image.initramfs,
            "-append", f"console=ttyS0 quiet panic=-1 mitigations=off address={address}",
            "-netdev", f"tap,id=wire,ifname={name},script=no,downscript=no",
            # Like a NIC, it puts only finished frames on the wire.
            "-device", f"virtio-net-pci,netdev=wire,mac={mac},romfile=,csum=off,host_tso4=off,host_tso6=off,"
                       "host_ufo=off,host_ecn=off")

    def reply(self, pattern: str) -> re.Match[str] | None:
        """The first whole line from the guest that matches."""
        if not self.process.running:
            raise TestbedError(f"the guest {self.name} has died:\n{self.process.stdout}{self.process.stderr}")
        return re.search(f"^{pattern}\n", self._replies.read_text(), re.MULTILINE)

    def wait_until_ready(self) -> None:
        wait_until(lambda: self.reply("ready"), f"{self.name} to boot", 4 * PATIENCE)

    def start(self, command: str) -> "Job":
        """Gives one line to the guest's shell."""
        job = Job(self, len(self._jobs), command)
        self._jobs.append(job)
        self._commands.write(f"{job.number} {command}\n".encode())
        return job

    def run(self, command: str) -> str:
        return self.start(command).output()

    def reset(self) -> None:
        """Ends every command and forgets the neighbours, so that one boot can serve many tests."""
        for job in list(self._jobs):
            job.kill()
        self.run("ip neigh flush dev eth0")

    def wait_to_reach(self, address: str) -> None:
        wait_until(lambda: self.start(f"ping -c 1 -W 1 {address}").wait() == 0, f"a reply from {address}")

    def counters(self) -> Counter[str]:
        """rxe's hw_counters since the boot. Subtract an earlier reading to see what has moved."""
        # The kernel serves a stale reading for `lifespan` milliseconds.
        lines = self.run("cd /sys/class/infiniband/rxe0/ports/1/hw_counters && echo 0 >lifespan && grep . *")
        return Counter({name: int(value) for name, value in (line.split(":") for line in lines.splitlines())})


class Job:
    """A command in a guest. What it writes to either stream can be read once it has ended."""

    def __init__(self, guest: Guest, number: int, command: str) -> None:
        self._guest, self.number, self._command = guest, number, command
        self._status: int | None = None
        self._text = ""

    def __str__(self) -> str:
        return f"{self._command} on {self._guest.name}"

    @property
    def running(self) -> bool:
        if self._status is None and (ended := self._guest.reply(rf"ended {self.number} (\d+) (\S*)")):
            self._status, self._text = int(ended[1]), base64.b64decode(ended[2]).decode(errors="replace")
        return self._status is None

    @property
    def stdout(self) -> str:
        return "" if self.running else self._text

    def wait(self, timeout: float = PATIENCE) -> int:
        wait_until(lambda: not self.running, f"{self} to end", timeout)
        assert self._status is not None
        return self._status

    def output(self, timeout: float = PATIENCE) -> str:
        """Waits for the command to succeed."""
        if status := self.wait(timeout):
            raise TestbedError(f"{self} exited with status {status}:\n{self.stdout}")
        return self.stdout

    def kill(self) -> None:
        if self.running:
            started = wait_until(lambda: self._guest.reply(rf"started {self.number} (\d+)"), f"{self} to start")
            assert started
            self._guest.start(f"kill -KILL {started[1]}").wait()
            self.wait()
