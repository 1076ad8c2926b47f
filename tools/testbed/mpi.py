"""The MPI all-reduce of examples/mpi, on a live lab."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .lab import Lab
from .process import Process, TestbedError

ALLREDUCE = Path(__file__).parents[2] / "examples" / "mpi" / "allreduce.c"

# Open MPI's options for each way to the network. With none it chooses for itself.
OVER_UCX = "--mca", "pml", "ucx"
OVER_LIBFABRIC = "--mca", "pml", "cm", "--mca", "mtl", "ofi", "--mca", "mtl_ofi_provider_include", "verbs;ofi_rxm"
OVER_TCP = "--mca", "pml", "ob1", "--mca", "btl", "tcp,self"


@dataclass(frozen=True)
class Mpi:
    """One installation of MPI."""

    compiler: str | Path
    launcher: str | Path
    hosts_option: str = "-H"

    def build(self, source: Path, folder: Path) -> Path:
        program = folder / source.stem
        # conda-forge's wrappers expect its own compiler, which also tells a program where its libraries are.
        libraries = Path(self.compiler).parent.parent / "lib"
        search = [f"-Wl,-rpath,{libraries}"] if libraries.is_absolute() else []
        subprocess.run([self.compiler, "-O2", *search, "-o", program, source], check=True,
                       env={**os.environ, "OMPI_CC": "gcc", "MPICH_CC": "gcc"})
        return program

    def start(self, lab: Lab, hosts: Sequence[str], *command: object) -> Process:
        """A rank on each host. The command may begin with the launcher's options."""
        return lab.start(hosts[0], "env", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", self.launcher,
                         self.hosts_option, ",".join(hosts), "-n", len(hosts), *command)


OPEN_MPI = Mpi("mpicc.openmpi", "mpirun.openmpi")


def allreduce_microseconds(job: Process, timeout: float = 120) -> float:
    """The median of a round, once the job has ended with every sum right."""
    printed = job.output(timeout)
    if not (median := re.search(r"^right sums on \d+ ranks; median ([\d.]+) us$", printed, re.MULTILINE)):
        raise TestbedError(f"{job} printed no result:\n{printed}{job.stderr}")
    return float(median[1])
