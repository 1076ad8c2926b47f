"""pcapng files of every shape, read as Wireshark reads them."""

import json
import random
import struct
import subprocess
from decimal import Decimal
from pathlib import Path

from captures import SECOND, START, read_pcap, tshark, write_pcap
from conftest import WEFT

ETHERNET, LINUX_COOKED = 1, 113
FRAME = b"\xff" * 6 + b"\2\0\0\0\0\1\x88\xb6" + bytes(47)


def decoded(weft, file):
    return [json.loads(line) for line in weft("decode", file, "--json").stdout.splitlines()]


def block(order, kind, body):
    body += bytes(-len(body) % 4)
    return struct.pack(order + "II", kind, len(body) + 12) + body + struct.pack(order + "I", len(body) + 12)


def section(order, dice):
    """Interfaces with unlike units of time, offsets and snap lengths, and each of the three kinds of frame block."""
    parts = [block(order, 0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))]
    units = [(6, 10**6), (9, 10**9), (3, 1000), (0x80 | 10, 1024)]
    dice.shuffle(units)
    for resolution, _ in units:
        options = struct.pack(order + "HHB3xHHq", 9, 1, resolution, 14, 8, dice.randrange(1000)) + bytes(4)
        parts.append(block(order, 1, struct.pack(order + "HHI", ETHERNET, 0, dice.choice([0, 1500, 65535])) + options))
    for _ in range(20):
        number, kept = dice.randrange(len(units)), dice.choice([len(FRAME), 30])
        ticks = START // SECOND * units[number][1] + dice.randrange(units[number][1])
        rest = struct.pack(order + "4I", ticks >> 32, ticks & 0xffffffff, kept, len(FRAME)) + FRAME[:kept]
        parts.append(dice.choice([block(order, 6, struct.pack(order + "I", number) + rest),
                                  block(order, 2, struct.pack(order + "HH", number, 0) + rest),
                                  block(order, 3, struct.pack(order + "I", len(FRAME)) + FRAME),
                                  block(order, 4, bytes(4))]))
    return b"".join(parts)


def test_times_and_lengths_are_those_that_tshark_finds(weft):
    dice = random.Random(1)
    Path("in.pcapng").write_bytes(b"".join(section(order, dice) for order in "<><"))
    theirs = [(int(Decimal(frame.get("frame.time_epoch", 0)) * SECOND), int(frame["frame.len"]),
               int(frame["frame.cap_len"]))
              for frame in tshark("in.pcapng", "frame.time_epoch", "frame.len", "frame.cap_len")]
    assert len(theirs) > 30
    assert [(frame["time_ns"], frame["length"], frame.get("captured", frame["length"]))
            for frame in decoded(weft, "in.pcapng")] == theirs


def test_what_mergecap_writes_is_decoded_and_replayed(weft):
    write_pcap("a.pcap", [(START, FRAME), (START + 3000, FRAME)])
    write_pcap("any.pcap", [(START + 1000, FRAME)], link_type=LINUX_COOKED)
    write_pcap("b.pcap", [(START + 2000, FRAME)], unit=1000)
    short_snap = bytearray(Path("b.pcap").read_bytes())
    struct.pack_into("<I", short_snap, 16, 65535)
    Path("b.pcap").write_bytes(short_snap)
    subprocess.run(["mergecap", "-w", "all.pcapng", "any.pcap", "a.pcap", "b.pcap"], check=True)

    frames = decoded(weft, "all.pcapng")
    assert [frame["time_ns"] - START for frame in frames] == [0, 1000, 2000, 3000]
    assert ["eth" in frame for frame in frames] == [True, False, True, True]
    assert (frames[1]["link_type"], frames[1]["problems"]) == (LINUX_COOKED, ["not_ethernet"])
    piped = subprocess.run([WEFT, "decode", "-"], input=Path("all.pcapng").read_bytes(), capture_output=True,
                           timeout=120)
    assert piped.stdout.decode().splitlines()[1].endswith("61B link_type 113 [not_ethernet]")

    Path("pair.yaml").write_text("ports: {a: {vlan: 10}, b: {vlan: 10}}")
    done = weft("replay", "pair.yaml", "--in", "a=all.pcapng", "--out", "out")
    assert read_pcap("out/b.pcap") == [(START + time, FRAME) for time in (0, 2000, 3000)]
    assert "all.pcapng: left out 1 frame of interfaces that are not Ethernet" in done.stderr

    subprocess.run(["editcap", "-F", "pcapng", "any.pcap", "any.pcapng"], check=True)
    assert "not Ethernet" in weft("decode", "any.pcapng", status=2).stderr


def test_a_damaged_file_gives_its_whole_frames_and_then_the_cause(weft):
    dice = random.Random(2)
    sound = section("<", dice)
    Path("in.pcapng").write_bytes(sound)
    lines = weft("decode", "in.pcapng").stdout
    for _ in range(10):
        Path("in.pcapng").write_bytes(sound[:dice.randrange(28, len(sound)) | 1])
        done = weft("decode", "in.pcapng", status=2)
        assert lines.startswith(done.stdout) and "cut short or damaged" in done.stderr
    for _ in range(30):
        spoilt = bytearray(sound)
        spoilt[dice.randrange(400)] = dice.choice([0, 255, dice.randrange(256)])
        done = subprocess.run([WEFT, "decode", "-"], input=spoilt, capture_output=True, timeout=120)
        assert done.returncode in (0, 2) and bool(done.stderr) == bool(done.returncode)
