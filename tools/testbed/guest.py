"""A QEMU guest that takes shell commands. It is emulated, so the machine needs no KVM."""

import base64
import os
import re
from collections.abc import Mapping

from .guest_image import QEMU, Image, path_of
from .namespace import Namespace
from .process import PATIENCE, TestbedError, wait_until
from .testbed import Testbed


def tap_backend(box: Namespace, name: str) -> list[str]:
    """Makes a tap in the box. Gives QEMU's options for a back end of the same name."""
    box.ip(f"tuntap add dev {name} mode tap", f"link set dev {name} up")
    return ["-netdev", f"tap,id={name},ifname={name},script=no,downscript=no"]


def virtio_nic(backend: str, *properties: str) -> list[str]:
    return ["-device", ",".join(["virtio-net-pci", f"netdev={backend}", "romfile=", *properties])]


class Guest:
    """`hardware` is more options for QEMU, and `variables` are set for the image's script."""

    def __init__(self, bed: Testbed, box: Namespace, image: Image, name: str, *hardware: str, megabytes: int = 256,
                 variables: Mapping[str, str] | None = None) -> None:
        self.name = name
        self._jobs: list[Job] = []
        serial = bed.new_folder() / "serial"
        self._replies = serial.with_suffix(".out")
        self._replies.touch()
        os.mkfifo(serial.with_suffix(".in"))
        self._commands = bed.enter_context(open(serial.with_suffix(".in"), "r+b", buffering=0))

        settings = " ".join(f"{key}={value}" for key, value in (variables or {}).items())
        self.process = bed.start(
            box, QEMU, "-accel", "tcg", "-m", megabytes, "-nodefaults", "-no-reboot", "-display", "none",
            "-serial", "stdio", "-serial", f"pipe:{serial}", "-kernel", image.kernel,
            "-initrd", path_of(image.initramfs), "-append", f"console=ttyS0 quiet panic=-1 mitigations=off {settings}",
            *hardware)

    def reply(self, pattern: str) -> re.Match[str] | None:
        """The first whole line from the guest that matches."""
        if not self.process.running:
            raise TestbedError(f"the guest {self.name} has died, with status {self.process.wait()}:\n"
                               f"{self.process.stdout}{self.process.stderr}")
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

    def wait_to_reach(self, address: str) -> None:
        wait_until(lambda: self.start(f"ping -c 1 -W 1 {address}").wait() == 0, f"a reply from {address}")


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
