"""What weft sim reads and writes."""

import csv
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import WEFT
from labs import flow, incast, leaf_spine, run_file, simulate, star, write_lab
from scapy.all import IP, Ether, raw, rdpcap
from scapy.contrib.roce import BTH

GOOD = """\
topology: {shape: leaf-spine, leaves: 2, spines: 2, hosts_per_leaf: 2}
workload:
  - {pattern: incast, from: h0-h2, to: h3, size: 1MB}
"""


def busy_lab():
    return write_lab(leaf_spine(2, 2, 3), incast("h0-h4", "h5", "1MB"), hosts={"timeout": "100us"},
                     switches={"qos": {"priorities": {"3": {"xoff": "200KB"}}}},
                     faults=[{"link": "leaf0-h0", "loss": "1%"}],
                     record={"every": "10us", "flows": "all", "queues": ["leaf1-h5"]})


def rows(file):
    return list(csv.DictReader(Path(file).open()))


def test_one_seed_gives_the_same_bytes_whatever_is_kept(weft):
    lab = busy_lab()

    def run(name, seed):
        out = weft("sim", lab, "--json", "--seed", seed, "--capture", f"leaf1-h5={name}.pcap", "--csv", name).stdout
        return [out, Path(f"{name}.pcap").read_bytes(), *(file.read_bytes() for file in sorted(Path(name).iterdir()))]

    first = run("first", 7)
    assert len(first) == 7 and first == run("second", 7)
    assert all(one != other for one, other in zip(first, run("third", 8)))
    assert weft("sim", lab, "--json", "--seed", 7).stdout == first[0]


def test_an_audit_runs_on_unseen_until_the_fabric_is_empty(weft):
    # The flow fails while its frames still wait behind the storm.
    lab = write_lab(star(2), flow("h0", "h1", "100KB"), hosts={"timeout": "20us"},
                    faults=[{"host": "h1", "pause_storm": True}])
    plain, audited = (run_file(weft, lab, "--capture", f"leaf0-h1={name}.pcap", *flags, status=1)
                      for name, flags in [("plain", []), ("audited", ["--verify"])])
    audit = audited.pop("audit")
    assert audited.pop("verified") == {"bytes": 100_000, "errors": 0}
    assert audited == plain and Path("audited.pcap").read_bytes() == Path("plain.pcap").read_bytes()
    assert plain["switches"]["leaf0"]["totals"]["in_flight"] > 0
    assert audit["leftovers"] == {"packet_buffers": 0, "charged_bytes": 0, "queued_bytes": 0, "stopped_queues": 0}


def test_the_result_has_the_fixed_keys(weft):
    result = run_file(weft, busy_lab())
    assert set(result) >= {"format", "seed", "flows_total", "flows_done", "finish_us", "ideal_us", "fct_us", "pauses",
                           "ecn_marked", "cnps", "trims", "retransmits", "edge_retransmits", "drops", "packet_hops",
                           "findings", "flows", "switches"}
    assert {"id", "from", "to", "bytes", "start_us", "finish_us", "ideal_us"} <= set(result["flows"][0])
    times = sorted(each["finish_us"] for each in result["flows"])
    assert result["fct_us"] == {"p50": times[2], "p99": times[4], "max": times[4]}
    queues = [queue for counters in result["switches"].values() for port in counters["ports"].values()
              for queue in port["priorities"].values()]
    assert result["pauses"] == sum(queue["pauses_sent"] for queue in queues) > 0
    assert result["ecn_marked"] == sum(queue["ecn_marked"] for queue in queues) > 0


