"""weft.service under Debian's own systemd and kernel, in a QEMU guest whose disk is the root with the package."""

import base64
import json
import re

import pytest
from roots import output
from testbed import wait_until
from testbed.guest import Guest
from testbed.guest_image import VIRTIO_NET, build_image

SLOW = 180
MODULES = [*VIRTIO_NET, *"virtio_blk crc16 mbcache jbd2 crc32c_generic ext4 veth tun".split(),
           *"libcrc32c nfnetlink nf_tables".split()]
# The guest's own process 1 takes commands, so systemd is that of a namespace.
BOOT = """
chmod 666 /dev/net/tun # as udev would
mkdir /disk && mount /dev/vda /disk
unshare -m -p -f sh -c 'cd /disk && mount --move . / && exec chroot . /lib/systemd/systemd --unit=basic.target' &
ln -s /proc/$!/task/$!/children /systemd-pid
"""
SWITCH = """
ports:
  alice: {attach: "af_packet:alice", address: 10.0.1.1/24}
  bob: {attach: "tap:bob", address: 10.0.2.1/24}
  vm: {attach: "vhost:/run/weft/vm.sock", vlan: 10}
  memory: {attach: "memif:/run/weft/memif.sock", vlan: 10}
"""
BGP = "bgp: {asn: 65001, peers: {10.0.1.2: {asn: 65002, passive: true}}}\n"


@pytest.fixture(scope="module")
def root(online, scratch, installed):
    root = installed.copy(scratch / "systemd")
    with online():
        root.install("systemd", "iputils-ping")
    return root


@pytest.fixture
def shell(bed, root, scratch):
    """Runs a script in the guest, beside systemd."""
    disk = scratch / "disk"
    output("mkfs.ext4", "-q", "-d", root.folder, disk, "1G")
    image = build_image({}, MODULES, BOOT)
    guest = Guest(bed, bed.box(), image, "debian", "-cpu", "Nehalem",
                  "-drive", f"file={disk},format=raw,if=virtio,cache=unsafe", megabytes=1024)
    guest.wait_until_ready()

    def start(script):
        encoded = base64.b64encode(script.encode()).decode()
        return guest.start(f"echo {encoded} | base64 -d | nsenter -t $(cat /systemd-pid) -m -p "
                           "/usr/bin/env PATH=/usr/sbin:/usr/bin /bin/sh -e")

    wait_until(lambda: start("systemctl is-active basic.target").wait(SLOW) == 0, "systemd to start", SLOW)
    yield lambda script: start(script).output(SLOW)
    print(start("journalctl --no-pager --unit weft").output(SLOW))


def test_systemd_finds_no_fault_in_it(root):
    assert root.run("systemd-analyze verify --man=no weft.service 2>&1") == ""
    report = root.run("systemd-analyze security --offline=true /lib/systemd/system/weft.service")
    assert float(re.search(r"exposure level for weft.service: ([\d.]+)", report)[1]) < 3
    assert not list(root.folder.glob("etc/systemd/system/**/weft.service"))


def test_its_life(shell):
    def write(text):
        shell(f"cat >/etc/weft/switch.yaml <<'END'\n{text}\nEND")

    def state(key):
        return shell(f"systemctl show --value --property {key} weft").strip()

    write(SWITCH)
    shell("systemctl start --no-block weft")
    wait_until(lambda: state("StatusText") == "waiting for the device of alice", "weft to wait for its link", SLOW)
    assert state("ActiveState") == "activating"
    shell("""
        ip netns add alice
        ip link add alice up type veth peer name eth0 netns alice
        ip -n alice link set eth0 up
        ip -n alice address add 10.0.1.2/24 dev eth0
        ip -n alice route add default via 10.0.1.1
        systemctl start weft
        """)
    shell("""
        ip link set bob up
        ip address add 10.0.2.2/24 dev bob
        ip route add 10.0.1.0/24 via 10.0.2.1
        ping -c 1 -w 60 10.0.1.2
        """)
    status = shell(f"cat /proc/{state('MainPID')}/status")
    assert "CapEff:\t0000000000003000" in status and "Uid:\t0" not in status

    write(SWITCH.replace("vlan: 10", "vlan: 20"))
    shell("systemctl reload weft")
    write("ports: [")
    shell("! systemctl reload weft")
    assert state("ActiveState") == "active"
    assert json.loads(shell("weft show ports --json"))[-1]["vlan"] == 20

    write(SWITCH + BGP)
    shell("! systemctl restart weft")
    assert "CAP_SYS_ADMIN" in shell("journalctl --sync; journalctl --unit weft")
    shell("""
        mkdir /etc/systemd/system/weft.service.d
        ln -s /usr/share/weft/systemd/bgp.conf /etc/systemd/system/weft.service.d/
        systemctl daemon-reload
        systemctl start weft
        ip netns exec alice bash -c ': </dev/tcp/10.0.1.1/179'
        systemctl stop weft
        """)
    assert (state("ActiveState"), state("Result")) == ("inactive", "success")
