"""One run of vhost-load against a freshly started switch."""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from testbed import WEFT, Namespace, Process, Switch, Testbed, TestbedError, wait_until

HERE = Path(__file__).resolve().parent
VHOST_LOAD = Path(os.environ.get("VHOST_LOAD") or HERE.parents[1] / "build/tests/bench/vhost-load")
FCS_PREAMBLE_AND_GAP = 24
FLOWS_LEARNED_A_SECOND = 100_000  # roughly
LEARNING_PATIENCE = 120
GENERATOR_CORE = 0
SWITCH_CORE = 1
ON_BOTH_CORES = ("taskset", "--cpu-list", f"{GENERATOR_CORE},{SWITCH_CORE}", WEFT)


@dataclass(frozen=True)
class Load:
    size: int
    flows: int

    def __str__(self) -> str:
        return f"{self.size} B" + (f", {self.flows:,} flows" if self.flows > 1 else "")

    @property
    def wire_bits(self) -> int:
        return (self.size + FCS_PREAMBLE_AND_GAP) * 8


@dataclass(frozen=True)
class Setup:
    """What one run changes from the usual."""
    seconds: float = 1
    speed: str = ""  # of weft's egress port
    settings: tuple[str, ...] = ()  # for weft's --set
    options: tuple[object, ...] = ()  # for vhost-load
    topics: tuple[str, ...] = ()  # of `weft show`, each added to the result as show_TOPIC


@contextlib.contextmanager
def running_peer(bed: Testbed, box: Namespace, peer: str, case: str) -> Iterator[Process]:
    """Adds the switch's logs to any error."""
    bed.environment.update(WEFT=str(WEFT), PEER_CORE=str(SWITCH_CORE))
    switch = bed.start(box, HERE / "peer", peer, case, bed.folder)
    try:
        switch.wait_for((bed.folder / "ready").exists, f"{peer} to be ready", timeout=60)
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


def run(peer: str, case: str, load: Load, setup: Setup = Setup()) -> Any:
    """vhost-load's result, with `frames_per_second` added: its own `mpps` is too coarse for a slow port."""
    warmup = 1.2 if peer == "ovs" and load.flows > 1 else 0.2  # OVS needs the time to install its flows
    with Testbed() as bed:
        bed.environment.update(PEER_SPEED=setup.speed, PEER_SET=" ".join(setup.settings), PEER_ROUTES=str(load.flows))
        learned = bed.folder / "learned"
        with running_peer(bed, bed.box(), peer, case) as switch:
            generator = bed.start(bed.box(), VHOST_LOAD, case, bed.folder, "--size", load.size, "--flows", load.flows,
                                  "--dscp", 26, "--ecn", 2, "--seconds", setup.seconds, "--warmup", warmup,
                                  "--core", GENERATOR_CORE, "--teach-until", learned, *setup.options)
            weft = Switch(switch, bed.folder / "weft.sock")
            if peer == "weft" and case != "route":
                wait_for_learning(weft, generator, load)
            learned.touch()
            result = json.loads(generator.output())
            result.update({f"show_{topic}": weft.show(topic) for topic in setup.topics})
    result["frames_per_second"] = (result["sent"] - result["lost"]) / result["seconds"]
    return result


def mpps(peer: str, case: str, load: Load, setup: Setup = Setup()) -> float:
    return float(run(peer, case, load, setup)["frames_per_second"] / 1e6)