def test_tshark_and_scapy_agree_with_captures_before_and_after_a_mark(weft):
    result = run_file(weft, busy_lab(), "--capture", "leaf1-h5=after.pcap", "--capture", "h4-leaf1=before.pcap")

    def tshark(file, wanted):
        command = ["tshark", "--disable-protocol", "rpcordma", "-o", "ip.check_checksum:TRUE", "-r", file, "-Y", wanted]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    assert tshark("after.pcap", "_ws.malformed || ip.checksum.status != 1 || !infiniband") == []
    assert len(tshark("after.pcap", "ip.dsfield.ecn == 3")) == result["ecn_marked"] > 0
    assert len(tshark("after.pcap", "infiniband.bth.opcode == 129 && ip.dsfield.dscp == 48")) == result["cnps"] > 0
    assert len(tshark("before.pcap", "macc.cbfc.pause_time.c3 == 65535")) > 0

    def icrcs(file):
        found = {}
        for frame in (frame for frame in rdpcap(file) if BTH in frame):
            again = Ether(raw(frame))
            again[BTH].icrc = None
            assert raw(again) == raw(frame)
            ip, bth = frame[IP], frame[BTH]
            found[ip.src, ip.dst, bth.opcode, bth.psn, bth.dqpn] = bth.icrc, ip.tos & 3
        return found

    before, after = icrcs("before.pcap"), icrcs("after.pcap")
    assert all(after[key][0] == icrc for key, (icrc, _) in before.items() if key in after)
    assert any(ecn == 2 and after[key][1] == 3 for key, (_, ecn) in before.items())


def test_csv_tables_agree_with_the_result(weft):
    result = run_file(weft, busy_lab(), "--csv", "out")
    assert [float(row["finish_us"]) for row in rows("out/flows.csv")] == [each["finish_us"] for each in result["flows"]]
    assert sum(int(row["pauses"]) for row in rows("out/links.csv")) == result["pauses"]
    queue = rows("out/queues.csv")
    assert [float(row["time_us"]) for row in queue[:3]] == [10, 20, 30]
    peak = result["switches"]["leaf1"]["ports"]["h5"]["priorities"]["3"]["peak_queue_bytes"]
    assert 0.8 * peak < max(int(row["queue_bytes"]) for row in queue) <= peak
    assert float(queue[3]["sent_gbps"]) == pytest.approx(100, rel=0.04)
    rates = [float(row["allowed_gbps"]) for row in rows("out/rates.csv") if row["flow"] == "4"]
    assert rates[0] == 100 and min(rates) <= 50


def test_ctrl_c_gives_the_result_so_far(weft):
    lab = write_lab(star(2), flow("h0", "h1", "unlimited"), flow("h1", "h0", "1KB"), duration="1000s")
    command = [WEFT, "sim", lab, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        progress = process.stderr.readline()
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=60)[0])
    assert "1 of 2 flows ended" in progress
    assert (process.returncode, result["ended"], result["flows_done"]) == (1, "interrupted", 1)
    assert result["flows"][0]["delivered_bytes"] > 0


