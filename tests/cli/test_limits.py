"""Past each limit of docs/limits.md, weft refuses with the words given there, in little time and memory."""

import os
import re
import resource
import struct
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, WEFT

MANY = 15_000_000  # bytes, which a file may still have
PORT = "ports: {a: {vlan: 1}}\n"
VTEP = PORT + "loopback: 1.1.1.1\n"
FLOW = "workload: {pattern: flow, from: h0, to: h1, size: 1}\n"
STAR = "topology: {shape: star, hosts: 1000}\n"
PAIR = "topology: {shape: star, hosts: 2}\n"
NO_ROOM = "would not fit in memory"

pytestmark = pytest.mark.skipif(WEFT.parent.name == "sanitised",
                                reason="AddressSanitizer cannot start under a limit on address space")


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
    resource.setrlimit(resource.RLIMIT_CPU, (2, 2))  # twice the promise, for a slow machine


@pytest.fixture
def refusal(weft):
    def run(*arguments, expected):
        done = subprocess.run([WEFT, *arguments], capture_output=True, errors="replace", timeout=120, preexec_fn=cap)
        assert done.returncode == 2 and expected in done.stderr and len(done.stderr) < 1000, done.stderr[:1000]

    return run


def listed(count, item):
    return ", ".join(item.format(n=n, ip=f"10.1.{n >> 8}.{n & 255}") for n in range(1, count + 1))


def repeated(entry, count):
    return f"[&entry {entry}{', *entry' * count}]"


def shape(keys):
    return f"topology: {{shape: {keys}}}\n" + FLOW


def job(keys):
    return STAR + f"workload: {{pattern: {keys}}}\n"


def bomb(level):
    return "a0: &a0 {x: 1}\n" + "".join(level.replace("N", str(n + 1)).replace("M", str(n)) for n in range(25))


def chain(switches):
    links = (f"{{ends: [h{n}, s{n}]}}, {{ends: [s{n}, s{n + 1}]}}" for n in range(switches))
    return f"topology: {{links: [{', '.join(links)}]}}\n" + FLOW


