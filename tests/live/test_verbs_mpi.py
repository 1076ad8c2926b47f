"""Open MPI over libfabric's verbs provider, whose registration caches watch the program's memory."""

import shutil
import subprocess
from pathlib import Path

import pytest
from testbed import WEFT, Lab

SOURCE = Path(__file__).with_name("mpi_remap.c")
BYTES_SENT = 4 << 20
REMOTE_SHELL = f"""#!/bin/sh
host=$1
shift
exec '{WEFT}' exec "$host" -- sh -c "$*"
"""
PARAMETERS = {"pml": "cm", "mtl": "ofi", "mtl_ofi_provider_include": "verbs;ofi_rxm", "mpi_yield_when_idle": 1}


@pytest.mark.skipif(WEFT.parent.name in ("sanitised", "tsan"), reason="the caches' hooks bypass a sanitiser's own")
def test_a_buffer_that_is_mapped_again_is_registered_again():
    assert shutil.which("mpicc.openmpi"), "install openmpi-bin and libopenmpi-dev"
    with Lab("topology: {shape: star, hosts: 2, speed: 300M}") as lab:
        program, agent = lab.folder / "remap", lab.folder / "agent"
        subprocess.run(["mpicc.openmpi", "-o", program, SOURCE], check=True)
        agent.write_text(REMOTE_SHELL)
        agent.chmod(0o755)
        parameters = [word for each in {**PARAMETERS, "plm_rsh_agent": agent}.items() for word in ("--mca", *each)]
        printed = lab.run("h0", "mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none", "-H", "h0,h1", "-n", 2,
                          *parameters, program, timeout=120)
        assert "rank 0: ok" in printed and "rank 1: ok" in printed
        # The kernel's TCP is in priority 0.
        assert lab.show("counters", "--switch", "leaf0")["ports"]["h1"]["priorities"]["3"]["tx_bytes"] >= BYTES_SENT
        lab.down()
