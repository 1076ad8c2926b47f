"""weft doctor, in namespaces that are made to lack things, and over files that stand in for /proc's and /sys's."""

import json
import shutil
import socket

import pytest
from testbed import WEFT

NO_CAPABILITIES = "setpriv --bounding-set -all --inh-caps -all"
NO_USER_NAMESPACES = "echo 0 > /proc/sys/user/max_user_namespaces"


def doctor(bed, setup="true", prefix="", options="--json", program=WEFT, namespaces="--net"):
    script = f'{setup} && exec {prefix} "$0" doctor {options}'
    printed = bed.start(bed.box(), "unshare", "--map-root-user", "--mount", *namespaces.split(), "sh", "-c", script,
                        program).output()
    return {check["name"]: check for check in json.loads(printed)} if options else printed


def test_a_user_with_no_rights_can_run_labs_and_no_switch(bed):
    checks = doctor(bed, prefix="unshare --map-user 1000 --map-group 1000")
    for name in ("user_namespaces", "tun", "verbs_library"):
        assert checks[name]["ok"] and checks[name]["fix"] is None
    for name in ("cap_net_raw", "cap_net_admin", "cap_sys_admin"):
        assert not checks[name]["ok"] and "unshare -rn" in checks[name]["fix"]


def test_capabilities_count_only_over_ones_own_network(bed):
    assert doctor(bed)["cap_net_raw"]["ok"]
    assert doctor(bed, namespaces="")["cap_net_raw"]["found"] == "you have it, but not over this network"
    checks = doctor(bed, prefix="setpriv --bounding-set -net_admin")
    assert checks["cap_net_raw"]["ok"] and not checks["cap_net_admin"]["ok"]


def test_a_parent_that_ignores_its_children_changes_nothing(bed):
    assert doctor(bed, prefix="env --ignore-signal=CHLD")["user_namespaces"]["ok"]


def test_a_limit_on_user_namespaces(bed):
    check = doctor(bed, NO_USER_NAMESPACES, NO_CAPABILITIES)["user_namespaces"]
    assert not check["ok"] and check["fix"].startswith("Allow more: sudo sysctl user.max_user_namespaces=")


@pytest.mark.parametrize("setting, fix", [
    ("echo 1 > apparmor_restrict_unprivileged_userns", "AppArmor restricts them, so install weft's package"),
    ("echo 0 > unprivileged_userns_clone", "Allow them: sudo sysctl kernel.unprivileged_userns_clone=1"),
    ("true", "On Ubuntu 24.04"),
])
def test_a_refusal_is_put_down_to_the_setting_that_is_on(bed, setting, fix):
    """A user who has no id in their own namespace is refused another, with the error that those settings give."""
    setup = f"mount -t tmpfs none /proc/sys/kernel && cd /proc/sys/kernel && {setting}"
    check = doctor(bed, setup, "unshare --user")["user_namespaces"]
    assert not check["ok"] and "not permitted" in check["found"] and check["fix"].startswith(fix)


def test_an_installed_weft_prints_how_to_load_its_own_apparmor_profile(bed):
    profile = bed.folder / "share/weft/weft.apparmor"
    for folder in (profile.parent, bed.folder / "bin"):
        folder.mkdir(parents=True)
    profile.touch()
    setup = "mount -t tmpfs none /proc/sys/kernel && echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns"
    fix = doctor(bed, setup, "unshare --user", program=shutil.copy(WEFT, bed.folder / "bin"))["user_namespaces"]["fix"]
    assert "Every local user can then get a user namespace" in fix
    assert (f"  sudo install -m 644 {profile} /etc/apparmor.d/weft\n"
            "  sudo apparmor_parser --replace /etc/apparmor.d/weft\n") in fix


def test_no_tun_device(bed):
    printed = doctor(bed, "mount -t tmpfs none /dev/net", options="")
    assert ("lacks  tun: cannot open /dev/net/tun: No such file or directory\n"
            "         Needed for weft up, tap ports, and BGP on a switch's own addresses.\n"
            "         Load it: sudo modprobe tun") in printed
    assert "ok     user_namespaces" in printed


@pytest.mark.parametrize("total, free, reserved, kilobytes, found, fix", [
    (0, 0, 0, 2048, "0 of 2 MiB are free", "sudo sysctl vm.nr_hugepages=512"),
    (8, 3, 3, 1048576, "0 of 1 GiB are free", "sudo sysctl vm.nr_hugepages=9"),
    (2048, 1100, 76, 2048, "1,024 of 2 MiB are free", None),
])
def test_hugepages(bed, total, free, reserved, kilobytes, found, fix):
    fake = bed.write_config(f"MemTotal: 16000000 kB\nHugePages_Total: {total}\nHugePages_Free: {free}\n"
                            f"HugePages_Rsvd: {reserved}\nHugepagesize: {kilobytes} kB\n")
    check = doctor(bed, f"mount --bind {fake} /proc/meminfo")["hugepages"]
    assert (check["ok"], check["found"], check["fix"]) == (fix is None, found, fix)


@pytest.mark.parametrize("groups, found", [
    ("true", "none is on"),
    ("mkdir 0 1", "2 groups"),
    ("mkdir 0 && echo vfio-noiommu > 0/name", "none is on"),
])
def test_iommu(bed, groups, found):
    folder = "/sys/kernel/iommu_groups"
    setup = f"mount -t tmpfs none /sys/kernel && mkdir {folder} && cd {folder} && {groups}"
    check = doctor(bed, setup)["iommu"]
    assert (check["ok"], check["found"]) == (found != "none is on", found)


def test_a_user_namespace_does_not_lift_the_limit_on_locked_memory(bed):
    check = doctor(bed, "ulimit -l 64")["locked_memory"]
    assert (check["ok"], check["found"]) == (False, "up to 64 KiB") and "limits.conf" in check["fix"]


def test_socket_buffers_are_what_the_machine_grants(bed):
    with socket.socket() as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        granted = trial.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2
    check = doctor(bed)["socket_buffers"]
    assert check["found"].startswith("you get ") and check["ok"] == (granted == 4 << 20)


def test_a_verbs_library_that_does_not_load(bed):
    copy = shutil.copy(WEFT, bed.folder / "weft")
    (bed.folder / "libweft-verbs.so").write_text("cut short")
    check = doctor(bed, program=copy)["verbs_library"]
    assert not check["ok"] and check["found"].startswith(f"{bed.folder}/libweft-verbs.so: ")
