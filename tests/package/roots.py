"""Clean Debian 12 roots, and commands in them with the namespaces and mounts that a container would have."""

import json
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from testbed import TestbedError
from testbed.guest_image import cached

CHECKOUT = Path(__file__).parents[2]
ENVIRONMENT = ["PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "DEBIAN_FRONTEND=noninteractive"]

# The kernel refuses user namespaces in a chroot, hence pivot_root.
ENTER = """
    set -e
    mount --bind "$1" "$1" && cd "$1" && shift
    mount -t proc proc proc && mount -t sysfs -o ro sysfs sys && mount -t tmpfs -o mode=755 none dev
    mkdir dev/net dev/pts dev/shm && mount -t devpts -o newinstance none dev/pts
    ln -s /proc/self/fd pts/ptmx dev/
    for device in null zero random urandom net/tun; do touch dev/$device && mount --bind /dev/$device dev/$device; done
    while [ "$1" != -- ]; do
        if [ -d "$1" ]; then mkdir -p ".$2"; else touch ".$2"; fi
        mount --bind -o "$3" "$1" ".$2" && shift 3
    done
    shift
    pivot_root . mnt && umount -l /mnt && cd /
    exec env -i "$@"
    """


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    if done.returncode != 0:
        raise TestbedError(f"{command[-1]}: status {done.returncode}\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout


def bootstrap(folder):
    """From the mirrors that the machine uses. Like Debian's own image, it starts no service on installing it."""
    listed = output("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) $(COMPONENT)", "Origin: Debian",
                    "Identifier: Packages")
    sources = sorted(set(listed.splitlines()))
    mirror = next(line.split()[1] for line in sources if line.split()[2] == "bookworm")
    output("unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", folder, mirror)
    (folder / "etc/apt/sources.list").write_text("\n".join(sources) + "\n")
    (folder / "etc/dpkg/dpkg.cfg.d/no-sync").write_text("force-unsafe-io\n")
    (folder / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (folder / "usr/sbin/policy-rc.d").chmod(0o755)
    for archive in folder.glob("var/cache/apt/archives/*.deb"):
        archive.unlink()


@dataclass
class Root:
    folder: Path
    default_command: list = field(default_factory=list)

    @classmethod
    def clean(cls, folder):
        return cls(cached("debian-12", bootstrap)).copy(folder)

    def copy(self, folder):
        output("cp", "--archive", "--no-target-directory", self.folder, folder)
        return Root(folder, self.default_command)

    def command(self, *words, binds=()):
        """Its program is process 1. Each of `binds` is a path here, its path there, and ro or rw."""
        return ["unshare", "--mount", "--pid", "--uts", "--ipc", "--kill-child", "sh", "-c", ENTER, "sh", self.folder,
                *(word for bind in binds for word in bind), "--", *ENVIRONMENT, *words]

    def run(self, script, binds=()):
        """In the caller's network, whose names it can look up."""
        names = [(file, file, "ro") for file in ("/etc/hosts", "/etc/resolv.conf")]
        return output(*self.command("sh", "-ec", script, binds=[*names, *binds]))

    def install(self, *packages):
        """Each is a name, or the path of a file."""
        binds = [(file, f"/tmp/{file.name}", "ro") for file in packages if isinstance(file, Path)]
        names = [f"/tmp/{each.name}" if isinstance(each, Path) else each for each in packages]
        self.run(f"apt-get update; apt-get install -y --no-install-recommends {' '.join(names)}; apt-get clean", binds)


def follow_containerfile(folder, package):
    """Each stage's root, by its name. The last has none. An instruction that this does not know is an error.

    The stage that builds is left out, since it would compile everything again. `package` stands for its result.
    """
    stages = {}
    text = (CHECKOUT / "Containerfile").read_text().replace("\\\n", "")
    text = re.sub(r"^FROM \S+ AS build$.*?(?=^FROM)", "", text, flags=re.MULTILINE | re.DOTALL)
    for line in re.findall(r"^[^#\n].*", text, re.MULTILINE):
        if found := re.fullmatch(r"FROM debian:12(?: AS (\w+))?", line):
            root = stages[found[1]] = Root.clean(folder / (found[1] or "last"))
        elif found := re.fullmatch(r"COPY --from=build /weft/build/package /(\S+)", line):
            (root.folder / found[1]).mkdir()
            shutil.copy(package, root.folder / found[1])
        elif found := re.fullmatch(r"RUN ([^-].*)", line):
            root.run(found[1])
        elif found := re.fullmatch(r"CMD (\[.*\])", line):
            root.default_command = json.loads(found[1])
        else:
            raise TestbedError(f"cannot follow this line of the Containerfile: {line}")
    return stages


class Container:
    """A root's program in a network namespace of its own, with the files that it changes kept apart."""

    def __init__(self, bed, root, command=None, binds=()):
        self._bed = bed
        self.network = bed.bare_host()
        private = [(bed.new_folder(), path, "rw") for path in ("/run", "/tmp", "/var/tmp")]
        for folder, _, _ in private:
            folder.chmod(0o1777)
        words = shlex.split(command) if command else root.default_command
        self.process = bed.start(self.network, *root.command("sh", "-c", 'touch /run/entered; exec "$@"', "sh", *words,
                                                             binds=[*private, *binds]))
        self.process.wait_for((private[0][0] / "entered").exists, "the container to start")
        self.pid = int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    def start(self, command):
        """As docker exec does."""
        return self._bed.start(self.network, "nsenter", "--target", self.pid, "--mount", "--pid", "--uts", "--ipc",
                               "env", "-i", *ENVIRONMENT, *shlex.split(command))

    def run(self, command):
        return self.start(command).output()
