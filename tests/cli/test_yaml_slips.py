"""YAML that cannot mean what was typed is refused with its line, and all that can still loads."""

import json
import random
from pathlib import Path

import pytest
import yaml

NO_BREAK = "\u00a0"
SWITCH = """\
ports:
  a: {address: 10.0.0.1/24}
bgp:
  asn: 1
  peers:
    10.0.0.2:
      asn: 2
      password: %s
    10.0.0.3:
      asn: 3
      password: "other"
"""
LAST = SWITCH[:SWITCH.index("    10.0.0.3")]
LAB = "topology: {shape: star, hosts: 2}\nworkload: {pattern: flow, from: h0, to: h1, size: 1}\n"
SLIPS = [("!Secret", "a tag"), ("!Secret 123", "a tag"), ("! Secret", "a tag"), ("!", "a tag"), ("!!Secret", "a tag"),
         ("!!str", "a tag"), ("&Secret", "an anchor"), ("#Secret", "a comment"), ("# Secret", "a comment"),
         ('"Secret', "not closed"), ("'Secret", "not closed"), ('"Secret\\"', "not closed"), ("|", "a block"),
         (">-", "a block"), ("*Secret", "needs quotes"), ("@Secret", "needs quotes")]


def write(text):
    Path("file.yaml").write_text(text, newline="")
    return "file.yaml"


def lab_name(weft, text, *options):
    return json.loads(weft("sim", write(LAB + text), "--json", *options).stdout)["name"]


@pytest.mark.parametrize("typed, words", SLIPS)
def test_a_slip_in_a_file_is_refused_with_its_line(weft, typed, words):
    for text in (SWITCH, LAST, LAST.rstrip(), SWITCH.replace("\n", "\r\n"), "\ufeff" + SWITCH.replace(" ", NO_BREAK)):
        complaint = weft("check", write(text % typed), status=2).stderr
        assert complaint.startswith("weft: file.yaml:8: ") and words in complaint, text


@pytest.mark.parametrize("typed", [typed for typed, _ in SLIPS] + ["%Secret", "---", "Secret #1"])
def test_a_slip_on_the_command_line_is_refused(weft, typed):
    change = f"bgp.peers[10.0.0.2].password={typed}"
    assert "weft: --set" in weft("check", write(SWITCH % "x"), "--set", change, status=2).stderr
    if typed not in ("---", "|", ">-", "%Secret"):
        assert "weft: --vary" in weft("sim", write(LAB), "--vary", f"name=a,{typed}", status=2).stderr


@pytest.mark.parametrize("text, line", [
    ('name: "lossy\ntransport: uet\n', 3),
    ('name: "lossy\ntransport: uet # or "roce"\n', 3),
    ("name: 'lossy\nseed: 3 # the users'\n", 3),
    ('hosts: {congestion: "none, pfc: false}\nname: "x"\n', 3),
    ("seed: #3\n", 3),
    ('name: x\n"seed" : #3\n', 4),
    ("hosts: {pfc: &no , retries: 3}\n", 3),
    ("hosts: !lossy\n  pfc: false\n", 3),
    ("faults: !none []\n", 3),
])
def test_a_slip_in_a_lab_is_refused_with_its_line(weft, text, line):
    assert f"file.yaml:{line}: " in weft("sim", write(LAB + text), status=2).stderr


@pytest.mark.parametrize("text, name", [
    ("name: x #no space\nfaults: # none yet\nrecord: ## nor this\nhosts: #all\n  pfc: true\nseed: #\n", "x"),
    ("name: !!str 12\nhosts: !!map {}\n", "12"),
    ("name: &unused x\nfaults: &none ~\nrecord: *none\n", "x"),
    ("name: &label # of the run\n  'x'\n", "x"),
    ("name: # of the run\n  x\n", "x"),
    ('name: "a long\n  name: folded"\n', "a long name: folded"),
    ('name:\n  "a long\n  name: folded"\n', "a long name: folded"),
    ('name: "a long\nname"\n', "a long name"),
    ('name: >-\n  "an open quote\n', '"an open quote'),
    ("name: it's 5\" & #1\n", "it's 5\" &"),
    ("name: 'it''s !&#'\n", "it's !&#"),
    (f'name:{NO_BREAK}"{NO_BREAK}a{NO_BREAK}b\\"{NO_BREAK}"{NO_BREAK}#{NO_BREAK}x\n',
     f'{NO_BREAK}a{NO_BREAK}b"{NO_BREAK}'),
    (f"hosts:\n{NO_BREAK * 2}pfc:{NO_BREAK}true\nname: &n 'a{NO_BREAK}b'\n", f"a{NO_BREAK}b"),
])
def test_what_means_what_it_says_loads(weft, text, name):
    assert lab_name(weft, text) == name


def test_an_empty_argument_still_removes_a_key(weft):
    for nothing in ("", "null", "~"):
        change = f"bgp.peers[10.0.0.2].password={nothing}"
        done = weft("check", write(SWITCH % "x"), "--effective", "--json", "--set", change)
        assert "password" not in json.loads(done.stdout)["files"][0]["config"]["bgp"]["peers"]["10.0.0.2"]


def test_whatever_pyyaml_writes_is_read_as_it_was_meant(weft):
    """JSON is how a history of configurations is stored."""
    dice = random.Random(1)
    names = ["x" + "".join(dice.choices(["!", "&", "#", "'", '"', ": ", " ", "- ", "\\", "é", "*", "word"], k=30))
             for _ in range(60)]
    names = [name[1:] + "x" if index % 2 else name + NO_BREAK + "x" for index, name in enumerate(names)]
    lab = yaml.safe_load(LAB) | {"vary": {"name": names}}
    texts = [json.dumps(lab, ensure_ascii=False),
             *(yaml.safe_dump(lab, width=20, allow_unicode=True, default_style=style, default_flow_style=flow)
               for style, flow in (('"', False), ("'", True)))]
    for text in texts:
        runs = json.loads(weft("sim", write(text), "--json").stdout)
        assert [run["settings"]["name"] for run in runs] == names


def test_many_changes_apply_in_order(weft):
    changes = ["ports.b={vlan: 10}", "ports.B.mtu=1400", "ports.c={vlan: 10, mtu: 1300}", "ports.b=x",
               "ports.b.vlan=20", "ports={C: {vlan: 30}, d: {trunk: [1, 2]}}", "ports.d.trunk.1=3", "ports.c.mtu=1200"]
    done = weft("check", write(SWITCH % "x"), "--effective", "--json", *(f"--set={change}" for change in changes))
    ports = json.loads(done.stdout)["files"][0]["config"]["ports"]
    assert {name: (port.get("vlan"), port.get("trunk"), port["mtu"]) for name, port in ports.items()} == {
        "a": (None, None, 9216), "b": (20, None, 9216), "c": (30, None, 1200), "d": (None, [1, 3], 9216)}
