#include <malloc.h>
#include <poll.h>

#include <fmt/format.h>
#include <iostream>
#include <iterator>
#include <sstream>

#include "cli/api_options.hpp"
#include "cli/stop_signal.hpp"
#include "config/switch_file.hpp"
#include "mgmt/api/runtime_folder.hpp"
#include "os/clock.hpp"
#include "os/log.hpp"
#include "os/process.hpp"
#include "os/scheduling.hpp"
#include "os/service_manager.hpp"
#include "os/signals.hpp"
#include "os/unix_socket.hpp"
#include "switch/live_switch.hpp"

namespace weft {
namespace {

/// Reads a list like "1,2" or "4-7", and checks that this process can use each core. Throws InputError.
std::vector<unsigned> parse_cores(std::string_view text) {
  const auto refuse = [&](const std::string& cause) { return InputError{"--cores " + quote(text) + ": " + cause}; };
  const std::vector<unsigned> allowed = allowed_cores();
  std::vector<unsigned> cores;
  for (const std::string_view part : split(text, ',')) {
    const std::vector<std::string_view> ends = split(part, '-');
    const auto first = parse_unsigned(trimmed(ends.front()));
    const auto last = parse_unsigned(trimmed(ends.back()));
    if (ends.size() > 2 || !first || !last || *first > *last || *last >= CPU_SETSIZE) {
      throw refuse("expected core numbers, like 1,2 or 4-7");
    }
    for (auto core = static_cast<unsigned>(*first); core <= *last; ++core) {
      if (std::ranges::count(cores, core) > 0) throw refuse(fmt::format("core {} is named twice", core));
      // An isolated core is outside the inherited affinity, yet can be had by asking. So ask.
      const bool usable = set_affinity({&core, 1});
      set_affinity(allowed);
      if (!usable)
        throw refuse(fmt::format("core {} cannot be used here; choose from {}", core, fmt::join(allowed, ",")));
      cores.push_back(core);
    }
  }
  if (cores.size() > max_shards) throw refuse(fmt::format("a switch has at most {} workers", max_shards));
  return cores;
}

/// Returns false if a signal ended the wait.
bool await_devices(const SwitchConfig& config, Duration timeout, const StopSignal& stop) {
  constexpr int look_every_ms = 50;
  const Time give_up = monotonic_now() + timeout;
  for (const PortConfig& port : config.ports) {
    for (bool first = true; const std::optional<std::string> missing = missing_device(port); first = false) {
      if (monotonic_now() >= give_up) {
        port.attach_origin.fail(*missing + (timeout == Duration{}
                                                ? "; make it first, or wait for it with --wait-ports 60s"
                                                : "; it did not appear in " + to_text(timeout)));
      }
      if (first) {
        log_info("{}: waiting: {}", port.name, *missing);
        notify_waiting_for(port.name, timeout);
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
  if (!others.empty()) set_affinity(others);
}

LiveOptions live_options(const RunOptions& options, const SwitchConfig& config) {
  LiveOptions live;
  if (!options.cores.empty()) live.cores = parse_cores(options.cores);
  live.workers = live.cores.empty() ? options.workers : live.cores.size();
  live.spin = options.spin;
  std::istringstream words{options.eal};
  live.eal.extra.assign(std::istream_iterator<std::string>{words}, {});
  live.eal.verbose = options.verbose;
  live.endpoints =
      endpoints_for(options.listen, options.socket.empty() ? default_socket_path(config.name) : options.socket);
  return live;
}

}  // namespace

int run_command(const RunOptions& options) {
  set_log_level(options.verbose ? LogLevel::debug : LogLevel::info);
  raise_descriptor_limit();
  // Tables are replaced whole. On the heap, where glibc would soon put them, each would leave a hole that is too
  // small for the next.
  mallopt(M_MMAP_THRESHOLD, 64 * 1024);
  const FileDescriptor hangup = open_signalfd(signal_set({SIGHUP}));
  ConfigManager manager{{options.file, options.overrides, options.state.folder, options.state.fresh}};
  const SwitchConfig config = read_switch_config(manager.running().document, manager.running().folder);
  const Duration timeout = Setting::argument("--wait-ports", options.wait_ports).parse(parse_duration);
  const LiveOptions live = live_options(options, config);
  leave_cores(live.cores);
  const StopSignal stop{live.endpoints.socket, "a device is not answering, so weft ends without closing it"};
  if (!await_devices(config, timeout, stop)) return exit_done;

  claim_socket_path(live.endpoints.socket);
  LiveSwitch node{config, live, manager};
  std::cout << "ready\n" << std::flush;
  notify_ready();
  node.run(stop.fd(), hangup.get(), [&] {
    notify_reloading();
    manager.reload();
    notify_ready();
  });
  notify_stopping();
  log_info("{}: stopping", config.name);
  return exit_done;
}

}  // namespace weft
