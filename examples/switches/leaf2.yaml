# The receiver's switch. Carol's port is slower than the uplink, so the queue builds here.
name: leaf2
loopback: 10.255.0.2
ports:
  carol: {attach: "af_packet:carol", vlan: 10, speed: 200M}
  uplink: {attach: "af_packet:uplink", address: 10.0.0.1/31, speed: 1G}  # as on leaf1: pauses are timed in bits
vlans:
  10: {vni: 10010, flood: [10.255.0.1]}
routes:
  10.255.0.1/32: [10.0.0.0]
qos:
  preset: roce
