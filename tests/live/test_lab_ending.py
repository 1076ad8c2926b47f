"""How weft up ends: what it says of the bytes that crossed, its status and its report."""

import json
import os
import re
import subprocess

import pytest
from documentation import block_starting
from labs import FABRIC, IS_SANITISED, assert_perftest
from testbed import WEFT
from topologies import bridged

PING = "weft exec h0 -- ping -q -c {count} -i 0.002 -s 8000 -w 25 h2"
WRITES = """weft exec h2 -- ib_write_bw -n 10 -u 20 &
until weft exec h2 -- ss -Hltn | grep -q 18515; do sleep 0.02; done
weft exec h0 -- ib_write_bw -n 10 -u 20 h2 && wait"""


@pytest.fixture
def weft(tmp_path):
    (tmp_path / "fabric.yaml").write_text(FABRIC)

    def run(*arguments):
        return subprocess.run([WEFT, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=120,
                              env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0", "WEFT_RUNTIME_DIR": str(tmp_path)})
    return run


def crossed(done):
    [counts] = re.findall(r"^weft: ([\d,]+) bytes crossed the fabric as RDMA, and ([\d,]+) bytes otherwise$",
                          done.stderr, re.MULTILINE)
    assert "crossed" not in done.stdout
    return [int(count.replace(",", "")) for count in counts]


def data_of(page):
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', page.read_text())[1])


def test_rdma_is_counted_to_the_byte_and_meets_the_requirement(weft):
    done = weft("up", "fabric.yaml", "--require-rdma", "--", WRITES)
    rdma, other = crossed(done)
    assert (done.returncode, rdma) == (0, 10 * 65536) and 0 < other < 50_000
    assert "fallen back" not in done.stderr


def test_a_job_that_used_only_the_kernel_is_warned_of(weft):
    done = weft("up", "fabric.yaml", "--", PING.format(count=20))
    rdma, other = crossed(done)
    assert (done.returncode, rdma) == (0, 0) and other >= 2 * 20 * 8000
    assert "weft: warning: NONE of the traffic used RDMA" in done.stderr


@pytest.mark.parametrize("script, status", [(PING.format(count=1), 1), ("exit 7", 7)], ids=["passes", "fails"])
def test_without_rdma_the_requirement_fails_a_script_that_has_not_failed_itself(weft, script, status):
    done = weft("up", "fabric.yaml", "--require-rdma", "--", script)
    assert done.returncode == status and "no RDMA payload crossed a link" in done.stderr


@pytest.mark.parametrize("options, cause", [(["--require-rdma", "--detach"], "remove --detach"),
                                            (["--report", "missing/page.html"], "its folder is missing"),
                                            (["--report", "fabric.yaml"], "that is the lab's file")])
def test_options_that_cannot_work_are_refused_before_the_lab_starts(weft, options, cause):
    done = weft("up", "fabric.yaml", *options)
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_the_report_has_the_findings_that_the_lab_gave(up, tmp_path):
    lab = up(FABRIC + "faults: [{link: leaf0-spine0, delay: 100us}]\n", "--report", tmp_path / "page.html")
    assert_perftest(lab, "ib_write_bw", "-u", 20)
    findings = lab.show("findings")
    lab.down()
    [run] = data_of(tmp_path / "page.html")["runs"]
    assert run["findings"][0] == findings[0] and findings[0]["links"] == ["leaf0-spine0"]
    assert run["live"]["rdma_bytes"] == 20 * 65536
    assert [pair["process"] for pair in run["live"]["queue_pairs"]] == ["ib_write_bw"] * 2
    assert max(run["detail"]["timeline"]["delivered_gbps"]) > 0


def test_a_switch_is_not_asked_for_a_labs_topics(bed, weft):
    socket = bridged(bed).switch.socket
    for topic in ("qps", "faults", "findings"):
        done = weft("show", topic, "--socket", socket)
        assert done.returncode == 2 and f"{topic} is a topic of a lab" in done.stderr


@pytest.mark.skipif(IS_SANITISED, reason="MPI's memory hooks bypass a sanitiser's own")
def test_the_mpi_example_has_right_sums_and_its_bad_link_is_named(weft, tmp_path):
    assert weft("example", "mpi").stdout.split() == ["lab.yaml", "allreduce.c", "job.sh"]
    [command] = block_starting("docs/first-live-lab.md", "weft up examples/mpi").commands
    done = weft(*command.replace("examples/mpi/", "").split()[1:])
    assert done.returncode == 0, done.stdout + done.stderr
    assert "right sums on 2 ranks" in done.stdout
    assert re.search(r"^- (leaf1-spine0|spine0-leaf1) lost \d+ of", done.stdout, re.MULTILINE)
    assert crossed(done)[0] >= 2 * 3 * (4 << 20)
    [run] = data_of(tmp_path / "report.html")["runs"]
    assert [set(finding["links"][0].split("-")) for finding in run["findings"] if finding["fault"]] == [
        {"leaf1", "spine0"}]
