# Plain RoCE hosts, which need their packets in order, get every path of a lossy core that has no PFC.
#
#   weft sim examples/edge-transport.yaml
#   weft sim examples/edge-transport.yaml --set switches.overlay.transport=vxlan    # one path a flow, and its losses
topology: {shape: leaf-spine, leaves: 4, spines: 4, hosts_per_leaf: 4, speed: 100G, delay: 1us}
tenants: {red: {hosts: all}}
switches: {overlay: {transport: uet}}
workload:
  - {pattern: permutation, size: 20MB}
faults:
  - {link: leaf0-spine0, loss: 1%}
