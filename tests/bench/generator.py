"""One run of vhost-load against a freshly started switch."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from testbed import WEFT, Process, Switch, Testbed, TestbedError

HERE = Path(__file__).resolve().parent
VHOST_LOAD = Path(os.environ.get("VHOST_LOAD") or HERE.parents[1] / "build/tests/bench/vhost-load")
GENERATOR_CORE = 0
SWITCH_CORE = 1


@dataclass(frozen=True)
class Load:
    size: int
    flows: int

    def __str__(self) -> str:
        return f"{self.size} B" + (f", {self.flows:,} flows" if self.flows > 1 else "")


def start_generator(bed: Testbed, case: str, load: Load, seconds: float) -> Process:
    warmup = 1.2 if load.flows > 1 else 0.2  # OVS needs the time to install its flows
    return bed.start(bed.box(), VHOST_LOAD, case, bed.folder, "--size", load.size, "--flows", load.flows, "--dscp", 26,
                     "--ecn", 2, "--seconds", seconds, "--warmup", warmup, "--core", GENERATOR_CORE)


def require_learning(bed: Testbed, weft: Switch, case: str, load: Load) -> None:
    """With two ports, flooding looks like forwarding, so only the MAC table shows that the look-ups were real."""
    def learned_all() -> bool:
        hosts = {entry["mac"] for entry in weft.show("macs") if entry["mac"].startswith(("02:0a:", "02:0b:"))}
        return len(hosts) == 2 * load.flows

    if not learned_all():
        # The generator's exit takes the links down, which may flush the table. Asking during the timed run would
        # have slowed it, so ask during another.
        start_generator(bed, case, load, seconds=5).wait_for(learned_all, f"weft to learn {2 * load.flows} addresses")


def run(peer: str, case: str, load: Load, speed: str = "", seconds: float = 1) -> Any:
    """vhost-load's result, with `frames_per_second` added: its own `mpps` is too coarse for a slow port."""
    with Testbed() as bed:
        bed.environment.update(WEFT=str(WEFT), PEER_CORE=str(SWITCH_CORE), PEER_SPEED=speed)
        switch = bed.start(bed.box(), HERE / "peer", peer, case, bed.folder)
        try:
            switch.wait_for((bed.folder / "ready").exists, f"{peer} to be ready", timeout=60)
            result = json.loads(start_generator(bed, case, load, seconds).output())
            if peer == "weft":
                require_learning(bed, Switch(switch, bed.folder / "weft.sock"), case, load)
        except TestbedError as error:
            logs = "".join(f"\n{log.name}:\n{log.read_text()[-2000:]}" for log in bed.folder.glob("*.log"))
            raise TestbedError(f"{error}{logs}") from None
        finally:
            switch.stop()
    result["frames_per_second"] = (result["sent"] - result["lost"]) / result["seconds"]
    return result
