# One uplink runs at a quarter of its speed, and routing does not know. REPS moves packets off it.
#
#   weft sim examples/bad-link.yaml
#   weft sim examples/bad-link.yaml --set hosts.paths=oblivious   # an even spread, whatever happens
#   weft sim examples/bad-link.yaml --set hosts.recycle=echoed    # REPS as htsim runs it
topology: {shape: leaf-spine, leaves: 2, spines: 4, hosts_per_leaf: 3, speed: 100G, delay: 1us}
transport: uet
workload:
  - {pattern: flow, from: leaf0, to: leaf1, size: 20MB}
faults:
  - {link: leaf0-spine0, speed: 25G}
