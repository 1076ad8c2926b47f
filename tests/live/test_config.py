"""weft config, on a switch and on a lab."""

import itertools
import json
import random
import signal
import socket
import threading
from pathlib import Path

import pytest
from api import ask, assert_as_specified
from evpn_fabrics import SPINE_AS, frr_spine, peers, router, uplink, wait_for_sessions, weft_and_frr_under_frr
from labs import FABRIC, IS_SANITISED, start_endless_writes, wait_for_frames
from testbed import WEFT, wait_until
from topologies import ALICE, BOB, BRIDGE, CAROL, bridged, two_hosts
from traffic import PORT, assert_ping, udp_receiver, udp_sender

ADD_CAROL = 'ports.carol={attach: "af_packet:carol", vlan: 10}'
HISTORY_FORMAT_1 = Path(__file__).parents[1] / "fixtures/history/format-1.json"


def apply(switch, *settings, options=(), status=0):
    return switch.command("config", "apply", *(f"--set={setting}" for setting in settings), *options, status=status)


def history(switch):
    return json.loads(switch.command("config", "history", "--json"))


def ageing(switch):
    return switch.show("config")["ageing"]


class Restartable:
    def __init__(self, bed, *options):
        self.bed, self.box, self.options = bed, bed.box(), options
        two_hosts(bed, self.box)
        self.file = bed.write_config(BRIDGE)
        self.switch = bed.switch(self.box, self.file, *options)

    def restart(self, *options):
        self.bed.stop(self.switch, signal.SIGKILL)
        self.switch = self.bed.switch(self.box, self.file, *self.options, *options)
        return self.switch

    def edit(self, line):
        self.file.write_text(self.file.read_text() + line + "\n")


def test_a_port_is_added_moved_and_removed(bed, workers):
    net = bridged(bed, *workers)
    carol = bed.host(net.box, "carol", f"{CAROL}/24")
    assert net.switch.command("config", "diff", "--set", ADD_CAROL) == (
        "+ ports.carol: {attach: af_packet:carol, vlan: 10}\n")
    assert len(net.switch.show("ports")) == 2
    assert apply(net.switch, ADD_CAROL).endswith("Version 2 is in effect.\n")
    carol.wait_to_reach(ALICE)
    apply(net.switch, "ports.carol.vlan=20", "ports.bob.vlan=20")
    carol.wait_to_reach(BOB)
    assert not carol.round_trips(ALICE, wait=0.3)
    net.switch.command("config", "rollback")
    carol.wait_to_reach(ALICE)
    net.switch.command("config", "apply", "--unset", "ports.alice")
    assert [port["name"] for port in net.switch.show("ports")] == ["bob", "carol"]
    net.switch.command("config", "rollback", 1)
    net.alice.wait_to_reach(BOB)
    assert [version["how"] for version in history(net.switch)["versions"]] == [
        "the file", "apply", "apply", "back to 2", "apply", "back to 1"]
    assert "Nothing differs" in net.switch.command("config", "apply")


def test_the_routes_answer_as_specified_and_hide_passwords(bed):
    switch = bridged(bed).switch
    bgp = {"set": ["bgp={asn: 1, router_id: 1.1.1.1, peers: {127.0.0.2: {asn: 2, password: hush}}}"]}
    assert "hush" not in json.dumps(assert_as_specified(switch.socket, "/v1/config/diff", bgp))
    assert_as_specified(switch.socket, "/v1/config/apply", {"text": BRIDGE + "ageing: 9s", "confirm": "60s"})
    assert assert_as_specified(switch.socket, "/v1/config/confirm", {})["confirm_within_s"] is None
    assert assert_as_specified(switch.socket, "/v1/config/rollback", {})["changes"] == [
        {"key": "ageing", "from": "9s", "to": None}]


