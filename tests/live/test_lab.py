"""`weft up`, `down`, `exec` and `show`, as a user types them."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from labs import FABRIC, decode, living_processes, start_resident, wait_for_no_process_but
from testbed import WEFT, TestbedError, wait_until
from testbed.lab import as_user
from testbed.process import PATIENCE
from traffic import LOSSLESS_TOS, PORT, assert_both_ways, udp_receiver, udp_sender

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))
SWITCHES = {"leaf0", "leaf1", "spine0"}
LIBRARY = "libweft-verbs.so"
# The programs that a script runs are not ours, and leak.
EXEC = "ASAN_OPTIONS=detect_leaks=0 weft exec"


@pytest.fixture
def lab(up):
    return up(FABRIC)


@pytest.fixture
def config(bed):
    return bed.write_config(FABRIC)


@pytest.fixture
def weft(bed):
    """Starts weft with no socket named, so that it looks in the testbed's own runtime folder."""
    box = bed.box()
    return lambda *arguments: bed.start(box, WEFT, *arguments)


def sockets_of(bed):
    return list((bed.folder / "run").glob("*"))


def assert_refused(process, status, message):
    assert process.wait() == status, process.stderr
    assert message in process.stderr
    assert process.stdout == ""


@pytest.mark.parametrize("script, status", [(["true"], 0), (["sh", "-c", "exit 7"], 7), (["true; exit 3"], 3),
                                            (["kill -KILL $$"], 128 + 9), (["no-such-program"], 127)], ids=str)
def test_a_lab_ends_with_its_script_and_takes_its_status(bed, weft, config, script, status):
    assert weft("up", config, "--", *script).wait() == status
    assert sockets_of(bed) == []


def test_a_script_finds_its_own_lab_and_what_it_leaves_is_ended(bed, weft, config):
    other = weft("up", config, "--set", "topology.hosts_per_leaf=1")
    other.wait_for(lambda: other.stdout, "the other lab")
    before = living_processes()
    script = bed.folder / "script.sh"
    script.write_text(f"""
        {EXEC} h0 -- sh -c 'sleep 1000 &'
        {EXEC} "$1" -- hostname
        """)
    assert weft("up", config, "--", script, "h3").output() == "ready\nh3\n"
    assert living_processes() <= before
    assert other.stop() == 0


def test_a_detached_lab_runs_until_down(bed, weft, config):
    before, capture = living_processes(), bed.folder / "link.pcap"
    assert weft("up", config, "--detach", "--capture", f"h0-leaf0={capture}").output() == "ready\n"
    weft("exec", "h0", "--", "sh", "-c", "ASAN_OPTIONS=detect_leaks=0 exec ping -c 1 h2").output()
    assert weft("down").output() == ""
    assert sockets_of(bed) == []
    assert any(frame.get("ip", {}).get("protocol") == socket.IPPROTO_ICMP for frame in decode(capture))
    wait_for_no_process_but(before)
    assert_refused(weft("down"), 1, "no lab of yours is running")


def test_detaching_lets_go_of_a_pipe(bed, weft, config):
    """As `$(weft up --detach)` and a CI step need."""
    done = subprocess.run([WEFT, "up", config, "--detach"], env=bed.environment, capture_output=True, timeout=PATIENCE)
    weft("down").output()
    assert (done.returncode, done.stdout) == (0, b"ready\n")


def test_with_two_labs_the_user_must_choose(bed, weft, config):
    labs = [weft("up", config) for _ in range(2)]
    wait_until(lambda: all(lab.stdout for lab in labs), "both labs")
    assert_refused(weft("down"), 2, "2 labs are running")
    weft("down", "--socket", sockets_of(bed)[0]).output()
    weft("down").output()
    assert [lab.wait() for lab in labs] == [0, 0]


@pytest.mark.parametrize("options, message", [
    ("--detach -- true", "remove --detach"),
    ("--dilation 0", "--dilation"),
    ("--set topology.leafs=3", "leaves"),
    ("--capture leaf0-spine9=link.pcap", "spine9"),
    ("--detach --capture leaf0-spine0", "LINK=FILE"),
    ("--detach --socket /no/such/folder/lab.sock", "does not exist"),
])
def test_up_explains_bad_input(bed, weft, config, options, message):
    assert_refused(weft("up", config, *options.split()), 2, message)
    assert sockets_of(bed) == []


