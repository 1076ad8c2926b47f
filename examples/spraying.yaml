# Every host sends to another across a fabric with no oversubscription. One path a flow wastes most of it.
#
#   weft sim examples/spraying.yaml
#   weft sim examples/spraying.yaml --set hosts.paths=single      # ECMP
#   weft sim examples/spraying.yaml --set hosts.paths=single --set switches.balance=adaptive
#   weft sim examples/spraying.yaml --set transport=roce --set hosts.out_of_order=true --set switches.balance=adaptive
topology: {shape: leaf-spine, leaves: 8, spines: 4, hosts_per_leaf: 4, speed: 400G, delay: 1us}
transport: uet
workload:
  - {pattern: permutation, size: 20MB}
