# The senders' switch. It bridges alice and bob into VNI 10010, and tunnels to leaf2.
name: leaf1
loopback: 10.255.0.1
ports:
  alice: {attach: "af_packet:alice", vlan: 10}
  bob: {attach: "af_packet:bob", vlan: 10}
  uplink: {attach: "af_packet:uplink", address: 10.0.0.0/31, speed: 1G}
vlans:
  10: {vni: 10010, flood: [10.255.0.2]}
routes:
  10.255.0.2/32: [10.0.0.1]
qos:
  preset: roce  # DSCP 24-31 is priority 3, with PFC and ECN
