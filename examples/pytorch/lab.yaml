# PyTorch's NCCL all-reduce across a fabric, with a rank on each host. It needs a GPU, which the ranks may share.
# Each rank runs examples/pytorch/job.py, and weft exec tells it who it is:
#   weft up examples/pytorch/lab.yaml --require-rdma -- weft exec all -- python3 examples/pytorch/job.py
topology: {shape: leaf-spine, leaves: 2, spines: 2, hosts_per_leaf: 2, speed: 2G}
