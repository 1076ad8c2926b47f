# A real MPI all-reduce across a fabric with one bad link, which weft then names. It needs Open MPI's mpicc and mpirun.
# The script builds examples/mpi/allreduce.c, runs it on h0 and h2, and asks for the findings:
#   weft up examples/mpi/lab.yaml --require-rdma --report report.html -- examples/mpi/job.sh
topology: {shape: leaf-spine, leaves: 2, spines: 1, hosts_per_leaf: 2, speed: 1G}
faults:
  - {link: leaf1-spine0, loss: 1%}
