"""A request that takes long holds up nothing else of the switch's."""

import fcntl
import json
import time
from pathlib import Path

import pytest
from evpn_fabrics import frr_spine, peers, router, uplink, wait_for_sessions
from testbed import WEFT, wait_until

GATEWAY = "192.168.0.254"


@pytest.mark.usefixtures("ignoring_sigio")
def test_the_switch_answers_and_keeps_its_sessions_while_a_change_waits_for_the_disk(bed, workers):
    box, spine = bed.box(), router(bed)
    host = bed.host(box, "host", "192.168.0.1/24")
    uplink(bed, box, spine, 1, ["spine"])
    frr_spine(bed, spine, ["10.0.1.1"])
    switch = bed.switch(box, f"""
        loopback: 10.255.0.1
        ports: {{host: {{attach: "af_packet:host", vlan: 10}}, up0: {{attach: "af_packet:up0", address: 10.0.1.1/31}}}}
        vlans: {{10: {{vni: 100, gateway: {GATEWAY}/24}}}}
        bgp: {{asn: 65001, timers: {{hold: 3s, keepalive: 1s}}, peers: {{10.0.1.0: {{asn: external}}}}}}
        """, *workers)
    wait_for_sessions(switch)

    # Whoever opens a file waits for its lease to be given up.
    lock = Path(json.loads(switch.command("config", "history", "--json"))["stored_in"] + ".lock")
    lock.parent.mkdir(parents=True, exist_ok=True)
    lock.touch()
    with lock.open() as leased:
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        change = bed.start(box, WEFT, "config", "apply", "--set=ageing=1h", "--socket", switch.socket)
        wait_until(lambda: fcntl.fcntl(leased, fcntl.F_GETLEASE) == fcntl.F_UNLCK, "the change to reach the disk")
        host.wait_to_reach(GATEWAY)
        time.sleep(4)  # longer than the hold time
        assert change.running

    change.wait_for(lambda: "Version 2 is in effect" in change.stdout, "the change")
    assert (peers(switch)[0]["state"], peers(switch)[0]["drops"]) == ("established", 0)
    wait_until(lambda: "192.168.0.1" in [route.get("ip") for route in switch.show("evpn")["routes"]],
               "what the host said meanwhile to be learned")
    wait_until(switch.counters_add_up, "the counters to add up")
