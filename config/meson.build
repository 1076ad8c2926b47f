hot_units += {
  'documents': ['config/document.cpp', 'config/plain_text.cpp', 'config/setting.cpp', 'config/yaml_bounds.cpp',
    'config/yaml_parser.cpp', 'config/yaml_spelling.cpp', 'config/json.cpp'],
}
cold_units += {
  'keys': ['config/keys/key.cpp', 'config/keys/reference.cpp', 'config/keys/shape.cpp', 'config/keys/table.cpp',
    'config/keys/types.cpp', 'config/attachment.cpp', 'config/bgp_identifiers.cpp', 'config/difference.cpp',
    'config/numbering.cpp', 'config/plan.cpp', 'config/plan_buffer.cpp'],
  'switch-config': ['config/sections/acls.cpp',
    'config/sections/bgp.cpp', 'config/sections/bgp_peers.cpp', 'config/sections/congestion.cpp',
    'config/sections/overlay.cpp', 'config/sections/ports.cpp', 'config/sections/priorities.cpp',
    'config/sections/qos.cpp', 'config/sections/qos_presets.cpp', 'config/sections/route_targets.cpp',
    'config/sections/routing.cpp', 'config/sections/vlans.cpp', 'config/sections/vrfs.cpp', 'config/switch_config.cpp',
    'config/switch_file.cpp', 'config/switch_keys.cpp', 'config/switch_types.cpp'],
}
