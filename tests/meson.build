gmock = dependency('gmock', include_type: 'system')
test_needs = [lab_dep, gmock, dependency('gtest_main', include_type: 'system')]

support = static_library('support', 'support/bench.cpp', 'support/frames.cpp',
  cpp_args: '-DWEFT_FIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures'),
  dependencies: test_needs)

rig_sources = files('control/bgp_rig.cpp', 'pipeline/edge_pair.cpp', 'transport/nic_rig.cpp',
  'transport/uet_rig.cpp')
fuzz_sources = files('fuzz/api.cpp', 'fuzz/bgp.cpp', 'fuzz/files.cpp', 'fuzz/frames.cpp', 'fuzz/input.cpp',
  'fuzz/roce.cpp', 'fuzz/switches.cpp', 'fuzz/uet.cpp')

# It links only in the build that ./dev fuzz makes.
executable('weft-fuzz', 'fuzz/main.cpp', fuzz_sources, rig_sources, link_with: support, link_args: '-fsanitize=fuzzer',
  sources: files('../cli/decode/layers.cpp', '../cli/decode/line.cpp', '../cli/decode/roce.cpp', '../cli/decode/uet.cpp'),
  dependencies: [lab_dep, gmock], build_by_default: false)

test_sources = files(
  'control/bgp_speaker_test.cpp',
  'control/bgp_wire_test.cpp',
  'control/config_test.cpp',
  'control/events_test.cpp',
  'control/evpn_test.cpp',
  'control/lldp_test.cpp',
  'dataplane/devargs_test.cpp',
  'dataplane/nic_offloads_test.cpp',
  'fuzz/corpus_test.cpp',
  'lab/engine_test.cpp',
  'lab/up_down_test.cpp',
  'net/coalescer_test.cpp',
  'net/offload_test.cpp',
  'net/tables_test.cpp',
  'net/text_test.cpp',
  'node/change_test.cpp',
  'node/conservation_test.cpp',
  'node/empty_pool_test.cpp',
  'node/fairness_test.cpp',
  'packet/packet_test.cpp',
  'pipeline/bridge_test.cpp',
  'pipeline/edge_dcqcn_test.cpp',
  'pipeline/edge_transport_test.cpp',
  'pipeline/reduction_test.cpp',
  'pipeline/routing_test.cpp',
  'pipeline/two_piece_test.cpp',
  'qos/credit_test.cpp',
  'qos/lossless_test.cpp',
  'qos/partitions_test.cpp',
  'qos/progress_test.cpp',
  'qos/queueing_test.cpp',
  'qos/rx_queues_test.cpp',
  'qos/trim_test.cpp',
  'transport/cm_test.cpp',
  'transport/dcqcn_test.cpp',
  'transport/delivery_test.cpp',
  'transport/every_opcode_test.cpp',
  'transport/hpcc_test.cpp',
  'transport/operations_test.cpp',
  'transport/recovery_test.cpp',
  'transport/scheduling_test.cpp',
  'transport/soft_roce_test.cpp',
  'transport/uet_congestion_test.cpp',
  'transport/uet_delivery_test.cpp',
  'transport/uet_wire_test.cpp',
  'transport/wire_test.cpp',
  'verbs/hub_test.cpp',
  'vtep/vxlan_test.cpp',
)

# Optimising GoogleTest's macros takes far longer than running them does.
test('unit', executable('weft-tests', test_sources, fuzz_sources, rig_sources, link_with: support,
                        dependencies: [test_needs, cli_dep],
                        override_options: ['optimization=0']),
  timeout: 300)

# An ordinary verbs program, linked to the real libraries. tests/live runs it on a lab's hosts.
executable('verbs-tests', 'verbs/connection_test.cpp', 'verbs/operations_test.cpp', 'verbs/peer.cpp', 'verbs/process_test.cpp',
  'verbs/rig.cpp', 'verbs/states_test.cpp', include_directories: root, override_options: ['optimization=0'],
  dependencies: [dependency('libibverbs'), dependency('librdmacm'), dependency('gtest', include_type: 'system')])

executable('budget-paths', 'budget/paths.cpp', link_with: support, dependencies: node_dep)

subdir('bench')
