"""PyTorch's RPC between two ranks, with its own choice of transport. usage: torch_rpc.py STOP_FILE"""

import os
import sys

import torch
from torch.distributed import rpc

rank = int(os.environ["RANK"])
# PyTorch's default channel for a tensor in host memory opens TCP connections of its own. This one uses the transport.
rpc.init_rpc(f"rank{rank}", rank=rank, world_size=2,
             rpc_backend_options=rpc.TensorPipeRpcBackendOptions(_channels=["basic"]))
if rank == 0:
    indexes = torch.arange(1 << 17)
    rounds = 0
    while rounds < 4 or not os.path.exists(sys.argv[1]):
        rounds += 1
        assert torch.equal(rpc.rpc_sync("rank1", torch.add, (indexes, rounds)), indexes + rounds)
    print("right sums")
rpc.shutdown()
