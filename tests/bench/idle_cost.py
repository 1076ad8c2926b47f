"""What a switch costs while nothing is sent through it."""

import os
import time
from pathlib import Path

from report import Report, verdict
from testbed import Testbed, wait_until

SECONDS = 10  # the kernel reports CPU time in hundredths of a second, so this resolves 0.1%
CPU_PERCENT_LIMIT = 3
MEGABYTES_LIMIT = 100


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure() -> Report:
    with Testbed() as bed:
        box = bed.box()
        alice = bed.host(box, "alice", "10.0.0.1/24")
        bed.host(box, "bob", "10.0.0.2/24")
        switch = bed.switch(box, f"""
            ports:
              alice: {{attach: "af_packet:alice", vlan: 10}}
              bob: {{attach: "af_packet:bob", vlan: 10}}
              vm: {{attach: "vhost:{bed.folder}/vm.sock", vlan: 20}}
              app: {{attach: "memif:{bed.folder}/app.sock", vlan: 30}}
            """)
        # A port that is down may cost nothing, so a second switch holds the other ends.
        bed.switch(bed.box(), f"""
            ports:
              vm: {{attach: "virtio:{bed.folder}/vm.sock", vlan: 20}}
              app: {{attach: "memif:{bed.folder}/app.sock,role=client", vlan: 30}}
            """)
        wait_until(lambda: all(port["link"] == "up" for port in switch.show("ports")), "every link to come up")
        alice.wait_to_reach("10.0.0.2")

        pid = switch.process.pid
        start, cpu_before = time.monotonic(), cpu_seconds(pid)
        time.sleep(SECONDS)
        cpu_percent = 100 * (cpu_seconds(pid) - cpu_before) / (time.monotonic() - start)
        megabytes = resident_megabytes(pid)
        alice.wait_to_reach("10.0.0.2")  # a switch that had died would be cheap too

    report = Report(f"An idle switch with two af_packet ports, a vhost port and a memif port, over {SECONDS} s.")
    for key, label, value, limit in (("cpu_percent", "CPU, % of a core", cpu_percent, CPU_PERCENT_LIMIT),
                                     ("resident_mb", "Resident memory, MB", megabytes, MEGABYTES_LIMIT)):
        report.records.append({"measure": key, "value": value, "limit": limit, "met": value < limit})
        report.rows.append({"Measure": label, "Value": f"{value:.1f}",
                            "Target": f"under {limit}: {verdict(value < limit)}"})
    return report
