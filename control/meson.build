hot_units += {
  'bgp': ['control/bgp/best_path.cpp', 'control/bgp/message.cpp', 'control/bgp/nlri.cpp', 'control/bgp/policy.cpp',
    'control/bgp/session.cpp', 'control/bgp/speaker.cpp', 'control/bgp/update_reader.cpp',
    'control/bgp/update_writer.cpp', 'control/bgp/route.cpp', 'control/bgp/advertiser.cpp'],
  'evpn': ['control/evpn/mac_ip_table.cpp', 'control/evpn/evpn.cpp', 'control/evpn/arp_proxy.cpp',
    'control/evpn/own_routes.cpp', 'control/evpn/instances.cpp', 'control/evpn/remote_vteps.cpp',
    'control/evpn/mac_table.cpp', 'control/evpn/vrf_routes.cpp', 'control/evpn/route_status.cpp'],
  'controller': ['control/controller.cpp', 'control/static_entries.cpp', 'control/table_publisher.cpp',
    'control/fdb.cpp', 'control/neighbor_cache.cpp', 'control/protocols.cpp', 'control/fib_builder.cpp',
    'control/table_builder.cpp', 'control/underlay.cpp', 'control/vtep_registry.cpp',
    'control/mac_learning.cpp', 'control/neighbor_upkeep.cpp'],
  'responder': ['control/icmp.cpp', 'control/own_packets.cpp', 'control/resolution.cpp', 'control/responder.cpp',
    'control/interim_responder.cpp'],
}
cold_units += {
  'lldp': ['control/lldp/agent.cpp', 'control/lldp/dcbx.cpp', 'control/lldp/message.cpp'],
}
