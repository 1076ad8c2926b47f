hot_units += {
  'documents': ['config/document.cpp', 'config/plain_text.cpp', 'config/setting.cpp', 'config/yaml_bounds.cpp',
    'config/yaml_parser.cpp', 'config/yaml_spelling.cpp', 'config/json.cpp'],
}
cold_units += {
  'switch-config': ['config/difference.cpp', 'config/numbering.cpp', 'config/plan.cpp', 'config/plan_buffer.cpp',
    'config/read_bgp.cpp', 'config/read_congestion.cpp', 'config/read_overlay.cpp', 'config/read_qos.cpp',
    'config/read_routing.cpp', 'config/read_vrfs.cpp', 'config/switch_config.cpp'],
}
