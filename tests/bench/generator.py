"""Runs of vhost-load against freshly started switches."""

import contextlib
import json
import os
import signal
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from report import progress
from testbed import WEFT, Namespace, Process, Switch, Testbed, TestbedError, wait_until

HERE = Path(__file__).resolve().parent
VHOST_LOAD = Path(os.environ.get("VHOST_LOAD") or HERE.parents[1] / "build/tests/bench/vhost-load")
FCS_PREAMBLE_AND_GAP = 24
FLOWS_LEARNED_A_SECOND = 100_000  # roughly
LEARNING_PATIENCE = 120
TURNS = 20
WEFT_PEERS = ("weft", "vxlan", "uet")
LEARNED_CASES = ("l2", "encap", "decap")
GENERATOR_CORE = 0
SWITCH_CORE = 1
ON_BOTH_CORES = ("taskset", "--cpu-list", f"{GENERATOR_CORE},{SWITCH_CORE}", WEFT)


@dataclass(frozen=True)
class Load:
    size: int
    flows: int
    sizes: str = ""  # names a blend of sizes, of which `size` is the largest

    def __str__(self) -> str:
        return (self.sizes or f"{self.size} B") + (f", {self.flows:,} flows" if self.flows > 1 else "")

    @property
    def wire_bits(self) -> int:
        return (self.size + FCS_PREAMBLE_AND_GAP) * 8

    def speed_at(self, mpps: float) -> str:
        return f"{mpps * 1e6 * self.wire_bits:.0f}bps"


@dataclass(frozen=True)
class Setup:
    """What one run changes from the usual."""
    seconds: float = 1
    speed: str = ""  # of the egress port
    settings: tuple[str, ...] = ()  # for weft's --set
    options: tuple[object, ...] = ()  # for vhost-load
    topics: tuple[str, ...] = ()  # of `weft show`, each added to the result as show_TOPIC
    files: Mapping[str, bytes] = field(default_factory=dict)  # put beside the sockets before the switch starts
    ovs_config: str = ""


@contextlib.contextmanager
def running_peer(bed: Testbed, box: Namespace, peer: str, case: str) -> Iterator[Process]:
    """Adds the switch's logs to any error."""
    bed.environment.update(WEFT=str(WEFT), PEER_CORE=str(SWITCH_CORE))
    switch = bed.start(box, HERE / "peer", peer, case, bed.folder)
    try:
        switch.wait_for((bed.folder / "ready").exists, f"{peer} to be ready", timeout=180)
        yield switch
    except TestbedError as error:
        logs = "".join(f"\n{log.name}:\n{log.read_text()[-2000:]}" for log in bed.folder.glob("*.log"))
        raise TestbedError(f"{error}{logs}") from None
    finally:
        switch.stop()


def wait_for_learning(weft: Switch, generator: Process, load: Load) -> None:
    """With two ports, flooding looks like forwarding, so only the MAC table shows that the look-ups will be real."""
    def learned_all() -> bool:
        time.sleep(load.flows / FLOWS_LEARNED_A_SECOND)  # the thread that lists the table is the one that fills it
        table = weft.fetch("macs", LEARNING_PATIENCE)
        return table.count(b'"02:0a:00:') == table.count(b'"02:0b:00:') == load.flows

    wait_until(lambda: not generator.running or learned_all(), f"weft to learn {2 * load.flows:,} addresses",
               LEARNING_PATIENCE)


@dataclass(frozen=True)
class Contender:
    peer: str
    case: str
    load: Load
    setup: Setup = Setup()