def test_a_thousand_changes_under_load_lose_and_leak_nothing(bed, workers):
    net = bridged(bed, *workers)
    bed.host(net.box, "carol", f"{CAROL}/24")
    net.alice.wait_to_reach(BOB)
    changes = itertools.cycle([
        [ADD_CAROL], ["vlans.10.gateway=192.168.0.254/24", "routes[10.9.0.0/16]=192.168.0.9"],
        ["loopback=10.255.0.1", "vlans.20={vni: 20, flood: [10.255.0.2]}", "ports.bob.trunk=[20]"],
        ["qos.priorities.3.ecn.min=100KB", "qos.buffer=20MB"], ['ports.t={attach: "tap:t0", address: 10.0.0.1/31}'],
        ["bgp={asn: 1, router_id: 1.1.1.1, peers: {127.0.0.2: {asn: 2}}}"], ["ports.alice.dcqcn=true"],
        [f'ports.v={{attach: "vhost:{bed.folder}/v.sock", vlan: 30}}']])
    done = threading.Event()
    lost = []

    def load():
        """In windows that no socket's buffer could overflow with."""
        with udp_sender(net.alice, BOB, tos=0x6a) as sender, udp_receiver(net.bob, BOB) as receiver:
            receiver.settimeout(10)
            for first in itertools.takewhile(lambda _: not done.is_set(), itertools.count(0, 32)):
                window = [b"%1000d" % number for number in range(first, first + 32)]
                for datagram in window:
                    sender.sendto(datagram, (BOB, PORT))
                try:
                    lost.extend(datagram for datagram in window if receiver.recv(2000) != datagram)
                except socket.timeout:
                    return lost.append(first)

    def change(times):
        for settings in itertools.islice(changes, times):
            for route, body in (("apply", {"set": settings}), ("rollback", {})):
                status, answer = ask(net.switch.socket, f"/v1/config/{route}", body)
                assert status == 200 and answer["changes"], answer

    loader = threading.Thread(target=load)
    loader.start()
    bed.callback(loader.join)
    bed.callback(done.set)
    change(96)
    memory, open_files = net.switch.process.resident_kilobytes, net.switch.process.descriptors
    change(408)
    done.set()
    loader.join()
    assert lost == [] and net.switch.priority("bob")["tx_frames"] > 1000
    wait_until(lambda: net.switch.process.descriptors <= open_files, "its descriptors to be closed")
    if not IS_SANITISED:  # these hold on to what is freed, and report leaks themselves
        assert net.switch.process.resident_kilobytes - memory < 4000
    assert [version["version"] for version in history(net.switch)["versions"]] == list(range(960, 1010))


@pytest.mark.parametrize("setting, cause", [
    ('ports.z={attach: "af_packet:nowhere", vlan: 10}', "there is no interface 'nowhere'"),
    ("ports.bob.vlan=5000", "not a whole number"), ("qos.buffer=1KB", "too small"), ("name=other", "keeps its name"),
    ("ports.z.vlan=10", "needs a device"), ('ports.z={attach: "pci:99:00.0", vlan: 10}', "no PCI device"),
])
def test_a_change_that_fails_halfway_leaves_nothing(bed, setting, cause):
    rig = Restartable(bed)
    apply(rig.switch, "ageing=9s")
    before = rig.switch.show("config")
    assert cause in apply(rig.switch, 'ports.t={attach: "tap:t0", vlan: 10}', "ageing=8s", setting, status=2)
    assert rig.switch.show("config") == before and "t0" not in rig.box.run("ip link")
    assert rig.restart().show("config") == before


def test_a_full_disk_leaves_the_old_configuration_running_and_stored(bed):
    disk = bed.new_folder()
    bed.box().run(f"mount -t tmpfs -o size=64k none {disk}")
    bed.callback(bed.box().run, f"umount --lazy {disk}")
    rig = Restartable(bed, "--state", disk)
    apply(rig.switch, "ageing=9s")
    with pytest.raises(OSError):
        (disk / "filler").write_bytes(bytes(100_000))
    assert "No space left" in apply(rig.switch, "ageing=8s", 'ports.t={attach: "tap:t0", vlan: 10}', status=1)
    assert ageing(rig.switch) == "9s" and "t0" not in rig.box.run("ip link")
    assert ageing(rig.restart()) == "9s"
    (disk / "filler").unlink()
    assert "Version 3" in apply(rig.switch, "ageing=8s")


