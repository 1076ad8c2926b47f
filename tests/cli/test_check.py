"""weft check, on good files, bad ones, and the same file as different editors save it."""

import json
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

LEAF = """\
name: leaf1
loopback: 10.255.0.1
ports:
  swp1: {attach: "af_packet:eth1", speed: 25G, vlan: 10}
  swp2:
    address: [10.0.0.1/31, "2001:db8::1/64"]
    mac: "02:00:00:00:00:0a"
vlans:
  10: {vni: 10010, flood: [10.255.0.2], gateway: 10.10.0.1/24}
routes:
  10.255.0.2/32: [10.0.0.0]
  "::/0": ["fe80::2%swp2"]
qos:
  preset: roce
  priorities:
    3: {dscp: [26], pfc: true, ecn: {min: 150KB, max: 1500KB, probability: 20%}}
"""


@pytest.fixture
def effective(weft):
    """The values in effect for a file with these bytes."""
    def read(data, *more):
        Path("leaf.yaml").write_bytes(data)
        return json.loads(weft("check", "leaf.yaml", "--effective", "--json", *more).stdout)["files"][0]["config"]
    return read


def test_every_example_passes_without_a_warning(weft):
    files = sorted(EXAMPLES.rglob("*.yaml"))
    assert files
    done = weft("check", "--each", *files)
    assert done.stderr == ""
    assert [line.split(": ")[:2] for line in done.stdout.splitlines()] == [[str(file), "ok"] for file in files]


def test_the_values_in_effect_are_yaml_that_loads_again(weft, effective):
    config = effective(LEAF.encode())
    assert config["ports"]["swp1"]["qos"]["priorities"]["3"]["ecn"]["max"] == 1_500_000
    assert effective(weft("check", "leaf.yaml", "--effective").stdout.encode()) == config


def test_set_changes_one_value(effective):
    expected = effective(LEAF.replace("25G", "100G").encode())
    assert effective(LEAF.encode(), "--set", "ports.swp1.speed=100G") == expected


def test_a_socket_is_found_from_the_files_folder(weft):
    Path("lab").mkdir()
    Path("lab/vm.yaml").write_text('ports: {vm: {attach: "vhost:vm.sock", vlan: 1}}')
    assert f"vhost:{Path.cwd()}/lab/vm.sock" in weft("check", "lab/vm.yaml", "--effective").stdout


@pytest.mark.parametrize("data", [
    LEAF.replace("\n", "\r\n").encode(),
    LEAF.replace("\n", "\r").encode(),
    LEAF.encode("utf-8-sig"),
    LEAF.replace("\n", "\r\n").encode("utf-16"),
    ("\n\n" + LEAF.replace("\n", "  \n\n")).encode(),
    LEAF.rstrip().encode(),
    LEAF.replace(" ", "\N{NO-BREAK SPACE}").encode(),
    ("---\n# café\n" + LEAF + "...\n").encode(),
    LEAF.upper().replace("LEAF", "leaf").replace("SWP", "swp").replace("ETH", "eth").encode(),
    LEAF.replace("25G", "25 Gbps").replace("1500KB", "1.5mb").replace("20%", "0.2").replace("true", "yes").encode(),
], ids=["crlf", "cr", "bom", "utf16", "blank_lines", "no_last_newline", "no_break_spaces", "markers", "upper_case",
        "other_spellings"])
def test_a_file_reads_the_same_however_it_was_saved(effective, data):
    assert effective(data) == effective(LEAF.encode())


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("right, wrong, words", [
    ("speed:", "sped:", ["leaf.yaml:4:", "unknown key 'sped'", "did you mean 'speed'"]),
    ("  swp2:", "  swp1:", ["leaf.yaml:5:", "'swp1' is repeated", "leaf.yaml:4", "remove or rename"]),
    ("10.0.0.1/31", "10.0.0.256/31", ["leaf.yaml:6:", "'10.0.0.256' is not an IP address", "like 10.0.0.1"]),
    ("routes:", "  20: {vni: 10010}\nroutes:", ["leaf.yaml:10:", "VNI 10010 is used twice", "its own"]),
    ("    mac:", "\tmac:", ["leaf.yaml:7:", "not valid YAML", "spaces, not tabs"]),
    ("name:", "```yaml\nname:", ["leaf.yaml:1:", "not valid YAML", "remove this Markdown fence"]),
    ("preset: roce", "buffer: 10KB", ["leaf.yaml:14:", "too small to be lossless", "at least"]),
], ids=["mistyped_key", "repeated_key", "bad_address", "vni_twice", "tab", "fence", "small_buffer"])
def test_a_mistake_gives_the_line_the_cause_and_the_fix(weft, right, wrong, words, line_end):
    Path("leaf.yaml").write_bytes(LEAF.replace(right, wrong).replace("\n", line_end).encode())
    done = weft("check", "leaf.yaml", status=2)
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1
    assert [word for word in words if word not in done.stderr] == [], done.stderr


def test_each_file_is_judged_even_after_a_bad_one(weft):
    Path("good.yaml").write_text(LEAF)
    Path("binary.yaml").write_bytes(bytes(range(256)))
    Path("latin.yaml").write_bytes(b"caf\xe9: 1\n")
    result = json.loads(weft("check", "--json", "missing.yaml", ".", "binary.yaml", "latin.yaml", "good.yaml",
                             status=2).stdout)
    assert result["ok"] is False
    assert [file["ok"] for file in result["files"]] == [False, False, False, False, True]
    for file, cause in zip(result["files"], ["No such file", "a folder", "not a text file", "unknown key"]):
        assert file["errors"][0].startswith(file["file"]) and cause in file["errors"][0]


def test_damaged_text_is_never_read_as_other_letters(weft):
    Path("cut.yaml").write_bytes((LEAF + "# the end").encode("utf-16") + b"\nageing: 77s\n")
    assert "not valid UTF-16LE; save it as UTF-8" in weft("check", "cut.yaml", status=2).stderr
    password = b"\xe9" * 30  # as U+FFFD it would be over the limit of 80 bytes
    Path("marked.yaml").write_bytes(b"\xef\xbb\xbfports: {a: {address: 10.0.0.0/31}}\nloopback: 1.1.1.1\n"
                                    b"bgp: {asn: 1, peers: {10.0.0.1: {asn: 2, password: " + password + b"}}}\n")
    assert "marked.yaml: ok" in weft("check", "marked.yaml").stdout


def test_letters_that_look_like_a_mark_of_utf_7_stay_letters(weft):
    Path("odd.yaml").write_text("+/v8abc: 1\n")
    assert "+/v8abc" in weft("check", "odd.yaml", status=2).stderr
