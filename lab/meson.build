hot_units += {
  # Alone, since gnu::flatten would inline the rest of its unit into the event loop.
  'fabric': ['lab/sim/fabric.cpp'],
  'sim-hosts': ['lab/sim/event_queue.cpp', 'lab/sim/frame_class.cpp', 'lab/sim/host.cpp', 'lab/sim/impairment.cpp',
    'lab/sim/pattern_memory.cpp', 'lab/sim/placements.cpp', 'lab/sim/reduction_carrier.cpp', 'lab/sim/traffic.cpp',
    'lab/sim/uet_carrier.cpp', 'lab/sim/vector_memory.cpp', 'lab/live/live_host.cpp', 'lab/live/live_lab.cpp'],
}
cold_units += {
  'lab-config': ['lab/config/entries.cpp', 'lab/config/memory_budget.cpp', 'lab/config/plan_bgp.cpp',
    'lab/config/plan_switches.cpp', 'lab/config/read_faults.cpp', 'lab/config/read_hosts.cpp',
    'lab/config/read_lab.cpp', 'lab/config/read_tenants.cpp', 'lab/config/read_topology.cpp',
    'lab/config/read_workload.cpp', 'lab/config/variations.cpp'],
  'lab-model': ['lab/addressing.cpp', 'lab/clos.cpp', 'lab/ideal.cpp', 'lab/infiniband/subnet_manager.cpp',
    'lab/infiniband/up_down.cpp', 'lab/measures.cpp', 'lab/round_trip.cpp', 'lab/routing.cpp', 'lab/topology.cpp'],
  'lab-check': ['lab/check/bgp_checks.cpp', 'lab/check/fabric_check.cpp', 'lab/check/link_checks.cpp',
    'lab/check/overlay_checks.cpp', 'lab/check/priority_checks.cpp', 'lab/check/static_vtep_checks.cpp',
    'lab/formats/hpcc.cpp', 'lab/formats/htsim_matrix.cpp', 'lab/formats/htsim_topology.cpp',
    'lab/formats/htsim_workload.cpp', 'lab/formats/size_distribution.cpp', 'lab/formats/text_file.cpp'],
  'findings': ['lab/explain/findings.cpp', 'lab/explain/job_findings.cpp', 'lab/explain/loss_findings.cpp',
    'lab/explain/path_findings.cpp', 'lab/explain/path_ledger.cpp', 'lab/explain/pause_findings.cpp',
    'lab/explain/pause_ledger.cpp', 'lab/explain/quiet_findings.cpp', 'lab/explain/routing_findings.cpp',
    'lab/explain/spray_findings.cpp', 'lab/explain/words.cpp'],
  'workload': ['lab/workload/algorithms.cpp', 'lab/workload/arrivals.cpp', 'lab/workload/draft.cpp',
    'lab/workload/flow_patterns.cpp', 'lab/workload/read_collective.cpp', 'lab/workload/reduction_trees.cpp',
    'lab/workload/training.cpp'],
  'simulation': ['lab/sim/audit.cpp', 'lab/sim/bgp_mesh.cpp', 'lab/sim/fabric_control.cpp',
    'lab/sim/fault_schedule.cpp', 'lab/sim/gates.cpp', 'lab/sim/job_results.cpp', 'lab/sim/recorder.cpp',
    'lab/sim/roce_carrier.cpp', 'lab/sim/simulation.cpp', 'lab/sim/timeline.cpp'],
  'live-lab': ['lab/live/answers.cpp', 'lab/live/describe.cpp', 'lab/live/enter_host.cpp', 'lab/live/fault_command.cpp',
    'lab/live/keeper.cpp', 'lab/live/lab_operator.cpp', 'lab/live/plan_live.cpp', 'lab/live/privilege.cpp',
    'lab/live/trace.cpp'],
  'reports': ['lab/export.cpp', 'lab/page/detail.cpp', 'lab/page/page.cpp', 'lab/report_csv.cpp', 'lab/report_hpcc.cpp',
    'lab/report_json.cpp'],
}

page_assets = custom_target(output: 'page_assets.cpp',
  input: ['page/page.html', 'page/page.css', get_option('chart_js'), 'page/format.js', 'page/charts.js',
          'page/comparison.js', 'page/topology.js', 'page/run.js', 'page/main.js'],
  command: [find_program('python3'), files('../tools/embed.py'), '@OUTPUT@', '@INPUT@'])
