"""A real ib_write_bw incast on a live fabric, three times, with different congestion control."""

import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from testbed import Lab, TestbedError, iperf, perftest

LAB = Path(__file__).resolve().parent / "lab.yaml"
SECONDS = 4
SLOWER_BY = 4
MOST_DILATION = 16
SENDERS = ("h0", "h1", "h2")
DIAGRAM = f"""\
Debian's ib_write_bw runs on Linux hosts of a live EVPN fabric, for {SECONDS} s a run.

  h0 h1 h2 --+          +-- spine0 --+          +-- h4   three write to one: an incast
             +-- leaf0 -+            +- leaf1 --+
        h3 --+          +-- spine1 --+          +-- h5   a bystander writes to another

Hosts' links are 300 Mbit/s, and the rest 1 Gbit/s.
"""
RUNS = {"PFC alone": ("--set", "hosts.congestion=none"), "DCQCN": (), "UET": ("--set", "transport=uet")}


@dataclass
class Outcome:
    incast: list[float]
    bystander: float
    round_trips: list[float]
    peak_queue_bytes: int
    fabric_pauses: int
    host_pauses: int
    marks: int
    cnps: int
    trims: int
    drops: int
    late_ms: float
    dilation: int


def run_incast(options: tuple[str, ...]) -> Outcome:
    # Several queue pairs each, so that ECMP puts every sender on both spines.
    command = ("ib_write_bw", "--duration", SECONDS, "--qp", 4, "--tx-depth", 16)
    with Lab(LAB, *options) as lab:
        runs = perftest.start(lab, "h4", SENDERS, *command) + perftest.start(lab, "h5", ["h3"], *command)
        # The same DSCP as the load, so that the pings wait in the same queues.
        ping = lab.start("h3", "ping", "-i", 0.2, "-w", SECONDS, "-Q", iperf.LOSSLESS_TOS, "h5")
        *incast, bystander = (run.megabits() for run in runs)
        ping.wait()
        round_trips = [float(time) for time in re.findall(r"time=([\d.]+) ms", ping.stdout)]
        counters, queues = lab.show("counters"), lab.show("queues")
        lab.down()
    to_hosts = sum(queue["pauses_sent"] for queue in queues if queue["port"].startswith("h"))
    dilation = counters["dilation"]
    return Outcome([dilation * megabits for megabits in incast], dilation * bystander,
                   [time / dilation for time in round_trips], max(queue["peak_queue_bytes"] for queue in queues),
                   counters["pauses"] - to_hosts, to_hosts, counters["ecn_marked"], counters["cnps"], counters["trims"],
                   sum(counters["drops"].values()), counters["late_us"] / 1000, dilation)


def run_all(slower: tuple[str, ...] = ()) -> dict[str, Outcome]:
    """If PFC alone sends no pause, this machine cannot outrun the links, and all starts again in slower time."""
    outcomes = {}
    for title, options in RUNS.items():
        print(f"Running {title}...", file=sys.stderr, flush=True)
        outcome = outcomes[title] = run_incast(options + slower)
        pauses = outcome.fabric_pauses + outcome.host_pauses
        if title == "PFC alone" and pauses == 0 and outcome.dilation < MOST_DILATION:
            print("This machine did not fill a link, so the lab's time is slowed.", file=sys.stderr)
            return run_all(("--dilation", str(SLOWER_BY * outcome.dilation)))
    return outcomes


def column(outcome: Outcome) -> dict[str, str]:
    return {
        "Incast, Mbit/s": f"{sum(outcome.incast):.0f}",
        "  h0 + h1 + h2": " + ".join(f"{megabits:.0f}" for megabits in outcome.incast),
        "Bystander, Mbit/s": f"{outcome.bystander:.0f}",
        "Bystander's ping, ms": f"{statistics.median(outcome.round_trips):.1f}" if outcome.round_trips else "no reply",
        "Longest queue, KB": f"{outcome.peak_queue_bytes / 1000:,.0f}",
        "Pauses between switches": f"{outcome.fabric_pauses:,}",
        "Pauses to hosts": f"{outcome.host_pauses:,}",
        "Frames marked (ECN)": f"{outcome.marks:,}",
        "CNPs": f"{outcome.cnps:,}",
        "Frames dropped": f"{outcome.drops:,}",
    }


def main() -> None:
    print(DIAGRAM)
    outcomes = run_all()
    columns = [column(outcome) for outcome in outcomes.values()]
    print(" " * 24 + "".join(f"{title:>17}" for title in RUNS))
    for row in columns[0]:
        print(f"{row:24}" + "".join(f"{values[row]:>17}" for values in columns))
    if (dilation := outcomes["PFC alone"].dilation) > 1:
        print(f"\nThe lab ran {dilation} times slower than the wall's clock. The figures are in the lab's own time.")
    for title, outcome in outcomes.items():
        if outcome.late_ms > 10 * SECONDS:
            print(f"\nUnder {title} this machine fell {outcome.late_ms:.0f} ms behind, which lowers the rates.")
    print("\nThe fabric is examples/demo/lab.yaml. Edit it and run this again.")


if __name__ == "__main__":
    try:
        main()
    except TestbedError as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