@pytest.mark.parametrize("old, new, line, words", [
    ("to: h3", "to: h9", 3, "there is no host 'h9'; the lab has 4"),
    ("h0-h2", "h0-h3", 3, "h3 would send to itself"),
    ("h0-h2", "h2-h0", 3, "runs backwards"),
    ("1MB", "unlimited", 3, "would never end"),
    ("1MB", "1MB, start: 2ms, stop: 1ms", 3, "stop before it starts"),
    ("1MB", "1MB, flows: 16000000", 3, "48000000 flows"),
    ("incast", "incats", 3, "did you mean 'incast'"),
    ("incast", "poisson", 3, "unknown key 'from'"),
    ("leaves: 2", "leaves: 60000", 1, "over the limit"),
    ("spines: 2, ", "", 1, "spines is missing"),
    ("{shape.*", "{shape: fat-tree, k: 5}", 1, "even number"),
    ("{shape.*", "\n  links:\n  - {ends: [h0, a]}\n  - {ends: [h3, b]}", 4, "no path leads from h0 to h3"),
    ("{shape.*", "\n  links:\n  - {ends: [h0, a]}\n  - {ends: [h0, b]}", 4, "a host has one port"),
    ("{shape.*", "{links: [{ends: [h0, 'a,=b']}]}", 1, "cannot be a name"),
    ("", "faults: [{link: leaf0-leaf1, down: true}]", 4, "there is no link 'leaf0-leaf1'"),
    ("", "faults: [{link: leaf0-spine7, down: true}]", 4, "no host or switch 'spine7'"),
    ("", "faults: [{link: leaf0-spine0}]", 4, "does nothing"),
    ("", "faults: [{link: leaf0-spine0, speed: 400G}]", 4, "faster than its 100G"),
    ("", "record: {queues: [h0-leaf0]}", 4, "write leaf0-h0"),
    ("", "nodes: {leaf9: {}}", 4, "no host or switch 'leaf9'"),
    ("", "nodes: {leaf0: {ports: {h3: {dcqcn: true}}}}", 4, "there is no link 'leaf0-h3'"),
    ("", "nodes: {h0: {rdma_mtu: 1500}}", 4, "not an RDMA MTU"),
    ("", "switches: {qos: {buffer: 10KB}}", 4, "too small to be lossless"),
    ("", "switches: {qoss: {}}", 4, "did you mean 'qos'"),
    ("", "nodes: {leaf0: {congestion: none}}", 4, "nodes.leaf0: unknown key"),
    ("", "nodes: {spine0: {dcqcn: true}}", 4, "spine0 has none"),
    ("", "switches: {vlans: {10: {}}}", 4, "come from its tenants"),
    ("", "faults: [{host: h0, pause_storm: []}]", 4, "names no priority"),
    ("", "hosts: {congestion: {name: dcqcn, gg: 1}}", 4, "unknown key 'gg'"),
    ("", "transport: infiniband\nrouting: bgp", 5, "subnet manager"),
    ("", "hosts: {congestion: nscc}", 4, "add transport: uet"),
    ("", "hosts: {paths: reps}", 4, "balance: adaptive"),
    ("", "transport: uet\nhosts: {congestion: dcqcn}", 5, "UET has no CNPs"),
    ("", "transport: uet\nhosts: {out_of_order: true}", 5, "for RoCE hosts"),
    ("", "transport: uet\nhosts: {delivery: rod, paths: reps}", 5, "rod keeps to one path"),
    ("", "tenants: {red: {hosts: h0}}", 3, "h0 (tenant red) cannot reach"),
    ("", "tenants: {red: {hosts: all}, blue: {hosts: h1}}", 4, "a host has one tenant"),
    ("", "tenants: {red: {hosts: h0, vni: 7}, blue: {hosts: h1, vni: 7}}", 4, "has VNI 7 already"),
    ("", "tenants: {leaf0: {hosts: all}}", 4, "already names hosts"),
    ("", "switches: {overlay: {transport: uet, peers: 10.255.0.1}}", 4, "a lab knows which"),
])
def test_a_bad_lab_is_refused_with_its_line_and_cause(weft, old, new, line, words):
    Path("lab.yaml").write_text(re.sub(old, new, GOOD) if old else GOOD + new)
    for command in (["sim", "lab.yaml", "--csv", "out"], ["check", "lab.yaml"]):
        done = weft(*command, status=2)
        assert f"lab.yaml:{line}: " in done.stderr and words in done.stderr and done.stdout == ""
    assert not Path("out").exists()


def test_a_reader_that_leaves_early_does_not_cost_the_capture(weft):
    Path("lab.yaml").write_text(GOOD)
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([WEFT, "sim", "lab.yaml", "--capture", "leaf0-h0=a.pcap"], stdout=writer, timeout=60)
    os.close(writer)
    assert weft("decode", "a.pcap").stdout


