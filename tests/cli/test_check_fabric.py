"""weft check across switches. Each fault is named, really does harm, and is not named once it is mended."""

import copy
import json
from pathlib import Path

import pytest
from captures import START, read_pcap, write_pcap
from labs import EXAMPLES, flow, incast, leaf_spine, simulate, write_lab
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Dot1Q, Ether


def vtep(own, other):
    return {"name": f"leaf{own}", "loopback": f"10.255.0.{own}",
            "ports": {"host": {"vlan": 10}, "up": {"address": f"10.0.0.{own - 1}/31", "mac": f"02:00:00:00:00:0{own}"}},
            "vlans": {"10": {"vni": 100, "flood": [f"10.255.0.{other}"]}},
            "routes": {"10.255.0.0/24": [f"10.0.0.{other - 1}"]},
            "neighbors": {f"10.0.0.{other - 1}": f"02:00:00:00:00:0{other}"}}


TUNNEL = {"leaf1": vtep(1, 2), "leaf2": vtep(2, 1)}
TRUNK = {name: {"name": name, "ports": {"host": {"vlan": 10}, "up": {"trunk": [10, 20]}}} for name in TUNNEL}
LINK = ["--link", "leaf1:up=leaf2:up"]


def write(fabric, changes=()):
    fabric = copy.deepcopy(fabric)
    for path, value in dict(changes).items():
        *parents, last = path.split(".")
        place = fabric
        for key in parents:
            place = place[key]
        place[last] = value
    for name, switch in fabric.items():
        Path(f"{name}.yaml").write_text(json.dumps(switch))
    return [f"{name}.yaml" for name in fabric]


def kinds(weft, *arguments, status=0):
    result = json.loads(weft("check", "--json", *arguments, status=status).stdout)
    assert result["ok"] == (status == 0) and all(each["text"] and each["fix"] for each in result["findings"])
    return {each["kind"] for each in result["findings"]}


def carries_both_ways(weft):
    """Whether a full broadcast from each leaf's host reaches the other's as it was sent."""
    frame = bytes(Ether(src="02:00:00:00:0a:01", dst="ff:ff:ff:ff:ff:ff") / IP(src="192.168.0.1", dst="192.168.0.255")
                  / UDP() / bytes(1472))
    write_pcap("in.pcap", [(START, frame)])
    arrived = []
    for first, second in (("leaf1", "leaf2"), ("leaf2", "leaf1")):
        weft("replay", f"{first}.yaml", "--in", "host=in.pcap", "--out", "near")
        weft("replay", f"{second}.yaml", "--in", "up=near/up.pcap", "--out", "far")
        arrived += [data for _, data in read_pcap("far/host.pcap")]
    return arrived == [frame, frame]


@pytest.mark.parametrize("fabric, changes", [
    (TUNNEL, {}), (TRUNK, {}),
    (TUNNEL, {"leaf2.ports.host.vlan": 30, "leaf2.vlans": {"30": TUNNEL["leaf2"]["vlans"]["10"]}}),
    (TUNNEL, {"leaf1.ports.up.mtu": 1550, "leaf2.ports.up.mtu": 1550}),
    (TRUNK, {"leaf1.ports.up.trunk": [10]}),
    (TUNNEL, {"leaf1.ports.server": {"address": "10.9.0.1/24", "mtu": 1500}}),
    (TRUNK, {"leaf1.ports.up": {"vlan": 10}, "leaf2.ports": {"up": {"vlan": 20}, "host": {"vlan": 20}}}),
], ids=["tunnel", "trunk", "other VLAN numbers", "just enough MTU", "a VLAN that one switch lacks",
        "a narrow port that no tunnel takes", "access ports with other numbers"])
def test_a_sound_fabric_works_and_has_no_findings(weft, fabric, changes):
    assert kinds(weft, *write(fabric, changes), *LINK) == set() and carries_both_ways(weft)


