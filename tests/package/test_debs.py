"""The packages as a user meets them, on a machine that has no checkout."""

import json
import os
import re
import shlex
import signal

import pytest
from roots import Container, Root, output
from testbed import WEFT

AS_ALICE = "setpriv --reuid alice --regid alice --clear-groups env --chdir /tmp HOME=/tmp sh -ec"


@pytest.fixture
def as_alice(bed, installed):
    machine = Container(bed, installed, "sleep infinity")
    return lambda script: machine.start(f"{AS_ALICE} {shlex.quote(script)}").output(timeout=120)


@pytest.mark.parametrize("architecture, cpu", [("amd64", "x86_64"), ("arm64", "aarch64")])
def test_it_has_what_meson_installs(packages, tmp_path, architecture, cpu):
    output("meson", "install", "-C", WEFT.parent, "--no-rebuild", "--destdir", tmp_path)
    wanted = {str(file.relative_to(tmp_path / "usr/local")).replace("x86_64", cpu)
              for file in tmp_path.rglob("*") if file.is_file()}
    listing = output("dpkg-deb", "--contents", packages[architecture]).splitlines()
    packed = {re.sub(r"^\./(usr/)?|\.gz$", "", line.split()[-1]) for line in listing if not line.startswith("d")}
    wanted.remove("share/doc/weft/LICENSE")
    assert packed == wanted | {"share/doc/weft/changelog", "share/doc/weft/copyright", "share/lintian/overrides/weft"}


def test_an_ordinary_user_simulates_an_example(as_alice):
    result = json.loads(as_alice("weft example htsim-files >&2; weft sim htsim-files.yaml --json --report out.html"))
    assert result["flows_done"] == result["flows_total"] > 0
    assert "Chart.js v3" in as_alice("cat out.html")


def test_an_ordinary_user_runs_perftest_on_a_live_lab(as_alice):
    checks = {check["name"]: check for check in json.loads(as_alice("weft doctor --json"))}
    assert checks["user_namespaces"]["ok"] and not checks["cap_sys_admin"]["ok"]
    assert checks["verbs_library"]["found"] == "/usr/lib/x86_64-linux-gnu/weft/libweft-verbs.so"
    printed = as_alice("weft example demo; weft up lab.yaml -- lossy-job.sh")
    assert re.search(r"^ 65536 +50 ", printed, re.MULTILINE) and "fault_loss" in printed


def test_a_switch_forwards_and_has_its_dpdk_drivers(bed, installed):
    config = bed.write_config("""
        ports:
          alice: {attach: "af_packet:alice", vlan: 10}
          near: {attach: "virtio:/run/cable.sock", vlan: 10}
          memory: {attach: "memif:/run/memif.sock", vlan: 10}
        """)
    other = bed.write_config('ports: {far: {attach: "vhost:/run/cable.sock", vlan: 10}, '
                             'bob: {attach: "af_packet:bob", vlan: 10}}')
    machine = Container(bed, installed, "weft run /run/near.yaml --wait-ports 60s",
                        [(config, "/run/near.yaml", "ro"), (other, "/run/far.yaml", "ro")])
    alice, _ = bed.host(machine.network, "alice", "10.0.0.1/24"), bed.host(machine.network, "bob", "10.0.0.2/24")
    machine.start("weft run /run/far.yaml")
    machine.process.wait_for(lambda: "ready" in machine.process.stdout, "weft to be ready")
    alice.wait_to_reach("10.0.0.2")
    os.kill(machine.pid, signal.SIGTERM)
    assert machine.process.wait() == 0


def test_the_arm_package_runs_on_what_it_depends_on(online, scratch, packages, as_alice):
    with online():
        root = Root.clean(scratch / "arm")
        root.run("dpkg --add-architecture arm64")
        root.install(packages["arm64"], "qemu-user")
    script = "weft example htsim-files >&2; weft sim htsim-files.yaml --json"
    emulated = 'cd /tmp; weft() { qemu-aarch64 /usr/bin/weft "$@"; }; '
    assert root.run(emulated + script) == as_alice(script)
    assert "ok     verbs_library: /usr/lib/aarch64-linux-gnu/weft/" in root.run(emulated + "weft doctor")


def test_the_apparmor_profile_is_left_to_the_administrator(scratch, installed):
    root = installed.copy(scratch / "apparmor")
    root.run("mkdir -p /etc/apparmor.d/abi; touch /etc/apparmor.d/abi/4.0; /var/lib/dpkg/info/weft.postinst configure")
    assert root.run("ls /etc/apparmor.d/weft 2>/dev/null || true") == ""
    assert "profile weft /usr/bin/weft " in root.run("cat /usr/share/weft/weft.apparmor")
    root.run("ln -s /usr/share/weft/weft.apparmor /etc/apparmor.d/weft; dpkg --purge weft")
    assert root.run("find / -xdev -name '*weft*' ! -name '*.deb'") == ""
