"""How long weft run takes to start, answer, lose half its ports and stop, with few ports and ten times as many.

These are times on the wall, since most of them is waiting for the kernel.
"""

import json
import time
from collections.abc import Callable
from statistics import median

from file_commands import add_growth
from report import Report
from testbed import Testbed, TestbedError

# DPDK's own drivers have at most 32 ports.
USUAL_PORTS = {"af_packet": 48, "tap": 48, "vhost": 48, "memif": 3}


def seconds_for(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def time_one_run(kind: str, count: int) -> dict[str, float]:
    with Testbed() as bed:
        box = bed.box()
        names = [f"p{n}" for n in range(count)]
        if kind == "af_packet":
            batch = "".join(f"link add name {name} up type veth peer name x{name}\n" for name in names)
            box.ip(f"-batch {bed.write_config(batch)}")
        config = json.dumps({"qos": {"preset": "lossy"}, "ports": {
            name: {"attach": f"{kind}:{name}", "vlan": 10, "mtu": 1500} for name in names}})
        switch = bed.launch(box, config)

        def stop() -> None:
            if status := bed.stop(switch):
                raise TestbedError(f"weft run stopped with status {status}:\n{switch.process.stderr}")

        removals = [f"--unset=ports.{name}" for name in names[::2]]
        times = {"start": seconds_for(switch.wait_until_ready),
                 "show ports": seconds_for(lambda: switch.table("ports")),
                 "remove half": seconds_for(lambda: switch.command("config", "apply", *removals)),
                 "add them again": seconds_for(lambda: switch.command("config", "apply")),
                 "stop": seconds_for(stop)}
    return times


def measure(rounds: int) -> Report:
    report = Report(f"Starting and stopping, on the wall: the median of {rounds}")
    for kind, count in USUAL_PORTS.items():
        usual, large = ([time_one_run(kind, size) for _ in range(rounds)] for size in (count, 10 * count))
        for step in usual[0]:
            add_growth(report, f"{step}, {kind} ports", count, median(run[step] for run in usual),
                       median(run[step] for run in large))
    return report