@pytest.mark.parametrize("kind, fabric, changes", [
    ("vni_mismatch", TUNNEL, {"leaf2.vlans.10.vni": 200}),
    ("flood_one_way", TUNNEL, {"leaf2.vlans.10.flood": []}),
    ("vtep_unreachable", TUNNEL, {"leaf2.routes": {}}),
    ("duplicate_address", TUNNEL, {"leaf2.ports.spare": {"address": "10.255.0.1/31"}}),
    ("tunnel_mtu", TUNNEL, {"leaf1.ports.up.mtu": 1549, "leaf2.ports.up.mtu": 1549}),
    ("mtu_mismatch", TRUNK, {"leaf2.ports.up.mtu": 1400}),
    ("vlan_mismatch", TRUNK, {"leaf2.ports.up": {"vlan": 10}}),
    ("vlan_mismatch", TRUNK, {"leaf2.ports.up.trunk": [20]}),
    ("vlan_mismatch", TRUNK, {"leaf2.ports": {"up": {"vlan": 30}, "host": {"vlan": 30}}}),
    ("vlan_mismatch", TRUNK, {"leaf1.ports.up": {"vlan": 10}, "leaf2.ports.up": {"vlan": 20}}),
])
def test_a_fault_that_loses_frames_is_named(weft, kind, fabric, changes):
    assert kinds(weft, *write(fabric, changes), *LINK, status=1) == {kind}
    assert not carries_both_ways(weft)


def priority_3(**settings):
    return {"qos": {"priorities": {"3": settings}}}


@pytest.mark.parametrize("kind, settings, harm", [
    ("pfc_mismatch", priority_3(pfc=False), "drops"),
    ("dscp_mismatch", {"qos": {"priorities": {"3": {"dscp": []}, "4": {"dscp": "24-31", "pfc": True}}}}, "drops"),
    ("dscp_mismatch", {"qos": {"trust": "pcp"}}, "drops"),
    ("headroom", priority_3(headroom="10KB"), "drops"),
    ("ecn_after_pfc", priority_3(xoff="100KB", xon="50KB"), "pauses"),
])
def test_a_fault_that_shows_under_congestion_is_named(weft, kind, settings, harm):
    topology = leaf_spine(2, 1, 2, links=[{"ends": ["leaf1", "h2"], "speed": "50G"}])
    load = incast("h0-h1", "h2", "8MB") if harm == "drops" else flow("h0", "h2", "4MB")
    hosts = {"congestion": "none" if harm == "drops" else "dcqcn", "timeout": "1ms"}
    for nodes, expected in [({}, set()), ({"leaf1": settings}, {kind})]:
        result = simulate(weft, topology, load, hosts=hosts, nodes=nodes, duration="2ms", verify=False)
        assert kinds(weft, "lab.yaml") == expected and bool(result[harm]) == bool(expected)
    assert harm == "drops" or result["switches"]["leaf1"]["ports"]["h2"]["priorities"]["3"]["ecn_marked"] == 0


@pytest.mark.parametrize("changes", [
    {"leaf1.ports.up.attach": "vhost:wire.sock", "leaf2.ports.up.attach": "virtio:wire.sock"},
    {"leaf1.ports": {"leaf2": {"trunk": [10]}}, "leaf2.ports": {"leaf1": {"trunk": [10]}}},
    {"leaf1.ports.up": {"address": "10.0.0.1/30"}, "leaf2.ports.up": {"address": "10.0.0.2/30"}},
], ids=["socket", "names", "subnet"])
def test_a_link_is_found_from_the_files(weft, changes):
    lossy = {"leaf2.qos": {"preset": "lossy"}}
    assert kinds(weft, *write(TRUNK, lossy)) == set()
    assert kinds(weft, *write(TRUNK, {**lossy, **changes}), status=1) == {"pfc_mismatch"}


def test_pfc_must_agree_between_trunks_that_trust_pcp(weft):
    by_pcp = {f"{name}.qos": {"trust": "pcp"} for name in TRUNK}
    assert kinds(weft, *write(TRUNK, by_pcp), *LINK) == set()
    assert kinds(weft, *write(TRUNK, {**by_pcp, "leaf2.qos.preset": "lossy"}), *LINK, status=1) == {"pfc_mismatch"}


