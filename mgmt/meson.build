hot_units += {
  'captures': ['mgmt/show/switch_report.cpp', 'mgmt/capture/capture.cpp', 'mgmt/capture/capture_manager.cpp',
    'mgmt/capture/live_capture.cpp', 'mgmt/capture/pcapng.cpp', 'mgmt/capture/pcapng_reader.cpp'],
}
cold_units += {
  # The users of Boost.Beast, which is slow to compile.
  'api-server': ['mgmt/api/server.cpp', 'mgmt/api/client_connection.cpp'],
  'topics': ['mgmt/show/describe_bgp.cpp', 'mgmt/show/describe_events.cpp',
    'mgmt/show/describe_tables.cpp', 'mgmt/show/topics.cpp'],
  'api': ['mgmt/api/responses.cpp', 'mgmt/api/metrics.cpp', 'mgmt/api/request.cpp', 'mgmt/trace/trace.cpp',
    'mgmt/trace/trace_request.cpp', 'mgmt/trace/tracer.cpp'],
  'config-history': ['mgmt/api/runtime_folder.cpp', 'mgmt/history/config_history.cpp',
    'mgmt/history/config_manager.cpp'],
}
