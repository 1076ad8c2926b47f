#include <malloc.h>
#include <poll.h>

#include <iostream>
#include <iterator>
#include <sstream>

#include "cli/api_options.hpp"
#include "cli/service_manager.hpp"
#include "cli/stop_signal.hpp"
#include "config/switch_file.hpp"
#include "dataplane/affinity.hpp"
#include "mgmt/api/sockets.hpp"
#include "os/log.hpp"
#include "os/process.hpp"
#include "switch/live_switch.hpp"

namespace weft {
namespace {

/// Returns false if a signal ended the wait.
bool await_devices(const SwitchConfig& config, Duration patience, const StopSignal& stop,
                   const ServiceManager& manager) {
  constexpr int look_every_ms = 50;
  const Time give_up = monotonic_now() + patience;
  for (const PortConfig& port : config.ports) {
    for (bool first = true; const std::optional<std::string> missing = missing_device(port); first = false) {
      if (monotonic_now() >= give_up) {
        port.attach_origin.fail(*missing + (patience == Duration{}
                                                ? "; make it first, or wait for it with --wait-ports 60s"
                                                : "; it did not appear in " + to_text(patience)));
      }
      if (first) {
        log_info("{}: waiting: {}", port.name, *missing);
        manager.waiting(port.name, patience);
      }
      if (pollfd signal{stop.fd(), POLLIN, 0}; poll(&signal, 1, look_every_ms) > 0) return false;
    }
  }
  return true;
}

/// Keeps the control thread, and the threads that DPDK starts, off the workers' cores if there are others.
void leave_cores(const std::vector<unsigned>& taken) {
  std::vector<unsigned> others = allowed_cores();
  std::erase_if(others, [&](unsigned core) { return std::ranges::count(taken, core) > 0; });
  if (!others.empty()) run_on(others);
}

LiveOptions live_options(const RunOptions& options, const SwitchConfig& config) {
  LiveOptions live;
  if (!options.cores.empty()) live.cores = parse_cores(options.cores);
  live.workers = live.cores.empty() ? options.workers : live.cores.size();
  live.spin = options.spin;
  std::istringstream words{options.eal};
  live.eal.extra.assign(std::istream_iterator<std::string>{words}, {});
  live.eal.verbose = options.verbose;
  live.doors = doors_for(options.listen, options.socket.empty() ? default_socket_path(config.name) : options.socket);
  return live;
}

}  // namespace

int run_command(const RunOptions& options) {
  set_log_level(options.verbose ? LogLevel::debug : LogLevel::info);
  raise_descriptor_limit();
  // Tables are replaced whole. On the heap, where glibc would soon put them, each would leave a hole that is too
  // small for the next.
  mallopt(M_MMAP_THRESHOLD, 64 * 1024);
  const FileDescriptor hangup = catch_hangup();
  ConfigManager keeper{{options.file, options.overrides, options.state.folder, options.state.fresh}};
  const SwitchConfig config = read_switch_config(keeper.running().document, keeper.running().folder);
  const Duration patience = Setting::argument("--wait-ports", options.wait_ports).parse(parse_duration);
  const LiveOptions live = live_options(options, config);
  leave_cores(live.cores);
  const StopSignal stop{live.doors.socket, "a device is not answering, so weft ends without closing it"};
  const ServiceManager manager;
  if (!await_devices(config, patience, stop, manager)) return exit_done;

  claim_socket_path(live.doors.socket);
  LiveSwitch node{config, live, keeper};
  std::cout << "ready\n" << std::flush;
  manager.ready();
  node.run(stop.fd(), hangup.get(), [&] {
    manager.reloading();
    keeper.reload();
    manager.ready();
  });
  manager.stopping();
  log_info("{}: stopping", config.name);
  return exit_done;
}

}  // namespace weft
