"""weft run as systemd starts it: what it tells the manager, and the capabilities that weft.service gives it."""

import re
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest
from testbed import WEFT
from testbed.routers import Frr

PACKAGING = Path(__file__).parents[2] / "packaging"
NOBODY = 65534
SWITCH = """
    ports:
      alice: {attach: "af_packet:alice", address: 10.0.1.1/24}
      bob: {attach: "tap:bob", address: 10.0.2.1/24}
    """
WITH_BGP = SWITCH + """bgp: {asn: 65001, networks: [10.0.2.0/24], peers: {10.0.1.2: {asn: 65002, passive: true}}}
    """


@pytest.mark.parametrize("abstract", [False, True], ids=["path", "abstract"])
def test_it_tells_the_manager_of_each_stage(bed, abstract):
    box = bed.box()
    address = "@manager" if abstract else str(bed.folder / "notify")
    bed.environment["NOTIFY_SOCKET"] = address
    with box.open_socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        def notice():
            return dict(line.split("=", 1) for line in manager.recv(4096).decode().splitlines())

        manager.bind(address.replace("@", "\0"))
        config = bed.write_config(SWITCH)
        switch = bed.launch(box, config, "--wait-ports", "200s")
        assert notice() == {"STATUS": "waiting for the device of alice", "EXTEND_TIMEOUT_USEC": "230000000"}
        assert not switch.ready
        bed.host(box, "alice")
        assert notice()["READY"] == "1" and switch.ready

        for text in (config.read_text().replace("10.0.2.1/24", "10.0.3.1/24"), "ports: ["):
            config.write_text(text)
            before = time.monotonic()
            switch.process.send(signal.SIGHUP)
            reloading = notice()
            assert reloading["RELOADING"] == "1"
            assert before - 1e-6 <= int(reloading["MONOTONIC_USEC"]) / 1e6 <= time.monotonic()
            assert notice()["READY"] == "1"
            assert switch.port("bob")["addresses"] == ["10.0.3.1/24"]

        assert bed.stop(switch) == 0
        assert notice()["STOPPING"] == "1"


@pytest.mark.parametrize("address", ["/no/such/socket", "/" + "long" * 40], ids=["gone", "too_long"])
def test_it_runs_on_when_the_manager_cannot_be_reached(bed, address):
    bed.environment["NOTIFY_SOCKET"] = address
    switch = bed.switch(bed.box(), 'ports: {bob: {attach: "tap:bob", vlan: 10}}')
    assert switch.port("bob")["vlan"] == 10
    assert "cannot notify the service manager" in switch.process.stderr


def capabilities_in(*files):
    text = "".join((PACKAGING / file).read_text() for file in files)
    ambient, bounding = (" ".join(re.findall(f"^{key}=(.*)", text, re.MULTILINE)).split()
                         for key in ("AmbientCapabilities", "CapabilityBoundingSet"))
    assert ambient == bounding
    return ambient


PLAIN = capabilities_in("weft.service.in")
FOR_BGP = capabilities_in("weft.service.in", "bgp.conf")


def launch_as_nobody(bed, box, config, capabilities):
    if int(Path("/proc/self/uid_map").read_text().split()[2]) <= NOBODY:
        pytest.skip("only root can be another user")
    granted = ",".join(["-all", *("+" + name.removeprefix("CAP_").lower() for name in capabilities)])
    # The checkout may lie where that user cannot read.
    program = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--no-new-privs",
               *(f"--{kind}={granted}" for kind in ("bounding-set", "inh-caps", "ambient-caps")),
               shutil.copy(WEFT, bed.folder / "weft")]
    file, home = bed.write_config(config), bed.new_folder()
    for folder in (bed.folder, file.parent, home):
        folder.chmod(0o777)
    return bed.start(box, *program, "run", file, "--socket", home / "weft.sock")


def start_and_route(bed, config, capabilities):
    box = bed.box()
    alice, bob = bed.host(box, "alice", "10.0.1.2/24"), bed.bare_host()
    weft = launch_as_nobody(bed, box, config, capabilities)
    weft.wait_for(lambda: "ready" in weft.stdout, "weft to be ready")
    box.ip(f"link set dev bob netns {bob.path}")
    bob.ip("link set dev bob up", "address add 10.0.2.2/24 dev bob", "route add default via 10.0.2.1")
    return weft, alice


def test_the_units_capabilities_are_enough(bed):
    weft, alice = start_and_route(bed, SWITCH, PLAIN)
    alice.ip("route add default via 10.0.1.1")
    alice.wait_to_reach("10.0.2.2")
    assert weft.stop() == 0


def test_those_of_the_drop_in_are_enough_for_bgp(bed):
    weft, alice = start_and_route(bed, WITH_BGP, FOR_BGP)
    Frr(bed, alice, "router bgp 65002\n neighbor 10.0.1.1 remote-as 65001\n")
    alice.wait_to_reach("10.0.2.2")
    assert weft.stop() == 0


@pytest.mark.parametrize("missing", FOR_BGP)
def test_none_can_be_spared(bed, missing):
    config, needed = (SWITCH, PLAIN) if missing in PLAIN else (WITH_BGP, FOR_BGP)
    box = bed.box()
    bed.host(box, "alice")
    weft = launch_as_nobody(bed, box, config, [name for name in needed if name != missing])
    assert weft.wait() != 0 and {"CAP_NET_BIND_SERVICE": "port 179"}.get(missing, missing) in weft.stderr
