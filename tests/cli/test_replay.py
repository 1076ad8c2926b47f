"""weft replay, from files to files."""

import json
import struct
import subprocess
from pathlib import Path

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from captures import SECOND, START, contents, read_pcap, write_pcap

PAIR = "ports:\n  a: {vlan: 10}\n  b: {vlan: 10}\n"
SINK = "02:00:00:00:00:08"
STAR = ("ports:\n" + "".join(f"  p{n}: {{vlan: 10, speed: 10G}}\n" for n in range(1, 9))
        + f"vlans: {{10: {{macs: {{'{SINK}': p8}}}}}}\n")
FRAMES_EACH = 400


def frame(host=1, dscp=26, size=1514):
    headers = (Ether(src=f"02:00:00:00:00:{host:02x}", dst=SINK)
               / IP(src=f"10.0.0.{host}", dst="10.0.0.8", tos=dscp << 2 | 2) / UDP(sport=1000, dport=9))
    return bytes(headers / bytes(size - len(headers)))


@pytest.fixture
def pair(weft):
    """Replays in.pcap from one port to another."""
    Path("pair.yaml").write_text(PAIR)
    return lambda *more, **options: weft("replay", "pair.yaml", "--in", "a=in.pcap", "--out", "out", *more, **options)


@pytest.fixture
def incast(weft):
    """Seven hosts send to an eighth at line rate. Returns the counters."""
    Path("star.yaml").write_text(STAR)
    for host in range(1, 8):
        data = frame(host)
        write_pcap(f"{host}.pcap", [(START + 1231 * n, data) for n in range(FRAMES_EACH)])
    inputs = [f"p{host}={host}.pcap" for host in range(1, 8)]
    return lambda out, *more: json.loads(
        weft("replay", "star.yaml", "--in", *inputs, "--out", out, "--json", *more).stdout)


@pytest.mark.parametrize("workers", [1, 2])
def test_an_incast_loses_nothing_and_keeps_the_egress_busy(incast, workers):
    small = frame(dscp=0, size=100)
    write_pcap("other.pcap", [(START + 20_000 * n, small) for n in range(100)])
    counters = incast("out", "--workers", workers, "--in", "p1=other.pcap")

    assert counters["drops"] == {}
    assert len(counters["workers"]) == workers
    sent = read_pcap("out/p8.pcap")
    assert len(sent) == counters["ports"]["p8"]["tx_frames"] == 7 * FRAMES_EACH + 100
    assert sum(data == small for _, data in sent) == 100
    line_time = sum((len(data) + 24) * 0.8 for _, data in sent[:-1])
    assert 0.98 <= line_time / (sent[-1][0] - sent[0][0]) <= 1.0001

    marked = sum(data[15] & 3 == 3 for _, data in sent)
    assert 0 < marked == counters["ports"]["p8"]["priorities"]["3"]["ecn_marked"]
    for host in range(1, 8):
        xoffs = sum(data[24:26] == b"\xff\xff" for _, data in read_pcap(f"out/p{host}.pcap"))
        assert 0 < xoffs == counters["ports"][f"p{host}"]["priorities"]["3"]["pauses_sent"]


@pytest.mark.parametrize("workers", [1, 2])
def test_senders_that_ignore_pause_get_a_named_drop(incast, workers):
    counters = incast("out", "--workers", workers, "--ignore-pause")
    assert counters["drops"] == {"headroom_overrun": 7 * FRAMES_EACH - len(read_pcap("out/p8.pcap"))}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_seed_gives_the_same_bytes_and_another_seed_does_not(incast, workers):
    options = "--workers", workers, "--set", "ports.p8.loss=1%"
    assert incast("first", *options, "--seed", 5) == incast("second", *options, "--seed", 5)
    assert contents("first") == contents("second")
    incast("third", *options, "--seed", 6)
    assert contents("first") != contents("third")