def test_a_socket_in_use_is_left_to_its_lab(lab):
    assert_refused(lab.weft("up", lab.folder / "lab.yaml", "--socket", lab.socket), 2, "another process serves")
    assert len(lab.show("hosts")) == 4


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_every_example_carries_a_ping_or_is_said_to_be_a_model(up, example):
    refusals = {"transport: infiniband": "know no credits, so this lab runs only in weft sim",
                "hosts: {congestion: hpcc}": "no telemetry probes, which hpcc needs; run this lab in weft sim"}
    for line, refusal in refusals.items():
        if re.search("^" + line, example.read_text(), re.MULTILINE):
            with pytest.raises(TestbedError, match=refusal):
                up(example)
            return
    lab = up(example)
    assert re.search("(the workload and its duration are|vary is) for weft sim", lab.process.stderr)
    lab.run("h0", "ping", "-n", "-c", 1, "-i", 0.2, "-w", 25, lab.show("hosts")[-1]["name"])


@pytest.mark.parametrize("extra", ["", "addressing: ipv6", "tenants: {red: {hosts: all}}", "transport: uet"],
                         ids=["ipv4", "ipv6", "tenant", "uet"])
def test_names_resolve_and_the_kernels_traffic_crosses(bed, up, extra):
    lab = up(FABRIC + extra)
    addresses = {host["name"]: host["address"] for host in lab.show("hosts")}
    resolved = lab.run("h1", "getent", "ahosts", *addresses, "localhost")
    assert {name: address for address, name in re.findall(r"(\S+) +STREAM (h\d)", resolved)} == addresses
    near, far = (bed.namespace(start_resident(lab, name).pid) for name in ("h0", "h2"))
    assert_both_ways(near, addresses["h0"], far, addresses["h2"], near.link()["mtu"])


@pytest.mark.parametrize("obeys", [True, False], ids=["obeys", "pfc_off"])
def test_a_hosts_kernel_traffic_obeys_pause(bed, up, obeys):
    lab = up(f"""
        topology: {{shape: star, hosts: 2, speed: 1G, links: [{{ends: [leaf0, h1], speed: 5M}}]}}
        hosts: {{pfc: {obeys}}}
        switches: {{qos: {{priorities: {{3: {{ecn: false, xoff: 10KB, xon: 5KB}}}}, watchdog: false}}}}
        """)
    near, far = (bed.namespace(start_resident(lab, name).pid) for name in ("h0", "h1"))
    address, datagrams = lab.host("h1")["address"], [bytes([number]) * 1000 for number in range(120)]
    near.wait_to_reach(address)
    with udp_receiver(far, address) as receiver, udp_sender(near, address, LOSSLESS_TOS) as sender:
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        lab.process.suspend()  # so that they leave as one burst, however slowly they are written
        for datagram in datagrams:
            sender.sendto(datagram, (address, PORT))
        lab.process.send(signal.SIGCONT)
        if obeys:
            assert [receiver.recv(2000) for _ in datagrams] == datagrams
            assert lab.host("h0")["paused_us"] > 0
        else:
            wait_until(lambda: lab.drops("headroom_overrun"), "the burst to overrun the headroom")


@pytest.mark.parametrize("options, dilation, note", [
    ("--set topology.speed=1G", 1, ""),
    ("--set topology.speed=100G", 50, "time is dilated 50 times: programs see a 100G link as 2G"),
    ("--dilation 10", 10, "time is dilated 10 times: programs see a 1G link as 100M"),
], ids=["none", "chosen", "given"])
def test_dilation_is_announced(up, options, dilation, note):
    lab = up(FABRIC, *options.split())
    assert lab.show("counters")["dilation"] == dilation
    assert note in lab.process.stderr and ("dilated" in lab.process.stderr) == bool(note)


def test_dilation_stretches_a_links_delay(up):
    lab = up(FABRIC + "faults: [{link: h0-leaf0, delay: 500us}]", "--dilation", 50)
    assert float(re.search(r"time=([\d.]+) ms", lab.run("h0", "ping", "-n", "-c", 1, "h1"))[1]) >= 50


