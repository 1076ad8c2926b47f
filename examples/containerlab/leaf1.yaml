# It bridges h1 into VNI 10010, and peers unnumbered with both spines.
name: leaf1
loopback: 10.255.0.2
ports:
  h1: {attach: "af_packet:eth1", vlan: 10, mtu: 9000, speed: 1G}
  spine0: {attach: "af_packet:eth2", speed: 1G}
  spine1: {attach: "af_packet:eth3", speed: 1G}
vlans:
  10: {vni: 10010}
bgp:
  asn: 65002
  peers:
    spine0: {asn: external}
    spine1: {asn: external}