def routed_leaf(number):
    return {"loopback": f"10.255.0.{number}", "vrfs": {"red": {"vni": 5000}},
            "ports": {"host": {"vlan": 10, "mtu": 9000}, "up": {"mtu": 9050}},
            "vlans": {"10": {"vrf": "red", "gateway": f"192.168.{number}.1/24"}},
            "bgp": {"asn": 65000 + number, "peers": {"up": {"asn": "external"}}}}


@pytest.mark.parametrize("changes, found", [
    ({}, set()), ({"leaf3.ports.up.mtu": 9049}, {"tunnel_mtu"}),
    ({"leaf3.vrfs.red.route_targets": {"export": ["1:11"]}}, {"route_target_mismatch"}),
], ids=["sound", "narrow", "exports what nobody imports"])
def test_a_vrfs_vni_is_checked_too(weft, changes, found):
    files = write({f"leaf{number}": routed_leaf(number) for number in (1, 2, 3)}, changes)
    assert kinds(weft, *files, status=len(found)) == found


def peering(own, other):
    return {"name": f"leaf{own}", "loopback": f"10.255.0.{own}", "vlans": {"10": {"vni": 100}}, "vrfs": {"red": {}},
            "ports": {"host": {"vlan": 10}, "up": {"address": f"10.0.0.{own - 1}/31"}},
            "bgp": {"asn": 65000 + own, "peers": {f"10.0.0.{other - 1}": {"asn": 65000 + other}}}}


PEERS = {"leaf1": peering(1, 2), "leaf2": peering(2, 1)}
UNNUMBERED = {f"{name}.bgp.peers": {"up": {"asn": "external"}} for name in PEERS}
BY_LOOPBACKS = {f"leaf{own}.bgp.peers": {f"10.255.0.{3 - own}": {"asn": "external", "multihop": True}}
                for own in (1, 2)}
TO_LOOPBACKS = {f"leaf{own}.routes": {"10.255.0.0/24": [f"10.0.0.{2 - own}"]} for own in (1, 2)}


def test_a_peer_may_be_reached_by_a_gateway(weft):
    switches = {f"s{own}": {"loopback": f"10.255.0.{own}", "ports": {"up": {"vlan": 5}},
                            "vlans": {"5": {"gateway": f"10.0.0.{own}/24"}},
                            "routes": {f"10.255.0.{3 - own}/32": [f"10.0.0.{3 - own}"]},
                            "bgp": {"asn": 65000, "peers": {f"10.255.0.{3 - own}": {"asn": 65000}}}} for own in (1, 2)}
    assert kinds(weft, *write(switches)) == set()


def peers_with(first, second):
    return {"leaf1.bgp.peers": {"10.0.0.1": {"asn": "external", **first}},
            "leaf2.bgp.peers": {"10.0.0.0": {"asn": "external", **second}}}


@pytest.mark.parametrize("changes, kind, words", [
    ({}, None, ""), (UNNUMBERED, None, ""), ({**BY_LOOPBACKS, **TO_LOOPBACKS}, None, ""),
    (peers_with({"password": "a", "passive": True}, {"password": "a"}), None, ""),
    ({**peers_with({"asn": "internal"}, {"asn": "internal"}), "leaf2.bgp.asn": 65001}, None, ""),
    (BY_LOOPBACKS, "bgp_peer_unreachable", "leaf1 has no route to its BGP peer 10.255.0.2"),
    (peers_with({"asn": 65003}, {}), "bgp_peer_mismatch", "it expects AS 65003, and leaf2 is in 65002"),
    (peers_with({"password": "a"}, {}), "bgp_peer_mismatch", "their passwords differ"),
    (peers_with({"passive": True}, {"passive": True}), "bgp_peer_mismatch", "both are passive"),
    (peers_with({"families": ["evpn"]}, {"families": ["ipv4"]}), "bgp_peer_mismatch", "no family in common"),
    ({"leaf2.bgp.peers": {"up": {"asn": "external"}}}, "bgp_peer_mismatch", "leaf2 has no such peer"),
    ({"leaf2.bgp": None}, "bgp_peer_mismatch", "leaf2 has no bgp"),
    ({f"{name}.vlans.10.rd": "1:1" for name in PEERS}, "duplicate_rd", "both have the rd 1:1"),
    ({"leaf2.bgp.router_id": "10.255.0.1"}, "duplicate_rd", "both have the rd 10.255.0.1:10"),
])
def test_bgp_that_cannot_work_is_explained(weft, changes, kind, words):
    files = write(PEERS, changes)
    assert kinds(weft, *files, status=int(bool(kind))) == ({kind} if kind else set())
    assert words in weft("check", *files, status=int(bool(kind))).stdout


