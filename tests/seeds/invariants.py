"""What must hold of a run. Each invariant says when it applies, and lists what breaks it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cases import Case
from dice import Map

OVERRUNS = {"headroom_overrun", "credit_overrun"}
NO_ROOM = {"buffer_full", "queue_full", "wred", "uet_window_full", "host_buffer_full"}
# Where a link is down, frames loop or are flooded for a while, and routers send ICMP errors to VTEPs.
NO_WAY = {"link_down", "no_route", "vxlan_no_route", "ttl_expired", "nowhere_to_flood", "split_horizon",
          "vxlan_unknown_vtep", "uet_unknown_vtep", "uet_peer_lost", "host_other_mac", "icmp_error"}
# Repeats, and what the edge transport sends again.
NO_LOSS = {"host_stale_connection", "host_qp_in_error", "uet_stale_connection", "uet_duplicate", "uet_receiver_full"}


@dataclass
class Invariant:
    name: str
    applies: Callable[[Case, Map], bool]
    breaches: Callable[[Case, Map], Iterator[str]]


def has_fault(case: Case, *effects: str) -> bool:
    return any(effect in fault for fault in case.faults for effect in effects)


def has_deadlock(result: Map) -> bool:
    return any(finding["kind"] == "pfc_deadlock" for finding in result["findings"])


def is_deadlocked_for_good(case: Case, result: Map) -> bool:
    return has_deadlock(result) and case.watchdog is False


def is_allowed(case: Case, flow: Map) -> bool:
    """A flow that goes up a reduction tree comes back to its own host."""
    return bool(flow["from"] == flow["to"]) or case.setup.may_talk(flow["from"], flow["to"])


def may_overrun(case: Case, switch: str) -> bool:
    """Whether more can reach the switch, after it has asked for a stop, than its headroom was sized for."""
    for fault in case.faults:
        upsets = {"delay", "duplicate", "reorder"} & set(fault) or fault.get("drop", {}).get("match") == "pause"
        if upsets and switch in fault["link"].split("-"):
            return True
    return any((host, switch) in case.fabric.speeds for host in case.setup.deaf)


def lossless_drops(case: Case, result: Map) -> Iterator[str]:
    for switch, counters in result["switches"].items():
        for reason in sorted(OVERRUNS & set(counters["drops"])):
            if not may_overrun(case, switch):
                yield f"{switch} dropped {counters['drops'][reason]} as {reason}"
    forbidden = set(NO_ROOM) if case.setup.lossless else set()
    if case.reduces_in_network and result["retransmits"] > 0:
        forbidden.discard("queue_full")  # a port holds only so many of a tree's repeats
    if case.setup.has_edge_transport and "routing" in case.lab and has_fault(case, "down"):
        forbidden -= {"buffer_full", "queue_full", "wred"}  # while EVPN lacks a MAC, its frames flood as plain VXLAN
    if case.setup.deaf:
        forbidden.discard("host_buffer_full")
    for reason in sorted(forbidden & set(result["drops"])):
        yield f"{result['drops'][reason]} dropped as {reason} in a lossless fabric"


def unexplained_frames(case: Case, result: Map) -> Iterator[str]:
    explained = OVERRUNS | NO_ROOM | NO_LOSS  # the first two are for lossless_drops() to judge
    if has_fault(case, "down"):
        explained |= NO_WAY
    if has_fault(case, "loss", "drop"):
        explained |= {"fault_loss"}
    if any(fault.get("loss") == "100%" and "until" not in fault for fault in case.faults):
        explained |= {"uet_peer_lost"}  # the link stays up, and may be the only way to a VTEP
    if has_fault(case, "pause_storm") or has_deadlock(result) or case.watchdog:
        explained |= {"pfc_watchdog"}
    if not all(is_allowed(case, flow) for flow in result["flows"]):
        explained |= {"partition_violation", "host_bad_partition"}
    for reason in sorted(set(result["drops"]) - explained):
        yield f"{result['drops'][reason]} dropped as {reason}, for which the lab gives no cause"
    for switch, counters in result["switches"].items():
        totals = counters["totals"]
        came = totals["received"] + totals["generated"] + totals["copied"]
        went = totals["sent"] + totals["consumed"] + totals["dropped"] + totals["in_flight"]
        if came != went:
            yield f"{came} frames came to {switch}, and it accounts for {went}"


def wrong_deliveries(case: Case, result: Map) -> Iterator[str]:
    if result["verified"]["errors"] > 0:
        yield " ".join(finding["text"] for finding in result["findings"] if finding["kind"] == "corruption")
    placed, acknowledged = result["verified"]["bytes"], sum(flow["delivered_bytes"] for flow in result["flows"])
    if placed < acknowledged or (placed > acknowledged and result["flows_done"] == result["flows_total"]):
        yield f"{placed} bytes were placed, and {acknowledged} acknowledged"
    jobs = [job for job in result["jobs"] if not job["name"].endswith("checkpoint")]
    for entry, job in zip(case.lab["workload"], jobs, strict=True):
        if "flows" not in entry or "stop" in entry:
            continue
        for flow in result["flows"][job["first_flow"]:][:job["flows"]]:
            if flow["state"] == "done" and flow["delivered_bytes"] != entry["size"]:
                yield f"flow {flow['id']} was done after {flow['delivered_bytes']} of {entry['size']} bytes"


def crossings(case: Case, result: Map) -> Iterator[str]:
    if result["audit"]["foreign_frames"] > 0:
        yield f"{result['audit']['foreign_frames']} frames reached a host of another tenant"
    for flow in result["flows"]:
        if flow["delivered_bytes"] > 0 and not is_allowed(case, flow):
            yield f"flow {flow['id']} got through from {flow['from']} to {flow['to']}"


def can_come_to_rest(case: Case, result: Map) -> bool:
    return bool(result["ended"] == "done") and not is_deadlocked_for_good(case, result)


def leftovers(case: Case, result: Map) -> Iterator[str]:
    left = result["audit"]["leftovers"]
    if left is None or any(left.values()):
        yield f"the fabric still held {left}"


def heals(case: Case) -> bool:
    """Whether the faults that never end surely leave every host a way to every other."""
    lasting = [fault for fault in case.faults if "until" not in fault]
    if any("pause_storm" in fault or fault.get("loss") in ("10%", "100%") for fault in lasting):
        return False
    dead = {tuple(fault["link"].split("-")) for fault in lasting if "down" in fault}
    return not dead or (len(dead) == 1 and case.fabric.survives_without(*dead) and not case.reduces_in_network)


def may_collapse(case: Case, result: Map) -> bool:
    """Go-back-N through a queue that overflows can lose the same packet on every try."""
    goes_back = case.setup.transport != "uet" or case.lab["hosts"].get("delivery") == "rod"
    return goes_back and bool(result["trims"] or (NO_ROOM | OVERRUNS) & set(result["drops"]))


def may_outlast_retries(case: Case) -> bool:
    """UET gives up after some 500 round trips, which over the shortest links is less than a brief outage."""
    is_hasty = case.setup.transport == "uet" and "timeout" not in case.lab["hosts"]
    return is_hasty and case.fabric.topology["delay"] in ("0ns", "50ns") and has_fault(case, "down", "loss")


def is_progress_due(case: Case, result: Map) -> bool:
    is_excused = "duration" in case.lab or has_deadlock(result) or may_collapse(case, result)
    return heals(case) and not is_excused and not may_outlast_retries(case)


def unfinished_flows(case: Case, result: Map) -> Iterator[str]:
    for flow in result["flows"]:
        if flow["state"] != "done" and is_allowed(case, flow) and flow["start_us"] >= case.calm_from:
            yield f"flow {flow['id']} from {flow['from']} to {flow['to']} is {flow['state']} {flow.get('error', '')}"


def must_finish_or_fail(case: Case, result: Map) -> bool:
    """A host that is paused for ever runs no timer, and a reduction has no limit to its retries."""
    may_wait = has_fault(case, "pause_storm") or case.reduces_in_network or case.has_credits
    return "duration" not in case.lab and not is_deadlocked_for_good(case, result) and (heals(case) or not may_wait)


def silent_stalls(case: Case, result: Map) -> Iterator[str]:
    """The rest of a job may wait for a flow that has failed."""
    for job in result["jobs"]:
        states = {flow["state"] for flow in result["flows"][job["first_flow"]:][:job["flows"]]}
        if "stuck" in states and not (job["collectives"] and any("error" in flow for flow in result["flows"])):
            yield f"flows of {job['name']} have neither finished nor failed"


def impossible_times(case: Case, result: Map) -> Iterator[str]:
    if result["flows_done"] == result["flows_total"] and result["finish_us"] < result["ideal_us"]:
        yield f"the run ended at {result['finish_us']} us, before its ideal of {result['ideal_us']}"
    for flow in result["flows"]:
        if flow["state"] == "done" and flow["finish_us"] - flow["start_us"] < flow["ideal_us"] - 1e-6:
            yield f"flow {flow['id']} beat its ideal of {flow['ideal_us']} us"


INVARIANTS = [
    Invariant("no lossless drop", lambda case, result: case.setup.lossless or bool(result["pauses"]), lossless_drops),
    Invariant("frames accounted for", lambda case, result: True, unexplained_frames),
    Invariant("exactly once", lambda case, result: bool(result["verified"]["bytes"] or result["flows_done"]),
              wrong_deliveries),
    Invariant("tenant isolation", lambda case, result: len(case.setup.groups) > 1, crossings),
    Invariant("buffers returned", can_come_to_rest, leftovers),
    Invariant("progress", is_progress_due, unfinished_flows),
    Invariant("no silent stall", must_finish_or_fail, silent_stalls),
    Invariant("no faster than ideal", lambda case, result: bool(result["flows_done"]), impossible_times),
]
