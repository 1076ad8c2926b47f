#!/bin/sh
# Why was my MPI job slow? weft up examples/mpi/lab.yaml --require-rdma -- examples/mpi/job.sh
set -e
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mpicc -O2 -o "$work/allreduce" "$(dirname "$0")/allreduce.c"

# Open MPI refuses to run as root, which a container's user often is, without these two.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
weft exec h0 -- mpirun -H h0,h2 "$work/allreduce" 4194304 3

echo
weft show qps
echo
weft show findings
