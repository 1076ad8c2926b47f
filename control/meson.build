control_sources = files(
  'api_server.cpp',
  'config/document.cpp',
  'config/plan.cpp',
  'config/plan_buffer.cpp',
  'config/read_congestion.cpp',
  'config/read_overlay.cpp',
  'config/read_qos.cpp',
  'config/read_routing.cpp',
  'config/setting.cpp',
  'config/switch_config.cpp',
  'controller.cpp',
  'describe_config.cpp',
  'event_loop.cpp',
  'icmp.cpp',
  'mac_registry.cpp',
  'neighbor_cache.cpp',
  'resolution.cpp',
  'responder.cpp',
  'switch_report.cpp',
  'table_builder.cpp',
  'topics.cpp',
  'vtep_registry.cpp',
)
control_needs = [pipeline_dep, fmt, spdlog, yaml, json, threads]
control_dep = declare_dependency(
  link_with: static_library('control', control_sources, include_directories: root, dependencies: control_needs),
  include_directories: root,
  dependencies: control_needs)