def test_a_change_is_taken_back_unless_confirmed(bed):
    rig = Restartable(bed)
    apply(rig.switch, "ageing=9s", options=["--confirm", "1s"])
    wait_until(lambda: ageing(rig.switch) == "300s", "the change to be taken back")
    rig.switch.command("config", "rollback", status=2)
    assert "for want of a confirmation" in rig.switch.command("config", "confirm", status=2)
    apply(rig.switch, "ageing=8s", options=["--confirm", "1h"])
    assert "not confirmed yet" in apply(rig.switch, "ageing=7s", status=2)
    rig.switch.command("config", "confirm")
    rig.edit("ageing: 6s")
    rig.switch.command("config", "apply", rig.file, "--confirm", "1h")
    assert ageing(rig.switch) == "6s"
    assert ageing(rig.restart()) == "8s" and "version 5 was never confirmed" in rig.switch.process.stderr
    rig.switch.command("config", "rollback")
    assert ageing(rig.switch) == "300s"


def test_an_edit_that_was_not_applied_is_never_lost_in_silence(bed):
    rig = Restartable(bed)
    apply(rig.switch, "ageing=9s", options=["--confirm", "1h"])
    rig.edit("ageing: 8s")
    rig.switch.command("config", "rollback")
    assert ageing(rig.restart()) == "8s"
    rig.edit("burst_threshold: 4KB")
    assert "has an edit that is not in effect" in apply(rig.switch, "ageing=7s", options=["--json"])


def test_a_copy_of_the_file_in_another_folder_moves_no_socket(bed):
    config = 'ports: {vm: {attach: "vhost:vm.sock", vlan: 10}}\n'
    switch = bed.switch(bed.box(), config)
    before = switch.port("vm")["attach"]
    copy = bed.new_folder() / "copy.yaml"
    copy.write_text(config + "ageing: 9s")
    switch.command("config", "apply", copy)
    assert (switch.port("vm")["attach"], ageing(switch)) == (before, "9s")


def test_an_unnumbered_port_is_removed_with_its_session_up(bed):
    net = weft_and_frr_under_frr(bed, numbered=False)
    net.start_spine()
    for _ in range(2):
        wait_for_sessions(net.switch)
        apply(net.switch, "bgp.peers={127.0.0.2: {asn: 2}}", options=["--unset=ports.up0", "--unset=bgp.peers.up0"])
        assert [port["name"] for port in net.switch.show("ports")] == ["host"]
        net.switch.command("config", "rollback")


def test_a_restart_keeps_the_last_change_until_the_file_is_edited(bed):
    rig = Restartable(bed)
    assert not (bed.folder / "state").exists()
    apply(rig.switch, "ageing=9s")
    assert ageing(rig.restart()) == "9s" and "version 2 is in effect, and not" in rig.switch.process.stderr
    rig.edit("ageing: 8s")
    assert ageing(rig.restart()) == "8s" and "was edited after version 2" in rig.switch.process.stderr
    rig.switch.command("config", "rollback")
    assert ageing(rig.restart()) == "9s"
    assert ageing(rig.restart("--fresh")) == "8s" and ageing(rig.restart()) == "8s"


def test_a_stored_history_opens_and_a_damaged_one_is_refused(bed):
    rig = Restartable(bed)
    stored = Path(history(rig.switch)["stored_in"])
    stored.parent.mkdir()
    stored.write_text("\ufeff" + HISTORY_FORMAT_1.read_text().replace("\n", "\r\n"))
    assert ageing(rig.restart()) == "9s" and len(history(rig.switch)["versions"]) == 2
    bed.stop(rig.switch)
    for text, cause in ((HISTORY_FORMAT_1.read_text()[:-9], "damaged"), ('{"format": 2}', "of format 2"),
                        ('{"format": 2, "versions": [' + "[]," * 1_000_000 + "[]]}", "damaged")):
        stored.write_text(text)
        refused = bed.start(rig.box, WEFT, "run", rig.file)
        assert refused.wait() == 2 and cause in refused.stderr and stored.read_text() == text


def test_sigkill_at_any_point_leaves_a_whole_history(bed):
    rig = Restartable(bed)
    chance = random.Random(1)
    answered = 1000
    apply(rig.switch, f"ageing={answered}ms")
    for _ in range(8):
        killer = threading.Timer(chance.uniform(0.01, 0.1), rig.switch.process.send, [signal.SIGKILL])
        killer.start()
        with pytest.raises(OSError):
            while True:
                ask(rig.switch.socket, "/v1/config/apply", {"set": [f"ageing={answered + 1}ms"]})
                answered += 1
        killer.join()
        kept = int(history(rig.restart())["versions"][-1]["changes"][0]["to"].removesuffix("ms"))
        assert kept in (answered, answered + 1)
        answered = kept


