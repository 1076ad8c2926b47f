"""Output files appear whole or not at all, whatever runs beside the command and however it ends."""

import contextlib
import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from captures import START, contents, read_pcap, write_pcap
from conftest import WEFT

LAB = "topology: {shape: star, hosts: 2}\nworkload: {pattern: flow, from: h0, to: h1, size: %s}"
# With so few descriptors, drafts have hidden names, as on a file system that has no nameless files.
DESCRIPTORS = pytest.mark.parametrize("descriptors", [1024, 32], ids=["nameless", "hidden"])


def frame(mark):
    return b"\xff" * 6 + b"\2\0\0\0\0\1\x88\xb6" + bytes([mark]) * 46


def write_switch(ports):
    Path("switch.yaml").write_text(json.dumps({"ports": {f"p{n}": {"vlan": 10} for n in range(ports)}}))


def limited_to(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@contextlib.contextmanager
def replay_under_way(mark, descriptors):
    """It has opened its outputs and read frames, and ends when its standard input is closed."""
    write_pcap("in.pcap", [(START + n * 1000, frame(mark)) for n in range(3000)])
    with subprocess.Popen([WEFT, "replay", "switch.yaml", "--in", "p0=/dev/stdin", "--out", "out/run"],
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          preexec_fn=limited_to(descriptors, descriptors)) as run:
        run.stdin.write(Path("in.pcap").read_bytes())  # more than a pipe holds
        run.stdin.flush()
        yield run


def finish(run):
    run.stdin.close()
    return run.wait(timeout=120)


@DESCRIPTORS
def test_two_runs_at_once_each_leave_their_own_whole_files(weft, descriptors):
    write_switch(3)
    with replay_under_way(1, descriptors) as first, replay_under_way(2, descriptors) as second:
        for run, mark in ((second, 2), (first, 1)):
            assert finish(run) == 0
            for port in ("p1", "p2"):
                assert [data for _, data in read_pcap(f"out/run/{port}.pcap")] == [frame(mark)] * 3000
    assert sorted(os.listdir("out/run")) == ["p0.pcap", "p1.pcap", "p2.pcap"]


@DESCRIPTORS
def test_a_run_that_is_stopped_does_not_cost_another_its_folder(weft, descriptors):
    write_switch(2)
    with replay_under_way(1, descriptors) as first, replay_under_way(2, descriptors) as second:
        first.terminate()
        first.wait(timeout=120)
        assert finish(second) == 0
    assert len(read_pcap("out/run/p1.pcap")) == 3000


@pytest.mark.parametrize("number, descriptors", [
    *((number, descriptors) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) for descriptors in (1024, 32)),
    (signal.SIGKILL, 1024)])
def test_a_signal_leaves_the_last_runs_files_and_no_others(weft, number, descriptors):
    write_switch(3)
    with replay_under_way(1, descriptors) as run:
        assert finish(run) == 0
    earlier = contents("out/run")
    with replay_under_way(2, descriptors) as run:
        run.send_signal(number)
        assert run.wait(timeout=120) == -number
    assert contents("out/run") == earlier


def test_a_signal_leaves_no_empty_folder(weft):
    write_switch(2)
    with replay_under_way(1, 32) as run:
        assert len(os.listdir("out/run")) == 2
        run.terminate()
        run.wait(timeout=120)
    assert not Path("out").exists()


def test_a_lab_that_is_killed_leaves_nothing(weft):
    Path("lab.yaml").write_text(LAB % "1GB")
    with subprocess.Popen([WEFT, "sim", "lab.yaml", "--capture=h0-leaf0=link.pcap", "--capture=h1-leaf0=/dev/stdout"],
                          stdout=subprocess.PIPE) as run:
        assert len(run.stdout.read(1000)) == 1000
        run.kill()
    assert os.listdir() == ["lab.yaml"]


def test_a_lock_that_the_user_holds_on_the_folder_only_delays_a_run(weft):
    Path("out").mkdir()
    subprocess.run(["flock", "out", WEFT, "example", "incast", "--out", "out"], check=True, timeout=120)
    assert os.listdir("out") == ["incast.yaml"]


def test_a_file_may_have_the_longest_name(weft):
    Path("lab.yaml").write_text(LAB % "1")
    weft("sim", "lab.yaml", "--capture", "h0-leaf0=" + "n" * 255)
    assert read_pcap("n" * 255)
    assert "too long" in weft("sim", "lab.yaml", "--capture", "h0-leaf0=" + "n" * 256, status=2).stderr


def test_replay_takes_every_port_under_the_usual_limit_on_descriptors(weft):
    write_switch(1024)
    write_pcap("in.pcap", [(START, frame(1))])
    subprocess.run([WEFT, "replay", "switch.yaml", "--in", "p0=in.pcap", "--out", "out"], check=True, timeout=120,
                   stdout=subprocess.DEVNULL, preexec_fn=limited_to(1024, 2048))
    assert len(os.listdir("out")) == 1024 and len(read_pcap("out/p1023.pcap")) == 1
