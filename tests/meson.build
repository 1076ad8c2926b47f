support_units = {
  'support': ['support/bench.cpp', 'support/frames.cpp'],
}
rig_units = {
  'rigs': ['control/bgp_rig.cpp', 'pipeline/edge_pair.cpp', 'transport/nic_rig.cpp', 'transport/uet_rig.cpp'],
  'fuzz-targets': ['fuzz/api.cpp', 'fuzz/bgp.cpp', 'fuzz/files.cpp', 'fuzz/frames.cpp', 'fuzz/input.cpp',
    'fuzz/roce.cpp', 'fuzz/switches.cpp', 'fuzz/uet.cpp'],
}
test_units = {
  'bgp': ['control/bgp_speaker_test.cpp', 'control/bgp_wire_test.cpp', 'control/evpn_test.cpp',
    'control/rib_test.cpp',
    'mgmt/sliced_executor_test.cpp'],
  'keys': ['config/keys_test.cpp', 'config/link_speed_test.cpp', 'dataplane/tx_backlog_test.cpp'],
  'control': ['config/config_test.cpp', 'mgmt/events_test.cpp', 'control/lldp_test.cpp',
    'dataplane/devargs_test.cpp', 'dataplane/nic_offloads_test.cpp', 'fuzz/corpus_test.cpp', 'lab/engine_test.cpp',
    'lab/nics_and_links_test.cpp', 'lab/up_down_test.cpp'],
  'net': ['dataplane/coalescer_test.cpp', 'dataplane/segmenter_test.cpp', 'base/tables_test.cpp', 'base/text_test.cpp',
    'packet/packet_test.cpp', 'verbs/hub_test.cpp', 'vtep/vxlan_test.cpp'],
  'switch': ['switch/change_test.cpp', 'switch/conservation_test.cpp', 'switch/empty_pool_test.cpp', 'switch/fairness_test.cpp'],
  'acl': ['pipeline/acl_test.cpp', 'switch/trace_test.cpp'],
  'pipeline': ['pipeline/bridge_test.cpp', 'pipeline/oversize_test.cpp', 'pipeline/reduction_test.cpp',
    'pipeline/pkey_test.cpp', 'pipeline/routing_test.cpp', 'pipeline/two_piece_test.cpp'],
  'edge': ['pipeline/edge_dcqcn_test.cpp', 'pipeline/edge_progress_test.cpp', 'pipeline/edge_room_test.cpp',
    'pipeline/edge_transport_test.cpp', 'pipeline/timing_wheel_test.cpp'],
  'qos': ['qos/credit_test.cpp', 'qos/lossless_test.cpp', 'qos/progress_test.cpp',
    'qos/queueing_test.cpp', 'qos/rx_queues_test.cpp', 'qos/trim_test.cpp'],
  'rewrite': ['pipeline/rewrite_cache_test.cpp'],
  'slices': ['dataplane/sharing_test.cpp', 'qos/runs_test.cpp', 'qos/slices_test.cpp'],
  'roce': ['transport/delivery_test.cpp', 'transport/every_opcode_test.cpp', 'transport/operations_test.cpp',
    'transport/recovery_test.cpp', 'transport/soft_roce_test.cpp', 'transport/unreliable_test.cpp'],
  'nic': ['transport/cm_test.cpp', 'transport/congestion_test.cpp', 'transport/dcqcn_test.cpp', 'transport/hpcc_test.cpp',
    'transport/scheduling_test.cpp'],
  'uet': ['transport/uet_congestion_test.cpp', 'transport/uet_delivery_test.cpp', 'transport/uet_progress_test.cpp',
    'transport/uet_wire_test.cpp', 'transport/wire_test.cpp'],
}
verbs_test_units = {
  'verbs': ['verbs/binding_test.cpp', 'verbs/connection_test.cpp', 'verbs/operations_test.cpp', 'verbs/peer.cpp',
    'verbs/process_test.cpp', 'verbs/rig.cpp', 'verbs/states_test.cpp', 'verbs/loader_test.cpp',
    'verbs/memory_test.cpp'],
}

sources = {}
foreach part, units : {'support': support_units, 'rigs': rig_units, 'tests': test_units, 'verbs': verbs_test_units}
  listed = []
  foreach name, members : units
    listed += not get_option('unity_units') ? members : configure_file(input: unit_template, output: name + '.unit.cpp',
      configuration: {'members': 'tests/' + '"\n#include "tests/'.join(members)})
  endforeach
  sources += {part: listed}
endforeach

gmock = dependency('gmock', include_type: 'system')
support = static_library('support', sources['support'], dependencies: [weft_dep, gmock],
  cpp_args: '-DWEFT_FIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures'))

# Optimising GoogleTest's macros takes far longer than running them does. -Og compiles about as fast as -O0.
test('unit', executable('weft-tests', sources['tests'], sources['rigs'], link_with: support, cpp_pch: 'support/precompiled.hpp',
                        dependencies: [weft_dep, gmock, dependency('gtest_main', include_type: 'system')],
                        override_options: ['optimization=g']),
  timeout: 300)

# It links only in the build that ./dev fuzz makes.
executable('weft-fuzz', 'fuzz/main.cpp', sources['rigs'], link_with: support, link_args: '-fsanitize=fuzzer',
  dependencies: [weft_dep, gmock], build_by_default: false)

# An ordinary verbs program, linked to the real libraries. tests/live runs it on a lab's hosts.
executable('verbs-tests', sources['verbs'], include_directories: root, override_options: ['optimization=0'],
  dependencies: [dependency('libibverbs'), dependency('librdmacm'), dependency('gtest', include_type: 'system')])

# ./dev keys runs it.
executable('write-key-reference', 'config/write_key_reference.cpp', dependencies: weft_dep, build_by_default: false,
  override_options: ['optimization=0'])

executable('budget-paths', 'budget/paths.cpp', link_with: support, dependencies: weft_dep)

subdir('aimd')
subdir('bench')
subdir('fake_nic')
