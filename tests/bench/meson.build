bench_args = ['-DALLOW_EXPERIMENTAL_API'] + compiler.get_supported_arguments('-mprfchw')
bench_ports = static_library('bench-ports', 'options.cpp', 'port.cpp', cpp_args: bench_args, dependencies: dpdk,
  build_by_default: false)
executable('vhost-load', 'main.cpp', 'script.cpp', cpp_args: bench_args, link_with: bench_ports,
  dependencies: [dpdk, pcap], build_by_default: false)
executable('sched-forwarder', 'sched_forwarder.cpp', cpp_args: bench_args, link_with: bench_ports,
  dependencies: [dpdk, threads], build_by_default: false)
