per_frame_sources = files(
  'sim/event_queue.cpp',
  'sim/fabric.cpp',
  'sim/frame_class.cpp',
  'sim/host.cpp',
  'sim/impairment.cpp',
  'sim/pattern_memory.cpp',
  'sim/traffic.cpp',
  'sim/uet_carrier.cpp',
)
lab_sources = files(
  'addressing.cpp',
  'config/memory_budget.cpp',
  'config/plan_switches.cpp',
  'config/read_faults.cpp',
  'config/read_hosts.cpp',
  'config/read_lab.cpp',
  'config/read_tenants.cpp',
  'config/read_topology.cpp',
  'config/read_workload.cpp',
  'explain/findings.cpp',
  'explain/loss_findings.cpp',
  'explain/path_findings.cpp',
  'explain/path_ledger.cpp',
  'explain/pause_findings.cpp',
  'explain/pause_ledger.cpp',
  'explain/quiet_findings.cpp',
  'explain/spray_findings.cpp',
  'explain/words.cpp',
  'ideal.cpp',
  'report_csv.cpp',
  'report_json.cpp',
  'round_trip.cpp',
  'routing.cpp',
  'sim/fabric_control.cpp',
  'sim/fault_schedule.cpp',
  'sim/recorder.cpp',
  'sim/roce_carrier.cpp',
  'sim/simulation.cpp',
  'topology.cpp',
)
lab_needs = [node_dep, transport_dep, fmt, json]
per_frame = static_library('lab-per-frame', per_frame_sources, include_directories: root, dependencies: lab_needs)
# The rest runs too seldom to be worth the time that full optimisation takes to compile.
lab_dep = declare_dependency(
  link_with: static_library('lab', lab_sources, include_directories: root, dependencies: lab_needs,
    link_with: per_frame, override_options: ['optimization=1']),
  include_directories: root,
  dependencies: lab_needs)
