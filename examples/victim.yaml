# Head-of-line blocking. Flow 0 has a path with room to spare, but shares two links with an incast whose pauses stop
# everything on them. DCQCN slows the incast's senders instead, and flow 0 gets its rate back.
#
#   weft sim examples/victim.yaml
#   weft sim examples/victim.yaml --set hosts.congestion=dcqcn
#   weft sim examples/victim.yaml --set switches.dcqcn=true       # the switches do it for hosts that cannot
topology: {shape: leaf-spine, leaves: 2, spines: 1, hosts_per_leaf: 8, host_speed: 100G, speed: 400G}
hosts: {congestion: none}
workload:
  - {pattern: flow, from: h0, to: h8, size: unlimited}
  - {pattern: incast, from: [h1-h4, h9-h12], to: h15, size: unlimited}
duration: 20ms
