# Five fabrics run three jobs on the same 64 hosts, healthy and with one link at a quarter of its speed.
# One seed is one draw of ECMP's hashes, so each runs with five. InfiniBand here is a model, with Ethernet framing.
#
#   weft sim examples/shootout.yaml --report out.html
#   weft sim examples/shootout.yaml --set job=all-reduce --set 'links=one bad' --set 'fabric=RoCE ECMP' --seed 1
name: Shootout
topology: {shape: leaf-spine, leaves: 8, spines: 8, hosts_per_leaf: 8, speed: 400G}
vary:
  job:
    incast:
      workload: {pattern: incast, from: h8-h39, to: h0, size: 2MB}
    all-to-all:
      workload: {pattern: all-to-all, size: 256KB}
    all-reduce:
      # Eight rings, each with a host on every leaf, as the data-parallel groups of a training job have.
      workload: {pattern: all-reduce, size: 16MB, groups: 8, layout: strided}
  links:
    healthy: {}
    one bad:
      faults: [{link: leaf0-spine0, speed: 100G}]
  fabric:
    InfiniBand-style: {transport: infiniband}
    RoCE ECMP: {transport: roce}
    RoCE adaptive: {switches.balance: adaptive, hosts.out_of_order: true}
    RoCE over UET edge: {switches.overlay.transport: uet}
    UET: {transport: uet}
  seed: 1..5
