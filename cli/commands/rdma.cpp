#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include <random>

#include "cli/commands.hpp"
#include "cli/launch.hpp"
#include "config/document.hpp"
#include "config/sections/congestion.hpp"
#include "config/switch_types.hpp"
#include "lab/live/interface_hub.hpp"
#include "os/mounts.hpp"
#include "os/unix_socket.hpp"
#include "verbs/hub/identity.hpp"
#include "verbs/hub/sysfs.hpp"

namespace weft {
namespace {

verbs::PortSettings settings_from(const RdmaOptions& options) {
  verbs::PortSettings settings;
  settings.speed = speed_type().read(Setting::argument("--speed", options.speed));
  Setting given;
  apply_override(given, "congestion=" + options.congestion);
  const auto scheme = read_congestion(given.children.at(0), settings.speed);
  if (const auto refusal = refusal_of(*scheme, CongestionPlace::live_interface))
    throw InputError{"--congestion: " + *refusal};
  settings.congestion = SchemeSettings{*scheme};
  settings.traffic_class = TrafficClass::of(options.dscp, scheme->needs().has_ecn() ? Ecn::ect0 : Ecn::not_ect);
  if (scheme->needs().has(Need::acks)) settings.reliability.ack_every = 1;
  // A card's default, which agrees with the roce preset on DSCP 24 to 31 and on 48.
  for (unsigned dscp = 0; dscp < dscp_count; ++dscp) settings.by_dscp[dscp] = static_cast<Priority>(dscp / 8);
  return settings;
}

/// Runs the hub. An empty message on `report` tells the program's process that the hub is ready, and any other why not.
[[noreturn]] void serve(const RdmaOptions& options, const verbs::PortSettings& settings, const std::string& name,
                        const Process& program, const FileDescriptor& report) {
  try {
    detach_from_terminal();
    close_descriptors_except({program.fd(), report.get()});
    InterfaceHub hub{options.interface, settings, name};
    send_text(report, "");
    hub.run(program);
  } catch (const std::exception& error) {
    send_text(report, error.what());
  }
  _exit(exit_done);
}

/// Without CAP_SYS_ADMIN, a program has only what its environment gives it.
void show_card(const RdmaMounts& view, const std::string& hub, const std::string& interface) {
  if (!unshare_mounts()) return;
  view.show_files();
  RdmaMounts::show_device();
  verbs::request_sysfs(hub, FileDescriptor{open(verbs::device_folder, O_PATH | O_CLOEXEC)}, interface);
}

}  // namespace

/// This process becomes the program, so that signals and status need no passing on. The hub is no child of it.
int rdma_command(const RdmaOptions& options) {
  if (options.command.empty())
    throw InputError{"name a program to run, as in: weft rdma --interface eth0 -- ibv_devinfo"};
  const verbs::PortSettings settings = settings_from(options);
  const std::string name = fmt::format("weft/hub/{:08x}", std::random_device{}());
  const RdmaMounts view = preload_verbs(name);
  const Process self{getpid()};
  auto [ours, hubs] = socket_pair();
  const pid_t middle = checked(fork(), "start the hub");
  if (middle == 0) {
    if (fork() == 0) serve(options, settings, name, self, hubs);
    _exit(exit_done);
  }
  hubs = FileDescriptor{};
  waitpid(middle, nullptr, 0);
  const std::string problem = text_in(receive_message(ours)).value_or("the hub did not start");
  if (!problem.empty()) throw InputError{problem};
  show_card(view, name, options.interface);
  return exec_program(options.command);
}

}  // namespace weft