@pytest.mark.multiworker
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_nothing_is_left_after_a_signal(up, tmp_path, number):
    before, mounts = living_processes(), Path("/proc/self/mounts").read_text()
    lab = up(FABRIC, "--capture", f"h0-leaf0={tmp_path}/link.pcap")
    server = lab.serve("h2", "ibv_rc_pingpong", "-g", 0)
    lab.run("h0", "sh", "-c", "trap '' TERM HUP; setsid sleep 1000 &")
    assert list(tmp_path.iterdir())

    lab.process.stop(number)
    wait_for_no_process_but(before)
    assert server.wait() != 0
    assert not lab.socket.exists()
    assert [path.name for path in tmp_path.iterdir()] == ([] if number == signal.SIGKILL else ["link.pcap"])
    assert Path("/proc/self/mounts").read_text() == mounts


def test_a_lab_whose_keeper_is_killed_ends_and_leaves_nothing(weft, config):
    before = living_processes()
    lab = weft("up", config, "--", f"{EXEC} h0 -- setsid -f sleep 1000; echo started; exec sleep 1000")
    lab.wait_for(lambda: "started" in lab.stdout, "the script")
    children = Path(f"/proc/{lab.pid}/task/{lab.pid}/children").read_text().split()
    [keeper] = (child for child in children if Path(f"/proc/{child}/comm").read_text() == "lab-keeper\n")
    os.kill(int(keeper), signal.SIGKILL)
    assert lab.wait() == 1
    assert "keeper was killed" in lab.stderr
    wait_for_no_process_but(before)