@pytest.mark.parametrize("flags, words", [
    (["--capture", "leaf0-h9=a.pcap"], "there is no link"),
    (["--capture", "leaf0-h0"], "expected LINK=FILE"),
    (["--capture", "leaf0-h0=lab.yaml"], "the lab's file"),
    (["--capture", "leaf0-h0=a.pcap", "--capture", "leaf0-h1=./a.pcap"], "another capture's"),
    (["--capture", "leaf0-h0=a.out", "--report", "a.out"], "a report's"),
    (["--capture", "leaf0-h0=a.out", "--fct", "./a.out"], "a report's"),
    (["--capture", "leaf0-h0=missing/a.pcap"], "No such file"),
    (["--csv", "lab.yaml"], "cannot make this folder"),
    (["--seed", "x"], "not a whole number"),
])
def test_bad_flags_change_nothing(weft, flags, words):
    Path("lab.yaml").write_text(GOOD)
    assert words in weft("sim", "lab.yaml", *flags, status=2).stderr
    assert [file.name for file in Path().iterdir()] == ["lab.yaml"] and Path("lab.yaml").read_text() == GOOD


def test_a_capture_goes_through_a_pipe_or_a_link_and_replaces_neither(weft):
    lab = write_lab(star(2), flow("h0", "h1", 100))
    os.mkfifo("pipe")
    Path("link").symlink_to("target.pcap")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    weft("sim", lab, "--capture", "h0-leaf0=pipe", "--capture", "h0-leaf0=link")
    piped = os.read(reader, 65536)
    os.close(reader)
    assert Path("pipe").is_fifo() and Path("link").is_symlink()
    assert piped == Path("target.pcap").read_bytes() and len(rdpcap("target.pcap")) == 2


def test_a_capture_is_in_order_of_time(weft):
    lab = write_lab(star(2), flow("h0", "h1", "100KB"), flow("h1", "h0", "100KB"))
    weft("sim", lab, "--capture", "h0-leaf0=a.pcap")
    times = [frame.time for frame in rdpcap("a.pcap")]
    assert len(times) > 50 and times == sorted(times)


def test_a_file_as_people_save_it_reads_the_same(weft):
    Path("clean.yaml").write_text(GOOD)
    Path("saved.yaml").write_bytes(b"\xef\xbb\xbf" + GOOD.upper().replace("\n", "\r\n\r\n").encode())
    assert weft("sim", "saved.yaml", "--json").stdout == weft("sim", "clean.yaml", "--json").stdout
    assert weft("check", "saved.yaml").stdout == "saved.yaml: ok: 4 hosts, 4 switches, 8 links, 3 flows\n"


@pytest.mark.parametrize("size", ["1.500", "2.000", "150.000"])
def test_a_size_whose_point_may_group_thousands_is_not_guessed(weft, size):
    assert "write it like 1500 or 1.5KB" in weft("sim", write_lab(star(2), flow("h0", "h1", size)), status=2).stderr


@pytest.mark.parametrize("size, count", [("1500.0", 1500), ("1500.000", 1500), ("512.00", 512), ("512.", 512),
                                         ("256.000000", 256), ("333.33", 333), ("1.500KB", 1500)])
def test_a_size_as_scripts_print_it_is_read(weft, size, count):
    assert simulate(weft, star(2), flow("h0", "h1", size))["flows"][0]["bytes"] == count


@pytest.mark.parametrize("flag, sign", [("--fct", "\n"), ("--report", "<html")])
def test_an_output_may_be_a_pipe(weft, flag, sign):
    lab = write_lab(star(2), flow("h0", "h1", 1500))
    assert weft("sim", lab, flag, "/dev/stdout").stdout.count(sign) > weft("sim", lab).stdout.count(sign)


def test_setting_a_key_of_a_congestion_control_keeps_the_one_that_is_named(weft):
    lab = write_lab(star(2), flow("h0", "h1", 100), hosts={"congestion": "hpcc"})
    shown = weft("check", lab, "--effective", "--json", "--set", "hosts.congestion.min_rate=1G").stdout
    congestion = json.loads(shown)["files"][0]["config"]["hosts"]["h0"]["congestion"]
    assert (congestion["name"], congestion["min_rate"]) == ("hpcc", "1G")
