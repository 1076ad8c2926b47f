# Fifteen hosts send to one at the same moment.
#
#   weft sim examples/incast.yaml                                 # RoCE with DCQCN
#   weft sim examples/incast.yaml --set hosts.congestion=none     # PFC alone
#   weft sim examples/incast.yaml --csv incast                    # each flow's rate, and the queue, over time
topology: {shape: leaf-spine, leaves: 4, spines: 4, hosts_per_leaf: 4, speed: 400G, delay: 1us}
workload:
  - {pattern: incast, from: h0-h14, to: h15, size: 20MB}
record: {every: 10us, flows: all, queues: [leaf3-h15]}