def test_a_capture_that_nobody_reads_cannot_keep_the_lab_from_ending(weft, config, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb"):
        lab = weft("up", config, "--capture", f"h0-leaf0={tmp_path}/pipe", "--",
                   f"{EXEC} h0 -- ping -q -c 20 -i 0.01 -W 0.1 -s 8000 h2; echo sent; exec sleep 1000")
        lab.wait_for(lambda: "sent" in lab.stdout, "the pings")
        assert lab.stop() == 1
    assert "reader of a capture" in lab.stderr


def test_a_script_does_not_outlive_a_killed_lab(weft, config):
    before = living_processes()
    lab = weft("up", config, "--", "echo started; exec sleep 1000")
    lab.wait_for(lambda: "started" in lab.stdout, "the script")
    lab.stop(signal.SIGKILL)
    wait_for_no_process_but(before)


def test_an_unprivileged_user_runs_rdma_programs(bed, ordinary_user):
    if ordinary_user is None:
        pytest.skip("every other test already runs with no privilege")
    home = bed.folder / "a home"  # LD_PRELOAD cannot hold a space
    home.mkdir()
    bed.folder.chmod(0o755)
    for file in (WEFT, WEFT.with_name(LIBRARY)):
        shutil.copy(file, home)
    (home / "lab.yaml").write_text(FABRIC)
    os.chown(home, ordinary_user, ordinary_user)
    script = f"""
        set -e
        {EXEC} h0 -- id -u
        {EXEC} h0 -- ip link set eth0 mtu 5000
        {EXEC} h2 -- rping -s -C 1 &
        until {EXEC} h0 -- rping -c -a h2 -C 1 -V -v; do kill -0 $!; done
        wait $!
        """
    printed = bed.start(bed.box(), *as_user(ordinary_user), "env", f"WEFT_RUNTIME_DIR={home}/run", home / WEFT.name,
                        "up", home / "lab.yaml", "--", script).output()
    assert printed.startswith(f"ready\n{ordinary_user}\nping data: rdma-ping-0")


def test_the_fix_is_printed_where_user_namespaces_are_denied(bed, config):
    """The limit is that of a user namespace of the test's own."""
    deny = 'echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --bounding-set -all --inh-caps -all "$@"'
    refused = bed.start(bed.box(), "unshare", "--map-root-user", "sh", "-c", deny, "sh", WEFT, "up", config)
    assert_refused(refused, 1, "sudo sysctl user.max_user_namespaces=")
    assert "kernel.apparmor_restrict_unprivileged_userns=0" in refused.stderr
    assert sockets_of(bed) == []


def test_exec_passes_on_streams_environment_directory_and_status(lab, tmp_path):
    script = 'cat; echo "$GREETING"; pwd; hostname; printf "[%s]" "$@"; echo complaint >&2; exit 42'
    done = subprocess.run([WEFT, "exec", "h1", "--", "sh", "-c", script, "sh", "--socket", "a b", "", "--", "[c,d]"],
                          input="typed\n", cwd=tmp_path, env={**lab.environment, "GREETING": "hello"},
                          capture_output=True, text=True, timeout=PATIENCE)
    assert done.stdout == f"typed\nhello\n{tmp_path}\nh1\n[--socket][a b][][--][[c,d]]"
    assert (done.stderr, done.returncode) == ("complaint\n", 42)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_to_exec_reaches_the_program(lab, number):
    assert start_resident(lab, "h0").stop(number) == -number


def test_exec_leaves_the_signal_mask_alone(lab):
    command = ["grep", "^Sig[BI]", "/proc/self/status"]
    assert lab.run("h0", *command) == subprocess.run(command, capture_output=True, text=True).stdout


def test_exec_from_one_host_reaches_another(lab):
    assert lab.host("h3")["address"] in lab.run("h0", WEFT, "exec", "h3", "--", "ibv_devinfo", "-v")


def test_execs_own_failures_have_statuses_that_programs_do_not_use(lab):
    assert_refused(lab.start("h9", "true"), 125, "there is no host 'h9'; the lab has 4")
    assert_refused(lab.start("spine0", "true"), 125, "'spine0' is a switch with no hosts")
    assert_refused(lab.weft("exec", "h0"), 125, "name a program")
    assert_refused(lab.weft("exec"), 125, "HOST")
    assert_refused(lab.start("h0", lab.folder), 126, "Permission denied")
    assert_refused(lab.start("h0", "no-such-program"), 127, "no-such-program")
    lab.down()
    assert_refused(lab.start("h0", "true"), 125, str(lab.socket))


def test_show_gives_each_topic_for_all_switches_or_for_one(up):
    lab = up(FABRIC + "routing: bgp\ntenants: {red: {hosts: all}}")
    lab.run("h0", "ping", "-c", 1, "h2")
    for topic in ("counters", "bgp", "evpn", "config"):
        whole = lab.show(topic)["switches"]
        assert set(whole) == SWITCHES
        assert lab.show(topic, "--switch", "leaf1").keys() == whole["leaf1"].keys()
        assert all(name in lab.table(topic) for name in SWITCHES)
    for topic in ("ports", "queues", "macs", "routes", "neighbors"):
        row = next(row for row in lab.show(topic) if row.pop("switch") == "leaf1")
        assert lab.show(topic, "--switch", "leaf1")[0].keys() == row.keys()
        assert "== leaf1" in lab.table(topic)
        assert "==" not in lab.table(topic, "--switch", "leaf1")
    assert [port["name"] for port in lab.show("ports", "--switch", "leaf1")] == ["h2", "h3", "spine0"]
    assert lab.host("h0")["mac"] in lab.table("macs", "--switch", "leaf1")


def test_show_flows_and_drops_name_their_place(up):
    lab = up(FABRIC + "transport: uet")
    lab.run("h0", "ping", "-c", 1, "h2")
    assert {row["switch"] for row in lab.show("flows")} == {"leaf0", "leaf1"}
    assert "== leaf0" in lab.table("flows")
    lab.fault("h1", "loss=100%")
    lab.start("h1", "ping", "-c", 1, "-W", 0.1, "h2").wait()
    wait_until(lambda: re.search(r"fault_loss +h1-leaf0", lab.table("drops")), "the loss to be shown")


def test_show_hosts_counts_the_programs_that_have_the_device_open(lab):
    server = lab.serve("h2", "ibv_rc_pingpong", "-g", 0)
    assert [(host["name"], host["leaf"], host["programs"]) for host in lab.show("hosts")] == [
        ("h0", "leaf0", 0), ("h1", "leaf0", 0), ("h2", "leaf1", 1), ("h3", "leaf1", 0)]
    [interface] = json.loads(lab.run("h2", "ip", "-json", "-4", "address", "show", "eth0"))
    assert re.search(rf"^h2 +{interface['addr_info'][0]['local']} +leaf1 ", lab.table("hosts"), re.MULTILINE)
    server.stop(signal.SIGKILL)
    wait_until(lambda: lab.host("h2")["programs"] == 0, "the program to be forgotten")


def test_show_explains_bad_input(lab):
    assert_refused(lab.weft("show", "ports", "--switch", "leaf9"), 2, "leaf9")
    assert_refused(lab.weft("show", "ports", "--switch", "h0"), 2, "weft show hosts")
    assert_refused(lab.weft("show", "hosts", "--switch", "leaf0"), 2, "remove it")
    assert_refused(lab.weft("show", "host"), 2, "hosts")
