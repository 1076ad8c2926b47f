# The fabric of ./dev demo: one tenant, which EVPN stretches over two leaves and two spines.
# To try it by hand:
#   weft up examples/demo/lab.yaml --detach
#   weft exec h4 -- ib_write_bw &
#   weft exec h0 -- ib_write_bw h4
#   weft down
# Or for as long as a script runs:
#   weft up examples/demo/lab.yaml -- examples/demo/lossy-job.sh
topology: {shape: leaf-spine, leaves: 2, spines: 2, hosts_per_leaf: 4, speed: 1G, host_speed: 300M}
routing: bgp
tenants: {training: {hosts: all}}
