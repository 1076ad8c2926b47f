"""An all-reduce whose sums are checked. usage: job.py [BACKEND]

The backend is nccl unless another is named. gloo needs no GPU, but PyTorch's builds of it use only TCP.
"""

import os
import sys
import time

import torch
import torch.distributed as distributed

ELEMENTS = 1 << 20
ROUNDS = 5


def main(backend: str = "nccl") -> None:
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if backend == "nccl" else torch.device("cpu")
    distributed.init_process_group(backend)
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    indexes = torch.arange(ELEMENTS, device=device)
    for number in range(ROUNDS):
        sums = indexes + number + rank
        start = time.monotonic()
        distributed.all_reduce(sums)
        if not torch.equal(sums, ranks * (indexes + number) + ranks * (ranks - 1) // 2):
            sys.exit(f"rank {rank}: a wrong sum in round {number}")
        seconds = time.monotonic() - start
    if rank == 0:
        print(f"right sums on {ranks} ranks; the last round of {sums.nbytes:,} bytes took {seconds:.3f} s")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
