# Four flows and four spines: there is room for all, but the hash puts two on one link. Another seed is another hash.
#
#   weft sim examples/ecmp-collision.yaml
#   weft sim examples/ecmp-collision.yaml --seed 1
topology: {shape: leaf-spine, leaves: 2, spines: 4, hosts_per_leaf: 4, speed: 400G}
seed: 3
workload:
  - {pattern: flow, from: h0-h3, to: h4-h7, size: 50MB}