def test_a_peer_whose_only_subnet_is_in_a_vrf(weft):
    assert kinds(weft, write(PEERS)[0]) == set()
    done = weft("check", write(PEERS, {"leaf1.ports.up.vrf": "red"})[0])
    assert "unreachable: The BGP peer 10.0.0.1 of leaf1 is on the subnet of up, which is in VRF red" in done.stdout


@pytest.mark.parametrize("peer, found", [({}, {"as_loop"}), ({"allowas_in": 1}, set()), ({"asn": "internal"}, set())])
def test_leaves_in_one_as_must_take_each_others_routes(weft, peer, found):
    shared = {"asn": 65001, "peers": {"up": {"asn": "external", **peer}}}
    files = write({f"leaf{number}": routed_leaf(number) | {"bgp": shared} for number in (1, 2)})
    assert kinds(weft, *files, status=len(found)) == found


@pytest.mark.parametrize("qos, port, idle", [
    ({"priorities": {"4": {"pfc": True, "ecn": True}}}, {"vlan": 10}, "Priority 4 is lossless"),
    ({"priorities": {"2": {"ecn": True}}}, {"vlan": 10}, "Priority 2 has ECN"),
    ({"priorities": {"4": {"dscp": "24-31"}}}, {"vlan": 10}, "Priority 3 is lossless"),
    ({"trust": "pcp"}, {"vlan": 10}, None),  # its hosts may send tags with VLAN 0
    ({"priorities": {"4": {"pfc": True, "dscp": "24-31"}}}, {"vlan": 10}, None),
    ({"priorities": {"4": {"pfc": True}}, "trust": "pcp"}, {"trunk": [10]}, None),
])
def test_a_priority_that_no_frame_can_get_to(weft, qos, port, idle):
    [file] = write({"leaf": {"ports": {"host": port}, "qos": qos}})
    assert kinds(weft, file) == ({"idle_priority"} if idle else set())
    assert (idle or "ok") in weft("check", file).stdout


@pytest.mark.parametrize("uplink, found, priority", [("pcp", {"untagged_pcp"}, "0"), ("dscp", set(), "3")])
def test_an_untagged_uplink_that_trusts_pcp_loses_the_priority(weft, uplink, found, priority):
    changes = {f"{name}.{key}": value for name in TUNNEL for key, value in
               (("ports.host", {"trunk": [10]}), ("qos", {"trust": "pcp"}), ("ports.up.qos", {"trust": uplink}))}
    assert kinds(weft, *write(TUNNEL, changes), status=len(found)) == found
    write_pcap("in.pcap", [(START, Ether(src="02:00:00:00:0a:01", dst="ff:ff:ff:ff:ff:ff") / Dot1Q(vlan=10, prio=3)
                            / IP(src="192.168.0.1", dst="192.168.0.255", tos=26 << 2) / UDP() / bytes(100))])
    weft("replay", "leaf1.yaml", "--in", "host=in.pcap", "--out", "near")
    far = json.loads(weft("replay", "leaf2.yaml", "--in", "up=near/up.pcap", "--out", "far", "--json").stdout)
    assert far["ports"]["host"]["priorities"][priority]["tx_frames"] == 1


