"""What a switch with many ports, or with ports that come and go, holds and leaves."""

import json
import signal

import pytest
from testbed import WEFT
from topologies import bridged


def test_more_ports_than_the_limit_on_descriptors_open_and_all_go_again(bed):
    box = bed.box()
    ports = {f"t{n}": {"attach": f"tap:t{n}", "vlan": 10, "mtu": 1500} for n in range(40)}
    config = json.dumps({"qos": {"preset": "lossy", "buffer": "2MB"}, "ports": ports})
    switch = bed.switch(box, config, program=("prlimit", "--nofile=32:", WEFT))
    assert "no 't0' to remove" in switch.command("config", "apply", *["--unset=ports.t0"] * 2, status=2)
    switch.command("config", "apply", *(f"--unset=ports.t{n}" for n in range(20)))
    assert [link["ifname"] for link in json.loads(box.run("ip -json link"))] == ["lo", *list(ports)[20:]]
    assert bed.stop(switch) == 0
    assert len(json.loads(box.run("ip -json link"))) == 1


@pytest.mark.parametrize("attach, rounds", [
    ("memif:{}/m.sock", 3), ("memif:{}/m.sock,socket-abstract=yes", 3), ("vhost:{}/v.sock", 3),
    ("tap:t0", 3), ("af_packet:spare", 3),
    # A handle that is not freed uses up DPDK's own memory only after hundreds.
    pytest.param("memif:{}/m.sock", 1000, marks=pytest.mark.large),
])
def test_a_port_that_comes_and_goes_leaves_no_descriptor(bed, attach, rounds):
    net = bridged(bed)
    bed.host(net.box, "spare")

    def come_and_go():
        net.switch.command("config", "apply", f"--set=ports.vm={{attach: '{attach.format(bed.folder)}', vlan: 10}}")
        net.switch.command("config", "apply", "--unset", "ports.vm")

    come_and_go()
    held = net.switch.process.descriptors
    for _ in range(rounds):
        come_and_go()
    net.switch.process.wait_for(lambda: net.switch.process.descriptors <= held, "the descriptors to be closed")


def test_a_memif_socket_stays_while_another_port_has_it(bed):
    def port(role, number):
        return {"attach": f"memif:{bed.folder}/m.sock,role={role},id={number}", "vlan": 10}

    server = bed.switch(bed.box(), json.dumps({"ports": {"a": port("server", 0), "b": port("server", 1)}}))
    server.command("config", "apply", "--unset", "ports.a")
    bed.switch(bed.box(), json.dumps({"ports": {"b": port("client", 1)}}))
    server.process.wait_for(lambda: server.port("b")["link"] == "up", "the client to connect")


def test_a_second_capture_is_kept_out_of_the_first_ones_file(bed):
    net = bridged(bed)
    file = bed.folder / "frames.pcapng"
    first = bed.start(net.box, WEFT, "capture", "alice", "-w", file, "--socket", net.switch.socket)
    first.wait_for(lambda: file.exists() and file.stat().st_size, "the capture to start")
    assert "another capture is writing" in net.switch.command("capture", "bob", "-w", file, status=2)
    assert first.stop(signal.SIGINT) == 0
    assert b"alice" in file.read_bytes()
    net.switch.command("capture", "bob", "-w", file, "--duration", "1ms")
    assert b"alice" not in file.read_bytes()
