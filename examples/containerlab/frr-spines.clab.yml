# A containerlab topology of two weft leaves under two FRR spines. One tenant spans the leaves, by EVPN.
# The images come from weft's Containerfile.
#
#   sudo containerlab deploy -t examples/containerlab/frr-spines.clab.yml
#   sudo docker exec clab-frr-spines-h0 ping 192.168.10.2
#   sudo docker exec clab-frr-spines-leaf0 weft show bgp
name: frr-spines
topology:
  defaults: {kind: linux, image: "weft:latest"}
  nodes:
    spine0: {image: "weft-frr:latest", binds: ["spine0.conf:/etc/frr/frr.conf:ro"]}
    spine1: {image: "weft-frr:latest", binds: ["spine1.conf:/etc/frr/frr.conf:ro"]}
    leaf0: {binds: ["leaf0.yaml:/etc/weft/switch.yaml:ro"]}
    leaf1: {binds: ["leaf1.yaml:/etc/weft/switch.yaml:ro"]}
    h0:
      cmd: sleep infinity
      exec: [ip link set eth1 mtu 9000, ip address add 192.168.10.1/24 dev eth1]
    h1:
      cmd: sleep infinity
      exec: [ip link set eth1 mtu 9000, ip address add 192.168.10.2/24 dev eth1]
  links:
    - endpoints: ["leaf0:eth1", "h0:eth1"]
    - endpoints: ["leaf0:eth2", "spine0:eth1"]
    - endpoints: ["leaf0:eth3", "spine1:eth1"]
    - endpoints: ["leaf1:eth1", "h1:eth1"]
    - endpoints: ["leaf1:eth2", "spine0:eth2"]
    - endpoints: ["leaf1:eth3", "spine1:eth2"]
