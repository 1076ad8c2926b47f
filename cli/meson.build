cold_units += {
  'command-line': ['cli/command_line.cpp', 'cli/dispatch.cpp'],
  'decode': ['cli/decode.cpp', 'cli/decode/layers.cpp', 'cli/decode/line.cpp', 'cli/decode/roce.cpp',
    'cli/decode/uet.cpp'],
  'render': ['cli/render.cpp', 'cli/render_yaml.cpp', 'cli/table.cpp', 'cli/show.cpp', 'cli/top.cpp'],
  'sim-command': ['cli/captures.cpp', 'cli/child_pool.cpp', 'cli/sim.cpp', 'cli/sim_run.cpp', 'cli/sim_summary.cpp',
    'cli/sim_table.cpp', 'cli/sim_vary.cpp', 'cli/lab_ending.cpp'],
  'client-commands': ['cli/api_client.cpp', 'cli/capture.cpp', 'cli/config.cpp', 'cli/down.cpp',
    'cli/fault.cpp', 'cli/trace.cpp'],
  'switch-commands': ['cli/api_options.cpp', 'cli/run.cpp', 'cli/service_manager.cpp',
    'cli/stop_signal.cpp', 'cli/up.cpp', 'cli/replay.cpp'],
  'launch-commands': ['cli/exec.cpp', 'cli/launch.cpp', 'cli/presets.cpp', 'cli/ranks.cpp', 'cli/rdma.cpp'],
  'file-commands': ['cli/check.cpp', 'cli/doctor.cpp', 'cli/example.cpp', 'cli/export.cpp'],
}
