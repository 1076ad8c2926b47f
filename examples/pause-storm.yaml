# A broken NIC sends pause frames without end. They spread to a flow that has nothing to do with it, until the
# watchdog on its port starts to drop what waits there.
#
#   weft sim examples/pause-storm.yaml
#   weft sim examples/pause-storm.yaml --set switches.qos.watchdog=off
topology: {shape: leaf-spine, leaves: 2, spines: 1, hosts_per_leaf: 2, host_speed: 100G, speed: 200G}
hosts: {congestion: none, timeout: 4ms}
switches: {qos: {watchdog: {detect: 2ms, restore: 5ms}}}
workload:
  - {pattern: flow, from: h0, to: h2, size: 50MB}
  - {pattern: flow, from: h1, to: h3, size: 50MB}
faults:
  - {at: 200us, until: 6ms, host: h3, pause_storm: true}