@pytest.mark.parametrize("unit", [1, 1000], ids=["nanoseconds", "microseconds"])
@pytest.mark.parametrize("form", ["pcap", "big_endian", "pcapng"])
def test_every_capture_format_keeps_its_times(pair, form, unit):
    # The last is after 2038, when signed seconds run out.
    frames = [(START + 123_456_789, frame(size=60)), (START + SECOND + 1, frame()), (2**31 * SECOND + 1000, frame())]
    write_pcap("in.pcap", frames, unit, ">" if form == "big_endian" else "<")
    if form == "pcapng":
        Path("in.pcap").rename("classic.pcap")
        subprocess.run(["editcap", "-F", "pcapng", "classic.pcap", "in.pcap"], check=True)
        assert Path("in.pcap").read_bytes()[:4] == b"\n\r\r\n"
    pair()
    assert read_pcap("out/b.pcap") == [(time // unit * unit, data) for time, data in frames]
    assert read_pcap("out/a.pcap") == []


def test_a_frame_stamped_earlier_than_the_one_before_follows_it(pair):
    write_pcap("in.pcap", [(START + 1000, frame(1)), (START, frame(2))])
    pair()
    assert read_pcap("out/b.pcap") == [(START + 1000, frame(1)), (START + 1000, frame(2))]


def test_an_empty_capture_gives_empty_captures(pair):
    write_pcap("in.pcap", [])
    assert json.loads(pair("--json").stdout)["totals"]["received"] == 0
    assert read_pcap("out/b.pcap") == []


def test_the_counters_have_their_fixed_names(pair):
    write_pcap("in.pcap", [(START, frame()), (START, b"short"), (START, bytes(frame(size=60)) + bytes(100_000))])
    counters = json.loads(pair("--json").stdout)
    port = counters["ports"]["b"]
    assert (port["rx_frames"], port["rx_bytes"], port["tx_frames"], port["tx_bytes"]) == (0, 0, 1, 1514)
    assert port["priorities"]["3"].keys() >= {"tx_frames", "pauses_sent", "pauses_received", "paused_us", "ecn_marked",
                                              "cnps_sent", "peak_queue_bytes", "watchdog_trips"}
    assert counters["drops"] == {"truncated": 1, "oversize": 1}
    assert "oversize" in pair().stdout


def cut_short():
    Path("in.pcap").write_bytes(Path("in.pcap").read_bytes()[:-100])


def snapped():
    data = bytearray(Path("in.pcap").read_bytes())
    struct.pack_into("<I", data, 24 + 16 + 1514 + 12, 2000)
    Path("in.pcap").write_bytes(data)


@pytest.mark.parametrize("spoil, words", [
    (cut_short, ["in.pcap: frame 3", "cut short", "editcap"]),
    (snapped, ["in.pcap: frame 2", "1514 of its 2000 bytes", "tcpdump -s 0"]),
    (lambda: Path("in.pcap").unlink(), ["in.pcap", "No such file", "check the path"]),
    (lambda: Path("in.pcap").write_text(""), ["in.pcap", "not a capture", "pcap or pcapng"]),
    (lambda: Path("in.pcap").write_text(PAIR), ["in.pcap", "not a capture", "pcap or pcapng"]),
    (lambda: write_pcap("in.pcap", [], link_type=113), ["in.pcap", "not Ethernet", "one Ethernet interface"]),
    (lambda: Path("pair.yaml").write_text(PAIR + "  c: {vlna: 10}\n"), ["pair.yaml:4", "'vlna'", "'vlan'"]),
    (lambda: Path("pair.yaml").write_text(PAIR.replace("a:", "aa:")), ["a=in.pcap", "no port 'a'", "'aa'"]),
], ids=["cut_short", "snapped", "missing", "empty", "text", "linux_cooked", "mistyped_key", "unknown_port"])
def test_bad_input_is_explained_and_leaves_the_output_alone(pair, spoil, words):
    write_pcap("in.pcap", [(START + n, frame()) for n in range(3)])
    pair()
    earlier = contents("out")
    spoil()

    done = pair(status=2)
    assert done.stdout == ""
    assert [word for word in words if word not in done.stderr] == [], done.stderr
    assert contents("out") == earlier

    Path("out").rename("earlier")
    pair(status=2)
    assert not Path("out").exists()


def test_it_will_not_write_over_its_input(weft):
    Path("pair.yaml").write_text(PAIR)
    write_pcap("b.pcap", [(START, frame())])
    assert "would overwrite" in weft("replay", "pair.yaml", "--in", "a=b.pcap", "--out", ".", status=2).stderr
    assert read_pcap("b.pcap") == [(START, frame())]


@pytest.mark.parametrize("arguments, word", [
    ("", "replay"),
    ("reply", "did you mean 'replay'"),
    ("replay pair.yaml --out out", "--in"),
    ("replay pair.yaml --in a=in.pcap", "--out"),
    ("replay pair.yaml --in in.pcap --out out", "PORT=FILE"),
    ("replay pair.yaml --in a=in.pcap --out out --workers 0", "--workers"),
    ("replay pair.yaml --in a=in.pcap --out out --seed x", "--seed"),
    ("replay pair.yaml --in a=in.pcap --out out --set speed", "dotted.key=value"),
    ("replay pair.yaml --in a=in.pcap --out out --fast", "--fast"),
    ("replay pair.yaml --in a=in.pcap --out in.pcap", "--out"),
    ("check", "FILE"),
])
def test_bad_usage_says_what_is_wrong(weft, arguments, word):
    Path("pair.yaml").write_text(PAIR)
    write_pcap("in.pcap", [(START, frame())])
    done = weft(*arguments.split(), status=2)
    assert word in done.stderr
    assert done.stdout == ""
    assert not Path("out").exists()
