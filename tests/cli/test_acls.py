"""ACLs through weft's commands, with tcpdump's filters as the judge of what a rule matches."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from captures import START, read_pcap, write_pcap
from labs import flow, simulate, star
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.layers.sctp import SCTP

PAIR = "ports: {a: {vlan: 10, acl: filter}, b: {vlan: 10}}\n"

# Each condition, and the same in libpcap's language.
CONDITIONS = {
    "src": [("10.0.0.0/30", "src net 10.0.0.0/30"),
            (["10.0.0.5", "fd00::4/126"], "src host 10.0.0.5 or src net fd00::4/126")],
    "dst": [(["10.0.0.4/31", "fd00::1"], "dst net 10.0.0.4/31 or dst host fd00::1")],
    "protocol": [("udp", "udp"), (["TCP", 132], "tcp or sctp")],
    "src_port": [(2, "src port 2"), ("1-3", "src portrange 1-3")],
    "dst_port": [([0, "4-65535"], "dst port 0 or dst portrange 4-65535")],
    "dscp": [("2-3", "ip[1] >> 3 = 1 or ip6[0:2] & 0xf80 = 0x80")],
}


def random_frame(draw, number):
    source, destination, traffic_class = draw.randrange(8), draw.randrange(8), draw.randrange(20)
    if draw.random() < 0.5:
        ip = IP(src=f"10.0.0.{source}", dst=f"10.0.0.{destination}", tos=traffic_class,
                options=[IPOption_NOP()] * draw.choice([0, 8]))
    else:
        ip = IPv6(src=f"fd00::{source}", dst=f"fd00::{destination}", tc=traffic_class)
    transport = draw.choice([UDP, TCP, SCTP])(sport=draw.randrange(6), dport=draw.randrange(6))
    payload = ICMP() if ip.version == 4 and draw.random() < 0.2 else transport
    return bytes(Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / ip / payload / number.to_bytes(32, "big"))


def matching(expression):
    Path("matched.pcap").write_bytes(subprocess.run(["tcpdump", "--nano", "-r", "in.pcap", "-w", "-", expression],
                                                    check=True, capture_output=True).stdout)
    return {frame for _, frame in read_pcap("matched.pcap")}


def test_rules_match_what_tcpdumps_filters_match(weft):
    draw = random.Random(1)
    frames = [random_frame(draw, number) for number in range(300)]
    write_pcap("in.pcap", [(START + 1000 * number, frame) for number, frame in enumerate(frames)])
    for _ in range(6):
        rules, undecided, denied, counts = [], set(frames), set(), {}
        for number in range(1, 6):
            chosen = {key: draw.choice(CONDITIONS[key]) for key in draw.sample(sorted(CONDITIONS), 2)}
            rules.append({"action": draw.choice(["permit", "deny"]),
                          **{key: value for key, (value, _) in chosen.items()}})
            matched = undecided & matching(" and ".join(f"({text})" for _, text in chosen.values()))
            undecided -= matched
            denied |= matched if rules[-1]["action"] == "deny" else set()
            counts[f"filter rule {number}"] = matched
        counts["filter default"] = undecided
        Path("switch.yaml").write_text(PAIR + f"acls: {{filter: {json.dumps(rules)}}}\n")

        counters = json.loads(weft("replay", "switch.yaml", "--in", "a=in.pcap", "--out", "out", "--json").stdout)

        assert {frame for _, frame in read_pcap("out/b.pcap")} == set(frames) - denied, rules
        assert counters["drops"].get("acl_denied", 0) == len(denied)
        rows = counters["ports"]["a"]["feature_counters"]
        assert {row["counter"].split(":")[0]: (row["frames"], row["bytes"]) for row in rows} == {
            name: (len(met), sum(map(len, met))) for name, met in counts.items() if met}


def test_what_is_in_effect_can_be_read_back(weft):
    Path("switch.yaml").write_text(
        PAIR + "acls: {Filter: [{src: 10.0.0.1, protocol: [6, UDP], dst_port: [53, 10-20], action: deny},"
        " {protocol: 99, action: permit}], unused: []}\n")
    shown = weft("check", "switch.yaml", "--effective", "--json").stdout
    config = json.loads(shown)["files"][0]["config"]
    assert config["ports"]["a"]["acl"] == "Filter" and "acl" not in config["ports"]["b"]
    assert config["acls"] == {"unused": [], "Filter": [
        {"src": ["10.0.0.1/32"], "protocol": ["tcp", "udp"], "dst_port": [53, "10-20"], "action": "deny"},
        {"protocol": ["99"], "action": "permit"}]}
    Path("switch.yaml").write_text(json.dumps(config))
    assert json.loads(weft("check", "switch.yaml", "--effective", "--json").stdout)["files"][0]["config"] == config


@pytest.mark.parametrize("acls, cause", [
    ("{}", "ports.a.acl: the switch has no ACLs"),
    ("{filtre: []}", "filtre"),
    ("{filter: [{dst_port: 53}]}", "action is missing"),
    ("{filter: [{dport: 53, action: deny}]}", "dport"),
    ("{filter: [{src: [], action: permit}]}", "the condition is empty"),
    ("{filter: [{src: , action: permit}]}", "the condition is empty"),
    ("{filter: [{src: 10.0.0.1/24, action: deny}]}", "10.0.0.0/24"),
    ("{filter: [{src: 10.0.0.1, dst: 'fd00::1', action: deny}]}", "no packet can match"),
    ("{filter: [{protocol: icmp, dst_port: 8, action: deny}]}", "icmp has no ports"),
    ("{filter: [{src: 'fd00::/64', protocol: icmp, action: deny}]}", "write icmpv6"),
    ("{filter: [{dst: 10.0.0.0/8, protocol: icmpv6, action: deny}]}", "write icmp"),
    ("{filter: [{protocol: 44, action: deny}]}", "extension header"),
    ("{filter: }", "the ACL has no rules"),
    ("{filter: [{dst_port: 90-80, action: deny}]}", "runs backwards"),
    ("{filter: [{dst_port: 65536, action: deny}]}", "65535"),
    ("{filter: [{dscp: 64, action: deny}]}", "63"),
])
def test_a_rule_that_cannot_mean_what_it_says_is_refused(weft, acls, cause):
    Path("switch.yaml").write_text(PAIR + f"acls: {acls}\n")
    error = weft("check", "switch.yaml", status=2).stderr
    assert "switch.yaml:" in error and cause in error


def test_a_labs_switch_filters_too(weft):
    switches = {"acls": {"none": [{"action": "deny"}]}, "ports": {"h0": {"acl": "none"}}}
    result = simulate(weft, star(3), flow("h0", "h2", 1000), flow("h1", "h2", 1000), switches=switches, status=1)
    assert result["drops"].keys() == {"acl_denied"}
    assert [entry["state"] for entry in result["flows"]] == ["failed", "done"]
