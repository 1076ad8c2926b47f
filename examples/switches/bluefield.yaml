# A BlueField as its host's VTEP, with two uplinks. It has not been run on one; see docs/deployment.md.
# Each port takes its speed from its link.
name: dpu1
loopback: 10.255.0.1
ports:
  p0: {attach: "pci:03:00.0", address: 10.0.0.0/31}
  p1: {attach: "pci:03:00.1", address: 10.0.1.0/31}
  pf0hpf: {attach: "pci:03:00.0", representor: vf65535, vlan: 10, mtu: 9000}  # the host's own function
  pf0vf0: {attach: "pci:03:00.0", representor: vf0, vlan: 20, mtu: 9000}
  pf1vf0: {attach: "pci:03:00.1", representor: vf0, vlan: 20, mtu: 9000}
vlans:
  10: {vni: 10010, flood: [10.255.0.2]}
  20: {vni: 10020, flood: [10.255.0.2]}
routes:
  10.255.0.2/32: [10.0.0.1, 10.0.1.1]
