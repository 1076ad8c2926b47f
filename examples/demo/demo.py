"""Two Linux hosts send TCP to a third through two weft switches, three times, with different congestion control."""

import re
import signal
import statistics
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from testbed import Testbed, TestbedError, iperf, isolate

HERE = Path(__file__).resolve().parent
SECONDS = 3
CAROL = "192.168.10.3"
DIAGRAM = f"""\
Two Linux hosts send TCP to a third as fast as they can, for {SECONDS} s a run.

  alice --+
          +-- [ leaf1 ] ==== VXLAN, 1 Gbit/s ==== [ leaf2 ] -- 200 Mbit/s -- carol
  bob ----+

When more arrives than carol's port can send, a queue grows. A switch has three answers:
  drop    discard frames, which TCP must send again
  pause   (PFC) tell the device upstream to wait; switches obey, but Linux hosts do not
  mark    (ECN) flag frames as they pass, so that TCP slows down without a loss
"""
NO_ECN = ("--set", "qos.priorities.3.ecn=false")
RUNS = {"no PFC, no ECN": ("--set", "qos.preset=lossy", *NO_ECN), "PFC only": NO_ECN, "PFC and ECN": ()}


@dataclass
class Outcome:
    mbps: dict[str, float]
    retransmits: int
    idle_ms: float
    loaded_ms: float | None
    peak_queue_bytes: int
    marks: int
    pauses_to_leaf1: int
    pauses_to_hosts: int
    leaf1_paused_ms: float
    drops: Counter[str]
    stalls: int


def run_incast(options: tuple[str, ...]) -> Outcome:
    with Testbed() as bed:
        box1, box2 = bed.box(), bed.box()
        bed.cable(box1, "uplink", box2, "uplink", mtu=1550)  # VXLAN adds 50 bytes
        senders = {"alice": bed.host(box1, "alice", "192.168.10.1/24"), "bob": bed.host(box1, "bob", "192.168.10.2/24")}
        carol = bed.host(box2, "carol", f"{CAROL}/24")
        leaves = {"leaf1": bed.switch(box1, HERE / "leaf1.yaml", *options),
                  "leaf2": bed.switch(box2, HERE / "leaf2.yaml", *options)}
        ports = {"alice": 5201, "bob": 5202}
        for name, host in senders.items():
            host.wait_to_reach(CAROL)
            iperf.listen(bed, carol, ports[name])
        idle_ms = senders["alice"].round_trips(CAROL, "-c 5 -i 0.02")
        if not idle_ms:
            raise TestbedError("carol stopped answering before the load began")
        drops_before = {name: Counter(leaf.show("counters")["drops"]) for name, leaf in leaves.items()}

        clients = {name: iperf.send(bed, host, CAROL, ports[name], SECONDS) for name, host in senders.items()}
        # The same DSCP as the load, so that the pings wait in the same queue.
        ping = bed.start(senders["alice"], "ping", "-n", "-i", 0.05, "-w", SECONDS, "-Q", iperf.LOSSLESS_TOS, CAROL)
        reports = {name: iperf.result(client) for name, client in clients.items()}
        ping.stop(signal.SIGINT)
        loaded_ms = [float(time) for time in re.findall(r"time=([\d.]+) ms", ping.stdout)]

        counters = {name: leaf.show("counters") for name, leaf in leaves.items()}
    queues = {(leaf, port): values["priorities"]["3"]
              for leaf in counters for port, values in counters[leaf]["ports"].items()}
    return Outcome(
        mbps={name: report["sum_received"]["bits_per_second"] / 1e6 for name, report in reports.items()},
        retransmits=sum(report["sum_sent"]["retransmits"] for report in reports.values()),
        idle_ms=statistics.median(idle_ms),
        loaded_ms=statistics.median(loaded_ms) if loaded_ms else None,
        peak_queue_bytes=max(queue["peak_queue_bytes"] for queue in queues.values()),
        marks=sum(queue["ecn_marked"] for queue in queues.values()),
        pauses_to_leaf1=queues["leaf2", "uplink"]["pauses_sent"],
        pauses_to_hosts=sum(queues["leaf1", name]["pauses_sent"] for name in senders),
        leaf1_paused_ms=queues["leaf1", "uplink"]["paused_us"] / 1000,
        drops=Counter({f"{reason} at {leaf}": frames for leaf in counters
                       for reason, frames in (Counter(counters[leaf]["drops"]) - drops_before[leaf]).items()}),
        stalls=sum(worker["stalls"] for leaf in counters.values() for worker in leaf["workers"]))


def narrate(outcome: Outcome) -> list[str]:
    """Says only what the counters show."""
    lines = []
    if outcome.marks:
        lines.append(f"The switches marked {outcome.marks:,} frames to ask the senders to slow down.")
    if outcome.pauses_to_leaf1:
        lines.append(f"leaf2 sent leaf1 {outcome.pauses_to_leaf1:,} pauses, "
                     f"and leaf1 held its uplink for {outcome.leaf1_paused_ms:,.0f} ms in all.")
    if outcome.pauses_to_hosts:
        lines.append(f"leaf1 sent the hosts {outcome.pauses_to_hosts:,} pauses, which Linux ignores.")
    reasons = ", ".join(f"{frames:,} for {reason}" for reason, frames in outcome.drops.most_common())
    lines.append(f"Frames were dropped: {reasons}." if reasons else "No frame was dropped.")
    if outcome.stalls:
        lines.append(f"Times that a switch fell behind for want of a CPU: {outcome.stalls:,}.")
    return lines


def column(outcome: Outcome) -> dict[str, str]:
    return {
        "Throughput, Mbit/s": f"{sum(outcome.mbps.values()):.0f}",
        "  alice + bob": " + ".join(f"{mbps:.0f}" for mbps in outcome.mbps.values()),
        "Round trip when idle, ms": f"{outcome.idle_ms:.1f}",
        "Round trip under load, ms": "no reply" if outcome.loaded_ms is None else f"{outcome.loaded_ms:.1f}",
        "Longest queue, KB": f"{outcome.peak_queue_bytes / 1000:,.0f}",
        "Frames marked (ECN)": f"{outcome.marks:,}",
        "Pauses sent (PFC)": f"{outcome.pauses_to_leaf1 + outcome.pauses_to_hosts:,}",
        "Frames dropped": f"{outcome.drops.total():,}",
        "TCP segments sent again": f"{outcome.retransmits:,}",
    }


def main() -> None:
    isolate()
    print(DIAGRAM)
    columns = []
    for number, (title, options) in enumerate(RUNS.items(), start=1):
        print(f"Run {number}: {title}", flush=True)
        outcome = run_incast(options)
        print("".join(f"  {line}\n" for line in narrate(outcome)))
        columns.append(column(outcome))
    print(" " * 26 + "".join(f"{title:>17}" for title in RUNS))
    for row in columns[0]:
        print(f"{row:26}" + "".join(f"{values[row]:>17}" for values in columns))
    print("\nThe switches' files are examples/demo/leaf1.yaml and leaf2.yaml. Edit them and run this again.")


if __name__ == "__main__":
    try:
        main()
    except TestbedError as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
