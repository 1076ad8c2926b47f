# Five switches in a ring, and each host sends to the one two hops on. Every link waits for buffer on the next, and
# the pauses close the circle. The watchdog breaks it by dropping frames; without one, the run ends with status 1.
#
#   weft sim examples/deadlock.yaml
#   weft sim examples/deadlock.yaml --set switches.qos.watchdog=off
topology:
  speed: 100G
  links:
    - {ends: [s0, s1]}
    - {ends: [s1, s2]}
    - {ends: [s2, s3]}
    - {ends: [s3, s4]}
    - {ends: [s4, s0]}
    - {ends: [h0, s0]}
    - {ends: [h1, s1]}
    - {ends: [h2, s2]}
    - {ends: [h3, s3]}
    - {ends: [h4, s4]}
hosts: {congestion: none, timeout: 4ms}
switches: {qos: {watchdog: {detect: 2ms, restore: 1ms}}}
workload:
  - {pattern: flow, from: h0-h4, to: [h2, h3, h4, h0, h1], size: 10MB}
