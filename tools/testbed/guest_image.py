"""A kernel and an initramfs for a QEMU guest, made from Debian's kernel and the machine's own programs."""

import functools
import lzma
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .process import TestbedError

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft"
QEMU = "qemu-system-x86_64"
XZ_MAGIC = b"\xfd7zXZ\0"

VIRTIO_NET = """virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci failover net_failover
    virtio_net""".split()

# Commands have the second serial port to themselves, so that the kernel's messages cannot break up a reply.
INIT = """#!/bin/busybox sh
set -e
export PATH=/bin
busybox mkdir /proc /sys /tmp
busybox mount -t proc none /proc
busybox --install -s /bin
mount -t sysfs none /sys
mount -t devtmpfs none /dev
for module in {modules}; do insmod /modules/$module.ko; done
{setup}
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
    initramfs: IO[bytes]


@functools.cache
def fetch_kernel() -> Path:
    """The folder of Debian's kernel. The first call may download it, so it must come before isolate()."""
    package = _kernel_package()
    return cached(f"unpacked-{package}", lambda folder: _unpack_kernel(package, folder))


def build_image(files: Mapping[str, Path], modules: Sequence[str], setup: str) -> Image:
    """A guest that has busybox and the files with their libraries, loads the modules in order, and runs the script."""
    _find_program(QEMU, "qemu-system-x86")
    kernel = fetch_kernel()
    contents = _with_libraries(programs("busybox-static", "busybox") | dict(files))
    for name in modules:
        contents[f"modules/{name}.ko"] = _find_file(kernel, f"lib/modules/**/{name}.ko", "linux-image-amd64")
    init = INIT.format(modules=" ".join(modules), setup=setup)
    # Some files change with every build, so the archive is made afresh, and lasts only as long as this process.
    initramfs = tempfile.TemporaryFile()
    _pack_initramfs(contents, init, initramfs)
    return Image(kernel / "vmlinux", initramfs)


def programs(package: str, *names: str) -> dict[str, Path]:
    """Each path in the guest, and the machine's own program that goes there."""
    return {f"bin/{name}": _find_program(name, package) for name in names}


def package_files(package: str, *patterns: str) -> dict[str, Path]:
    """Like programs(), for files that keep their paths."""
    paths = [_find_file(Path("/"), pattern, package) for pattern in patterns]
    return {str(path.relative_to("/")): path for path in paths}


def path_of(file: IO[bytes]) -> str:
    """How another process can open a file that has no name."""
    return f"/proc/{os.getpid()}/fd/{file.fileno()}"


def cached(name: str, fill: Callable[[Path], None]) -> Path:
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
        _output("apt-get", "download", package, folder=scratch)
        _output("dpkg", "-x", _find_file(Path(scratch), "*.deb", package), folder)
    # A kernel that unpacks itself under emulation takes three times as long to boot.
    packed = _find_file(folder, "boot/vmlinuz-*", package).read_bytes()
    (folder / "vmlinux").write_bytes(lzma.LZMADecompressor().decompress(packed[packed.index(XZ_MAGIC):]))


def _with_libraries(files: dict[str, Path]) -> dict[str, Path]:
    # ldd fails for the files that are not dynamic, and still lists the libraries of the others.
    listing = subprocess.run(["ldd", *files.values()], capture_output=True, text=True).stdout
    return files | {library: Path("/", library) for library in re.findall(r"\s/(\S+) \(0x", listing)}


def _pack_initramfs(files: dict[str, Path], init: str, archive: IO[bytes]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch)
        for name, source in files.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, tree / name)
        (tree / "init").write_text(init)
        (tree / "init").chmod(0o755)
        names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
        _output("cpio", "--create", "--format=newc", "--owner=0:0", "-O", path_of(archive), folder=scratch, stdin=names)