class Run:
    """A switch and its generator, from the moment that the switch has learned every address."""

    def __init__(self, stack: contextlib.ExitStack, contender: Contender, turns: int = 0) -> None:
        peer, case, load, setup = contender.peer, contender.case, contender.load, contender.setup
        caches_flows = peer == "ovs" or (peer == "weft" and case in ("mix", "route"))
        warmup = 1.2 if caches_flows and load.flows > 1 else 0.2
        bed = stack.enter_context(Testbed())
        bed.environment.update(PEER_SPEED=setup.speed, PEER_SET=" ".join(setup.settings), PEER_ROUTES=str(load.flows),
                               PEER_SIZE=str(load.size), PEER_OVS_CONFIG=setup.ovs_config)
        for name, content in setup.files.items():
            (bed.folder / name).write_bytes(content)
        learned = bed.folder / "learned"
        self._topics = setup.topics
        self._last_words = bed.folder / "sched.log" if peer == "sched" else None
        self._switch = stack.enter_context(running_peer(bed, bed.box(), peer, case))
        stack.callback(self._signal_switch, signal.SIGCONT)
        self._generator = bed.start(bed.box(), VHOST_LOAD, case, bed.folder, "--size", load.size, "--flows", load.flows,
                                    "--dscp", 26, "--ecn", 2, "--seconds", setup.seconds, "--warmup", warmup,
                                    "--turns", turns, "--core", GENERATOR_CORE, "--teach-until", learned,
                                    *setup.options)
        self.weft = Switch(self._switch, bed.folder / "weft.sock")
        if peer in WEFT_PEERS and case in LEARNED_CASES:
            wait_for_learning(self.weft, self._generator, load)
        learned.touch()

    def _signal_switch(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._switch.pid, number)

    def end_turn(self) -> None:
        """Waits, without polling, until the generator stops itself or exits."""
        os.waitid(os.P_PID, self._generator.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        self._signal_switch(signal.SIGSTOP)

    def take_turn(self) -> None:
        self._signal_switch(signal.SIGCONT)
        if not self._generator.running:
            self._generator.output()  # raises its error
        self._generator.send(signal.SIGCONT)
        self.end_turn()

    def result(self) -> Any:
        """vhost-load's, with `frames_per_second` added: its own `mpps` is too coarse for a slow port."""
        self._signal_switch(signal.SIGCONT)
        result = json.loads(self._generator.output())
        result.update({f"show_{topic}": self.weft.show(topic) for topic in self._topics})
        if self._last_words:
            self._switch.stop()
            result.update(json.loads(self._last_words.read_text().splitlines()[-1]))
        result["frames_per_second"] = (result["sent"] - result["lost"]) / result["seconds"]
        return result


def run(peer: str, case: str, load: Load, setup: Setup = Setup()) -> Any:
    with contextlib.ExitStack() as stack:
        return Run(stack, Contender(peer, case, load, setup)).result()


def race(contenders: Mapping[str, Contender]) -> dict[str, Any]:
    """Runs them in short turns, with the others stopped. A virtual machine's speed can halve from one second to the
    next, and this way all of them meet the same seconds."""
    with contextlib.ExitStack() as stack:
        runs = {}
        for name, contender in contenders.items():
            runs[name] = Run(stack, contender, TURNS)
            runs[name].end_turn()
        for _ in range(TURNS):
            for each in runs.values():
                each.take_turn()
        results = {name: each.result() for name, each in runs.items()}
    return results


def race_rounds(work: str, rounds: int, contenders: Mapping[str, Contender]) -> dict[str, list[Any]]:
    """Each contender's result in each round."""
    results: dict[str, list[Any]] = {name: [] for name in contenders}
    for number in range(1, rounds + 1):
        for name, result in race(contenders).items():
            results[name].append(result)
        progress(f"round {number}/{rounds}: {work}: " + ", ".join(
            f"{name} {rates(each)[-1]:.2f}" for name, each in results.items()) + " Mpps")
    return results


def rates(runs: list[Any]) -> list[float]:
    return [run["frames_per_second"] / 1e6 for run in runs]


def race_mpps(work: str, rounds: int, contenders: Mapping[str, Contender]) -> dict[str, list[float]]:
    return {name: rates(runs) for name, runs in race_rounds(work, rounds, contenders).items()}


def mpps(peer: str, case: str, load: Load, setup: Setup = Setup()) -> float:
    return float(run(peer, case, load, setup)["frames_per_second"] / 1e6)