STATIC_MAC = {"vni": 100, "macs": {"02:00:00:00:0b:01": "10.255.0.2"}}
UET = {"transport": "uet", "peers": ["10.255.0.1", "10.255.0.2"]}


@pytest.mark.parametrize("changes, found", [
    ({"leaf1.vlans.10": STATIC_MAC, "leaf2.vlans.10.flood": []}, {"vtep_not_listed"}),
    ({"leaf1.vlans.10": STATIC_MAC, "leaf2.vlans.10": {"vni": 100, "macs": {"02:00:00:00:0a:01": "10.255.0.1"}}},
     set()),
    ({"leaf1.vlans.10": STATIC_MAC, "leaf2.vlans.10.flood": [], "leaf2.overlay": {"accept": "any"}}, set()),
    ({"leaf1.loopback": ["10.255.0.9", "10.255.0.1"]}, {"vtep_not_listed"}),
    ({"leaf1.overlay": UET, "leaf1.qos": {"preset": "roce"}}, {"transport_mismatch"}),
    ({"leaf1.overlay": UET, "leaf2.overlay": UET}, set()),
    ({"leaf1.ports.up.speed": "1G", "leaf2.ports.up.speed": "10G"}, {"speed_mismatch"}),
    ({"leaf1.qos": {"priorities": {"0": {"credits": True}}}}, {"credit_mismatch"}),
    ({"leaf2.ports.up.address": "10.0.0.5/24"}, {"subnet_mismatch"}),
], ids=["sends by macs", "listed under macs", "accepts any", "sends from its first loopback", "uet at one end",
        "uet at both", "speed", "credits", "subnets"])
def test_what_one_end_alone_expects_is_named(weft, changes, found):
    assert kinds(weft, *write(TUNNEL, changes), *LINK, status=len(found)) == found


def test_a_longer_cable_at_the_far_end_needs_headroom_here(weft):
    done = weft("check", *write(TUNNEL, {"leaf2.ports.up.cable": "2km"}), status=1)
    assert "headroom: leaf1:up has" in done.stdout and "1 link known between its 2 switches: 1 finding" in done.stderr


def test_switches_that_are_no_fabric_are_checked_alone(weft):
    files = sorted((EXAMPLES / "switches").glob("*.yaml"))
    assert "duplicate_address" in kinds(weft, *files, status=1)
    assert kinds(weft, *files, "--each") == kinds(weft, *files[1:], files[1]) == set()


@pytest.mark.parametrize("link, words", [("leaf1:up", "write a link like"), ("leaf1:up=laef2:up", "did you mean"),
                                         ("leaf1:up=leaf2:down", "no port"), ("leaf1:up=leaf1:up", "one link")])
def test_a_bad_link_is_refused(weft, link, words):
    assert words in weft("check", *write(TRUNK), "--link", link, status=2).stderr


@pytest.mark.parametrize("more", [{}, {"routing": "bgp", "tenants": {"red": {"hosts": "h0-h2"}}}, {"transport": "uet"},
                                  {"addressing": "ipv6", "tenants": {"red": {"hosts": "all"}}}])
def test_an_exported_lab_is_a_sound_fabric(weft, more):
    files = weft("export", write_lab(leaf_spine(2, 2, 2, speed="1G"), **more), "--out", "out").stdout.split()
    assert files == [f"out/{name}.yaml" for name in ("leaf0", "leaf1", "spine0", "spine1")] + ["out/lab.clab.yml"]
    result = json.loads(weft("check", "--json", *files[:-1]).stdout)
    assert (result["links"], result["findings"]) == (4, [])


def test_a_labs_faults_do_not_hinder_its_export(weft):
    assert "not exported" in weft("export", EXAMPLES / "bad-link.yaml", "--set", "topology.speed=1G").stderr


def test_what_cannot_be_exported_writes_nothing(weft):
    assert "--set 'job=incast'" in weft("export", EXAMPLES / "shootout.yaml", status=2).stderr
    assert "only in weft sim" in weft("export", EXAMPLES / "in-network.yaml", "--set", "vary=", status=2).stderr
    assert not list(Path().iterdir())
