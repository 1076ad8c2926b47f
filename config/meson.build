hot_units += {
  'documents': ['config/document.cpp', 'config/plain_text.cpp', 'config/setting.cpp', 'config/yaml_bounds.cpp',
    'config/yaml_parser.cpp', 'config/yaml_spelling.cpp', 'config/json.cpp'],
}
cold_units += {
  'switch-config': ['config/describe_config.cpp', 'config/difference.cpp', 'config/numbering.cpp', 'config/plan.cpp',
    'config/plan_buffer.cpp', 'config/sections/bgp.cpp', 'config/sections/congestion.cpp', 'config/sections/overlay.cpp',
    'config/sections/qos.cpp', 'config/sections/routing.cpp', 'config/sections/vrfs.cpp', 'config/switch_config.cpp',
    'config/attachment.cpp', 'config/bgp_identifiers.cpp'],
}