def test_sighup_reloads_the_file_with_its_arguments(bed):
    rig = Restartable(bed, "--set", "ports.bob.speed=1G")
    rig.edit("ageing: 9s")
    rig.switch.process.send(signal.SIGHUP)
    wait_until(lambda: ageing(rig.switch) == "9s", "the reload")
    rig.edit("nonsense: 1")
    rig.switch.process.send(signal.SIGHUP)
    wait_until(lambda: "the reload changed nothing" in rig.switch.process.stderr, "the refusal")
    assert rig.switch.port("bob")["speed"] == "1G" and "nonsense" in rig.switch.events("config")[-1]["text"]


def test_peers_and_vnis_come_and_go_beside_a_session_that_stays(bed):
    box, spine, other = bed.box(), router(bed), router(bed)
    bed.host(box, "host", f"{ALICE}/24")
    uplink(bed, box, spine, 1, ["spine"])
    frr_spine(bed, spine, ["10.0.1.1"])
    bed.cable(box, "late", other, "leaf")
    other.add_addresses("10.0.2.0/31", device="leaf")
    frr_spine(bed, other, ["10.0.2.1"])
    switch = bed.switch(box, """
        loopback: 10.255.0.1
        ports:
          host: {attach: "af_packet:host", vlan: 10}
          up0: {attach: "af_packet:up0", address: 10.0.1.1/31}
        """)
    apply(switch, f"bgp={{asn: 65001, peers: {{10.0.1.0: {{asn: {SPINE_AS}}}}}}}")
    wait_for_sessions(switch)
    sent = peers(switch)[0]["routes_sent"]
    for _ in range(2):
        apply(switch, 'ports.late={attach: "af_packet:late", address: 10.0.2.1/31}', "vlans.10.vni=100",
              f"bgp.peers[10.0.2.0]={{asn: {SPINE_AS}}}")
        wait_until(lambda: [peer["state"] for peer in peers(switch)] == ["established"] * 2, "the second session")
        assert peers(switch)[0]["routes_sent"] > sent
        switch.command("config", "rollback")
    assert [(peer["state"], peer["drops"], peer["routes_sent"]) for peer in peers(switch)] == [("established", 0, sent)]
    assert "10.0.2.0 is down" in switch.events("session")[-1]["text"]
    switch.command("config", "rollback", 1)
    assert peers(switch) == []
    assert_ping(spine, "10.0.1.1")


@pytest.mark.parametrize("more", ["", "routing: bgp\ntenants: {red: {hosts: all}}\n", "transport: uet\n"],
                         ids=["static", "evpn", "uet"])
def test_a_lab_changes_under_rdma_without_a_loss(up, more):
    lab = up(FABRIC + more)
    run = start_endless_writes(lab)
    for setting in ("switches.qos.priorities.3.ecn={min: 50KB, max: 500KB}", "switches.balance=flowlet",
                    "nodes.leaf1.ports.h3.qos.preset=lossy", "switches.ageing=90s"):
        apply(lab.server, setting)
        wait_for_frames(lab, run.client, "h2", lab.host("h2")["rx_frames"] + 200)
    assert lab.show("config", "--switch", "spine0")["ageing"] == "90s"
    lab.server.command("config", "rollback", 1)
    assert lab.show("config", "--switch", "spine0")["ageing"] == "300s"
    assert lab.show("counters")["drops"] == {} and lab.host("h0")["retransmits"] == 0
    assert "'topology.spines' cannot change" in apply(lab.server, "topology.spines=2", status=2)


def test_a_lab_takes_back_and_keeps_changes_too(up, tmp_path):
    (tmp_path / "lab.yaml").write_text(FABRIC)
    lab = up(tmp_path / "lab.yaml", "--state", tmp_path)
    apply(lab.server, "switches.ageing=90s")
    apply(lab.server, "switches.ageing=80s", options=["--confirm", "1s"])
    wait_until(lambda: lab.show("config", "--switch", "leaf0")["ageing"] == "90s", "the change to be taken back")
    lab.down()
    assert up(tmp_path / "lab.yaml", "--state", tmp_path).show("config", "--switch", "leaf1")["ageing"] == "90s"