# The words of a refusal, and files that earn it. Large ones are made only when they are needed.
YAML = {
    "larger than 16 MB": [lambda: "#" * 16_000_001],
    "more than a million values": [
        bomb(f"aN: &aN [{'*aM, ' * 9}]\n"), bomb("aN: &aN {<<: [*aM, *aM], kN: *aM, jN: *aM}\n"),
        *(lambda start=start, unit=unit: start + unit * (MANY // len(unit))
          for start, unit in [("", "- a\n"), ("[", "1,"), ("a: [[", ","), ("", '""'), ("", "&a "), ("", "%a\n")])],
    "deeper than 32 levels": [
        "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40)),
        "".join(" " * n + "a:\n" for n in range(40)),
        lambda: "[" * MANY, lambda: "{a: " * (MANY // 4), lambda: ("[" * (MANY // 2)).encode("utf-16")],
    "longer than 4096 characters": ["name: " + "a" * 4097, lambda: "a " * (MANY // 2),
                                    lambda: 'a: "' + "a\n" * (MANY // 2)],
    "cannot be a name": [PORT + "name: " + "a" * 49, PAIR + "name: " + "a" * 201],
    "at most 1024 ports": [f"ports: {{{listed(1025, 'p{n}: ')}}}"],
    "over the limit of 16GB": [PORT + "qos: {buffer: 17GB}", shape("star, hosts: 1000, delay: 100ms, speed: 12.8T")],
    "more than 64 speeds": [PORT + f"qos: {{by_speed: {{{listed(65, '{n}G: ')}}}}}"],
    "from 1 to 128 keys": [f"ports: {{a: {{pkeys: [{listed(129, '{n}')}]}}}}"],
    "at most 4096 remote VTEPs": [VTEP + f"vlans: {{1: {{vni: 1, flood: [{listed(4097, '{ip}')}]}}}}"],
    "at most 1024 ACLs": [PORT + f"acls: {{{listed(1025, 'a{n}: []')}}}"],
    "at most 1024 rules": [PORT + f"acls: {{a: {repeated('{action: deny}', 1024)}}}"],
    "at most 32 values": [PORT + f"acls: {{a: {{action: deny, src: [{listed(33, '{ip}')}]}}}}"],
    "at most 1024 VRFs": [PORT + f"vrfs: {{{listed(1025, 'v{n}: ')}}}"],
    "at most 16": [PORT + f"loopback: [{listed(17, '{ip}')}]", f"ports: {{a: {{address: [{listed(17, '{ip}/32')}]}}}}"],
    "from 1 to 256": [PORT + f"routes: {{0.0.0.0/0: [{listed(257, '{ip}')}]}}", VTEP + "bgp: {asn: 1, max_paths: 257}"],
    "at most 2048 peers": [VTEP + f"bgp: {{asn: 1, peers: {{{listed(2049, '{ip}: ')}}}}}"],
    "at most 64 route targets": [VTEP + f"vlans: {{1: {{vni: 1, route_targets: [{listed(65, '1:{n}')}]}}}}"],
    "at most 80 bytes": [VTEP + f"bgp: {{asn: 1, peers: {{2.2.2.2: {{asn: 2, password: {'a' * 81}}}}}}}"],
    "65536": [shape("star, hosts: 1000000000"), shape("fat-tree, k: 1024"), shape("rail, servers: 65536, rails: 65536"),
              shape("leaf-spine, leaves: 65536, spines: 65536, hosts_per_leaf: 65536")],
    "over the limit of": [shape("star, hosts: 1025"), shape("leaf-spine, leaves: 700, spines: 700, hosts_per_leaf: 1")],
    NO_ROOM: [
        shape("fat-tree, k: 64"), chain(4000), job("all-to-all, size: 1000GB, flows: 16000000"),
        job("poisson, size: 1, load: 100%, stop: 1h"), job("incast, size: 1, every: 1ns, stop: 1h"),
        job("all-reduce, size: 1000GB, slice: 256"), job("training, size: 4, steps: 100000"),
        job("all-to-all, size: 1, queue_pairs: 128"), job("flow, from: h0, to: h1, size: 1000GB, message: 1"),
        shape("fat-tree, k: 24") + f"switches: {{routes: {{{listed(10_000, '{ip}/32: h0')}}}}}",
        STAR + f"switches: {{dcqcn: {{{listed(10_000, 'k{n}: 1')}}}}}"],
    "65535 connections": [PAIR + "transport: uet\n" + FLOW.replace("size", "flows: 65536, size")],
    "more than 4000000 hosts in all": [
        STAR + "faults: " + repeated("{host: all, pause_storm: true}", 20_000),
        STAR + f"nodes: {{{', '.join(f'h{a}-h{b}: ' for a in range(100) for b in range(900, 1000))}}}",
        job("training, collectives: " + repeated("{pattern: all-reduce, size: 4}", 20_000)),
        job("broadcast, size: 4, straggler: " + repeated("{host: all, delay: 1ns}", 20_000))],
    "more than 10000 runs": [PAIR + "vary: {seed: 1..18446744073709551615}", PAIR + "vary: {a: 1..101, b: 1..100}"],
    "at most 64 keys": [PAIR + f"vary: {{{listed(20_000, 'k{n}: 1..9999')}}}"],
    "at most 1000 keys": [PAIR + f"vary: {{axis: {{case: {{{listed(20_000, 'k{n}: 1')}}}}}}}"],
    "unknown key 'k1'": ["qos: {watchdog: {}}\nports: {a: {qos: {watchdog: {" + listed(50_000, "k{n}: 1") + "}}}}"],
    "and 960 more": ["ports: {" + listed(1000, "p{n}: {{vlan: 1}}") + "}\n"
                     "vlans: {1: {macs: {'02:00:00:00:00:01': elsewhere}}}"],
}

TOPOLOGY = "topology: {file: other.txt}\n" + FLOW
FLOWS = STAR + "workload: {file: other.txt}\n"
SIZES = job("poisson, sizes: other.txt, load: 1%, stop: 1us")
OTHER_FILES = {
    "a line has at most": [(FLOWS, "a", 10_000_001), (TOPOLOGY, "1 ", 100_001)],
    "at most 10000000 lines": [(SIZES, "1 0\n", 10_000_001)],
    NO_ROOM: [(FLOWS, "16000000\n", 1), (FLOWS, "Nodes 2\n0->1 start 0 size 1\n", 2_000_000)],
    "1 to 16000000": [(FLOWS, "1000000000\n", 1)],
    "2 to 400000": [(TOPOLOGY, "1000000000 1 1\n", 1)],
}

FRAME = b"\xff" * 6 + b"\2\0\0\0\0\1\x08\x06" + bytes(50)
PCAP = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 2**32 - 1, 1)


def block(kind, body, length=None):
    return struct.pack("<II", kind, length or len(body) + 12) + body + struct.pack("<I", len(body) + 12)


PCAPNG = block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)) + block(1, struct.pack("<HHI", 1, 0, 2**31 - 1))
CAPTURES = {
    "cut short or damaged": [PCAP + struct.pack("<4I", 0, 0, size, size) + FRAME for size in (262_145, 2**32 - 1)] + [
        PCAPNG + block(6, bytes(20), 2**32 - 4), PCAPNG + block(6, struct.pack("<5I", 0, 0, 0, 2**31, 2**31))],
    "not between 1970 and 2106": [PCAPNG + block(6, struct.pack("<5I", 0, 2**32 - 1, 0, 64, 64) + FRAME)],
}


def cases(table):
    return pytest.mark.parametrize("words, case", [pytest.param(words, case, id=f"{words}-{number}")
                                                   for words in table for number, case in enumerate(table[words])])


@cases(YAML)
def test_a_switch_or_a_lab(refusal, words, case):
    text = case() if callable(case) else case
    Path("file.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    refusal("check", "file.yaml", expected=words)


@cases(OTHER_FILES)
def test_another_tools_file(refusal, words, case):
    lab, unit, count = case
    Path("lab.yaml").write_text(lab)
    Path("other.txt").write_text(unit * count)
    refusal("sim", "lab.yaml", expected=words)


@cases(CAPTURES)
def test_a_capture(refusal, words, case):
    Path("in.pcap").write_bytes(case)
    Path("switch.yaml").write_text(PORT)
    refusal("decode", "in.pcap", expected=words)
    refusal("replay", "switch.yaml", "--in", "a=in.pcap", "--out", "out", expected=words)


@pytest.mark.parametrize("lab", [TOPOLOGY, FLOWS, SIZES], ids=["topology", "flows", "sizes"])
def test_an_endless_or_enormous_file(refusal, lab):
    Path("lab.yaml").write_text(lab)
    Path("other.txt").touch()
    os.truncate("other.txt", 10**10)
    refusal("sim", "lab.yaml", expected="larger than 500 MB")
    for device in ("/dev/zero", "/dev/urandom"):
        Path("lab.yaml").write_text(lab.replace("other.txt", device))
        refusal("sim", "lab.yaml", expected=f"{device}: it is not")
    refusal("check", "/dev/zero", expected="not a text file")
    refusal("decode", "/dev/zero", expected="not a capture")


@pytest.mark.parametrize("flags, words", [
    (["--set", "a" + ".a" * 40 + "=1"], "deeper than 32 levels"),
    (["--set", "a" + ".a" * 20 + "=" + "[" * 20 + "]" * 20], "deeper than 32 levels"),
    (["--set", "name=" + "[" * 100_000], "deeper than 32 levels"),
    ([f"--set=k{n}=" + repeated(repeated("1", 500).replace("entry", "e"), 300) for n in range(50)], "a million values"),
    (["--vary", "seed=1..1000000000"], "more than 10000 runs"),
    ([f"--vary=k{n}=1..9999" for n in range(1000)], "at most 64 keys"),
    (["--vary", "seed=1..9999", "--set", "topology.hosts=1000000000"], "65536"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_the_command_line(refusal, flags, words):
    Path("lab.yaml").write_text(PAIR + FLOW)
    refusal("sim", "lab.yaml", *flags, expected=words)


def test_what_only_looks_like_too_much_is_read(weft):
    noise = "[{" * 40
    Path("lab.yaml").write_text(PAIR + f"""# {noise} it's {"a" * 100_000}
name: it's {noise} # {noise}
workload:
  - {{name: "\\"{noise}", pattern: flow, from: h0, to: h1, size: 1}}  # "
  - {{name: 'it''s {noise}', pattern: flow, from: h0, to: h1, size: 1}}
# {"a" * 100_000}
""")
    assert weft("check", "lab.yaml").stdout.endswith("2 flows\n")


def test_the_page_quotes_only_refusals_that_are_tried():
    page = (ROOT / "docs/limits.md").read_text()
    quoted = {words for row in re.findall(r"\| refused.*", page) for words in re.findall(r"[:,] `(.*?)`", row)}
    needs_a_live_switch = {"a token is one word", "at most 32 ports", "at most 10000 items", "at most 4,096 hosts"}
    needs_more_memory = {"at most 16000000 flows", "at most a billion messages"}
    endless_or_enormous = {"larger than 500 MB", "not a text file"}
    assert quoted - {*YAML, *OTHER_FILES, *CAPTURES, *endless_or_enormous} == needs_a_live_switch | needs_more_memory
