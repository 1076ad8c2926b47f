"""What a program finds on a lab's host: a card, an identity of its own, and its rank."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from labs import FABRIC, IS_SANITISED, assert_perftest, living_processes, wait_for_no_process_but
from testbed import WEFT, wait_until
from testbed.process import PATIENCE

PORT = "/sys/class/infiniband/weft0/ports/1"


@pytest.fixture
def lab(up):
    return up(FABRIC)


def counter(lab, host, name):
    return int(lab.run(host, "cat", f"{PORT}/{name}"))


def test_the_card_is_in_dev_and_sys_as_the_verbs_tell_of_it(lab):
    lab.run("h0", "sh", "-c", "test -c /dev/infiniband/weft0 -a -w /dev/infiniband/uverbs0; echo >/dev/null")
    status = lab.run("h0", "ibstat")
    assert "CA 'weft0'" in status and "State: Active" in status and "Link layer: Ethernet" in status
    gid, kind, interface, speed = lab.run("h0", "cat", f"{PORT}/gids/3", f"{PORT}/gid_attrs/types/3",
                                          f"{PORT}/gid_attrs/ndevs/3", "/sys/class/net/eth0/speed").splitlines()
    address = bytes(map(int, lab.host("h0")["address"].split("."))).hex(":", 2)
    assert (gid, kind, interface, speed) == ("0000:" * 5 + f"ffff:{address}", "RoCE v2", "eth0", "1000")
    lab.fault("h0", "down")
    assert lab.run("h0", "cat", f"{PORT}/state", f"{PORT}/counters/link_downed") == "1: DOWN\n1\n"


def test_counters_agree_with_the_switch_and_move_under_a_running_program(lab):
    watcher = lab.start("h2", "sh", "-c",
                        f"echo here; until [ $(cat {PORT}/hw_counters/rx_write_requests) = 20 ]; do sleep 0.02; done")
    watcher.wait_for(lambda: watcher.stdout, "the watcher")
    assert_perftest(lab, "ib_write_bw", "-x", 3, "-u", 20)
    watcher.output()
    sent = lab.show("counters", "--switch", "leaf1")["ports"]["h2"]["priorities"]["3"]
    assert counter(lab, "h2", "counters/port_rcv_packets") == sent["tx_frames"] == 20 * 16
    assert counter(lab, "h0", "counters/port_xmit_data") == sent["tx_bytes"] // 4
    assert counter(lab, "h1", "counters/port_rcv_data") == counter(lab, "h0", "hw_counters/packet_seq_err") == 0

    lab.fault("leaf0-spine0", "drop={match: data, nth: [3]}")
    assert_perftest(lab, "ib_write_bw", "-u", 20)
    assert counter(lab, "h2", "hw_counters/out_of_sequence") == counter(lab, "h0", "hw_counters/packet_seq_err") == 1


def test_each_host_has_its_own_identity_ipc_and_shared_memory(lab):
    boot_id = "/proc/sys/kernel/random/boot_id"
    first, again, other = (lab.run(host, "cat", boot_id) for host in ("h0", "h0", "h1"))
    assert first == again and len({first, other, Path(boot_id).read_text()}) == 3
    lab.run("h0", "sh", "-c", "echo mine >/dev/shm/note; ipcmk --shmem 12345")
    look = "sh", "-c", "ls /dev/shm; ipcs -m"
    assert "note" in lab.run("h0", *look) and "12345" in lab.run("h0", *look)
    assert "note" not in lab.run("h1", *look) and "12345" not in lab.run("h1", *look)
    assert not Path("/dev/shm/note").exists()


@pytest.mark.skipif(IS_SANITISED, reason="a sanitiser's leak check needs its variable")
def test_the_device_survives_a_cleared_environment_and_a_login(lab):
    assert "weft0" in lab.run("h0", "env", "-i", "/usr/bin/ibv_devices")
    if Path("/proc/self/uid_map").read_text().split()[2] == "1":
        pytest.skip("su needs more than one user")
    printed = lab.run("h0", "su", "-", "root", "-c", "ibv_devices; echo $OMPI_MCA_plm_rsh_agent $NCCL_GIN_TYPE")
    assert "weft0" in printed and "/etc/weft-host/rsh 2\n" in printed


def test_a_preset_gives_way_to_the_user_and_the_manual_lists_each(lab):
    def variables(given):
        printed = subprocess.run([WEFT, "exec", "h0-h0", "--", "env"], env=given, check=True, capture_output=True,
                                 text=True, timeout=PATIENCE).stdout
        return dict(line.split("=", 1) for line in printed.splitlines())

    own = {name: lab.environment[name] for name in ("PATH", "WEFT_SOCKET", "ASAN_OPTIONS")}
    presets = variables(own).keys() - own.keys() - {"LD_PRELOAD", "WEFT_HUB"}
    manual = (Path(__file__).parents[2] / "docs" / "verbs.md").read_text()
    assert len(presets) > 10 and [name for name in presets if f"`{name}`" not in manual] == []
    chosen = variables({**own, **dict.fromkeys(presets, "mine")})
    assert {chosen[name] for name in presets} == {"mine"}


@pytest.mark.parametrize("hosts, names", [("all", ["h0", "h1", "h2", "h3"]), ("h1-h2", ["h1", "h2"]),
                                          ("leaf1", ["h2", "h3"])])
def test_exec_numbers_the_ranks_of_a_set(lab, hosts, names):
    printed = lab.run(hosts, "sh", "-c", "echo $(hostname) $RANK $WORLD_SIZE $MASTER_ADDR $MASTER_PORT $LOCAL_RANK")
    assert sorted(printed.splitlines()) == [f"{name} {rank} {len(names)} {names[0]} 29500 0"
                                            for rank, name in enumerate(names)]


def test_the_launchers_shell_takes_sshs_options_and_an_address(lab):
    address = lab.host("h2")["address"]
    assert lab.run("h0", "/etc/weft-host/rsh", "-x", "-o", "BatchMode=yes", address, "hostname") == "h2\n"


def test_a_set_fails_with_its_first_failure_and_ends_the_ranks_that_wait(lab):
    before = living_processes()
    ranks = lab.start("all", "sh", "-c", "[ $RANK = 2 ] && exit 9; exec sleep 1000")
    assert ranks.wait() == 9
    assert "rank 2 on h2 ended with status 9" in ranks.stderr and "ending 3 other ranks" in ranks.stderr
    wait_for_no_process_but(before)


@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 128 + signal.SIGTERM), (signal.SIGKILL, -signal.SIGKILL)],
                         ids=["term", "kill"])
def test_no_rank_outlives_its_exec(lab, number, status):
    before = living_processes()
    ranks = lab.start("h0-h1", "sh", "-c", "echo here; exec sleep 1000")
    wait_until(lambda: ranks.stdout.count("here") == 2, "both ranks")
    assert ranks.stop(number) == status
    wait_for_no_process_but(before)


def test_only_the_first_rank_reads_standard_input(lab):
    done = subprocess.run([WEFT, "exec", "h0-h1", "--", "sh", "-c", 'echo "$RANK:$(cat)"'], input="typed", text=True,
                          env={**os.environ, **lab.environment}, capture_output=True, timeout=PATIENCE)
    assert sorted(done.stdout.splitlines()) == ["0:typed", "1:"]
