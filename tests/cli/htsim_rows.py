"""The runs that were made with htsim, the Ultra Ethernet Consortium's simulator, as labs. docs/fidelity.md has the
set-up. Run this file to print the table there."""

import json
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from conftest import ROOT, WEFT
from labs import flow, incast, leaf_spine

PAIRS = re.findall(r"(\d+)->(\d+)", (ROOT / "tests/fixtures/uet/permutation-128.cm").read_text())
PERMUTATION = [flow([f"h{pair[0]}" for pair in PAIRS], [f"h{pair[1]}" for pair in PAIRS], 2_000_000)]
HOSTS = {"single": {"paths": "single"}, "oblivious": {"paths": "oblivious"}, "reps": {},
         "reps, echoed": {"recycle": "echoed"},
         "rccc": {"congestion": "rccc", "paths": "oblivious"}}


def scenario(workload, spines=8, slow_leaves=0):
    """A slow link has a quarter of the speed, and of each threshold."""
    quartered = {"qos": {"base_rtt": "2345ns"}}
    slow = [f"leaf{leaf}" for leaf in range(slow_leaves)]
    return {"topology": leaf_spine(16, spines, 8), "transport": "uet", "workload": workload,
            "faults": [{"link": f"{leaf}-spine0", "speed": "25G"} for leaf in slow],
            "nodes": {"spine0": {"ports": {leaf: quartered for leaf in slow}},
                      **{leaf: {"ports": {"spine0": quartered}} for leaf in slow}}}


# For each way of sending, when htsim's last flow ended, in microseconds: the median of five seeds, or on one path the
# range.
ROWS = {
    "incast 15 to 1": (scenario([incast([f"h{8 * leaf}" for leaf in range(1, 16)], "h0", 2_000_000)]),
                       {"single": (2459, 2484), "oblivious": 2463, "reps": 2468, "rccc": 2465}),
    "incast 64 to 1": (scenario([incast("h64-h127", "h0", 2_000_000)]),
                       {"single": (10482, 10497), "oblivious": 10491, "reps": 10491, "rccc": 10527}),
    "permutation": (scenario(PERMUTATION), {"single": (693, 727), "oblivious": 196, "reps": 194, "rccc": 192}),
    "permutation 2:1": (scenario(PERMUTATION, spines=4),
                        {"single": (843, 1022), "oblivious": 405, "reps": 383, "rccc": 372}),
    "one slow uplink": (scenario(PERMUTATION, slow_leaves=1),
                        {"single": (707, 2026), "oblivious": 316, "reps": 251, "rccc": 209}),
    "one slow spine": (scenario(PERMUTATION, slow_leaves=16), {"oblivious": 344, "reps": 284}),
}


def run_row(name, way, seeds):
    """The result for each seed."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "lab.yaml")
        file.write_text(json.dumps({**ROWS[name][0], "hosts": HOSTS[way]}))
        return [json.loads(subprocess.run([WEFT, "sim", file, "--json", "--seed", str(seed)], check=True,
                                          capture_output=True).stdout) for seed in seeds]


def difference(name, way, results):
    """How far the median is from htsim's figure, or from the nearer end of its range, as a share of that."""
    theirs = ROWS[name][1][way.split(",")[0]]
    low, high = theirs if isinstance(theirs, tuple) else (theirs, theirs)
    ours = statistics.median(result["finish_us"] for result in results)
    return ours / min(max(ours, low), high) - 1


if __name__ == "__main__":
    for name, (_, ways) in ROWS.items():
        for way in (way for way in HOSTS if way.split(",")[0] in ways):
            theirs = ways[way.split(",")[0]]
            results = run_row(name, way, range(1, 6))
            ends = sorted(round(result["finish_us"]) for result in results)
            trims = statistics.median(result["trims"] for result in results)
            print(f"| {name} | {way} | {theirs} | {ends[2]} ({ends[0]}-{ends[-1]}) | "
                  f"{difference(name, way, results):+.1%} | {trims} |", flush=True)
