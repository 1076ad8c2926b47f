#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/api_client.hpp"
#include "cli/api_options.hpp"
#include "cli/captures.hpp"
#include "cli/commands.hpp"
#include "cli/commands/sim_run.hpp"
#include "cli/commands/up_ending.hpp"
#include "cli/launch.hpp"
#include "cli/render/render.hpp"
#include "cli/stop_signal.hpp"
#include "lab/live/describe.hpp"
#include "lab/live/lab_api.hpp"
#include "mgmt/api/runtime_folder.hpp"
#include "os/process.hpp"
#include "os/signals.hpp"
#include "os/unix_socket.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// What follows --: a program, a shell script's file, or one word of shell commands.
class Script {
 public:
  Script(std::vector<std::string> command, const fs::path& socket, const rlimit& descriptors)
      : id_{start(std::move(command), socket, descriptors)}, process_{id_} {}

  int fd() const { return process_.fd(); }

  /// Ends the script, if it has not ended, and returns its status.
  int finish() const {
    process_.signal(SIGTERM);
    if (!process_.await_end(3s)) process_.signal(SIGKILL);
    return shell_status(wait_for_child(id_));
  }

 private:
  static pid_t start(std::vector<std::string> command, const fs::path& socket, const rlimit& descriptors) {
    if (const pid_t child = checked(fork(), "start the script"); child != 0) return child;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    setrlimit(RLIMIT_NOFILE, &descriptors);
    set_signal_mask(signal_set({}));
    handle_signals({SIGPIPE}, SIG_DFL);
    setenv(ApiClient::socket_variable, socket.c_str(), 1);
    // The script's `weft` must be this program, wherever it was built.
    const char* const path = std::getenv("PATH");
    const std::string own_folder = fs::path{own_program()}.parent_path();
    setenv("PATH", (own_folder + ":" + (path != nullptr ? path : "/usr/bin:/bin")).c_str(), 1);
    std::error_code ignored;
    std::string& first = command.front();
    if (fs::is_regular_file(first, ignored) &&
        (first.find('/') != std::string::npos || first.find('.') != std::string::npos)) {
      first = fs::absolute(first);
      if (access(first.c_str(), X_OK) != 0) command.insert(command.begin(), "sh");
    } else if (command.size() == 1 && first.find_first_of(" \n;") != std::string::npos) {
      command.insert(command.begin(), {"sh", "-c"});
    }
    _exit(exec_program(command));
  }

  pid_t id_;
  Process process_;
};

/// Calls `on_ready` once programs can be run on the hosts.
int run_lab(const UpOptions& options, const lab::LivePlan& plan, ConfigManager& config,
            const std::function<void()>& on_ready) {
  const fs::path socket = options.socket.empty() ? default_lab_socket_path(options.file.stem()) : options.socket;
  const api::Endpoints endpoints = endpoints_for(options.listen, socket);
  claim_socket_path(socket);
  const rlimit descriptors = raise_descriptor_limit();
  Captures captures{options.captures, {options.file, options.report}, plan.lab.topology, DraftFile::Naming::hidden};
  std::vector<fs::path> leftovers = captures.drafts();
  leftovers.push_back(socket);

  lab::Keeper keeper{plan, leftovers};
  const StopSignal stop{socket, "the lab cannot finish; has the reader of a capture stopped?", true};
  lab::LiveLab live{plan, keeper};
  if (!options.report.empty()) live.log().keep_timeline();
  captures.attach(live.fabric(), Captures::Failure::ends_capture);
  for (const int ended : {stop.fd(), keeper.fd()}) live.stop_on(ended);
  std::optional<Script> script;
  {
    lab::LabApi api{live, plan, config, endpoints};
    on_ready();
    if (!options.script.empty()) live.stop_on(script.emplace(options.script, fs::absolute(socket), descriptors).fd());
    api.run_lab();
  }
  const int script_status = script ? script->finish() : exit_done;
  if (live.clock().stalls() > 0) std::cerr << "weft: " << render_lab_clock(lab::describe_clock(live));
  const int status = conclude_lab(options, live, script_status);
  captures.finish();
  if (!keeper.stand_in_if_killed()) throw std::runtime_error{"the lab's keeper was killed, and its hosts with it"};
  return status;
}

void say_ready() { std::cout << "ready\n" << std::flush; }

/// Runs the lab in a child process, which reports its own errors until it is ready.
int run_detached(const UpOptions& options, const lab::LivePlan& plan, ConfigManager& config) {
  auto [parents, childs] = socket_pair();
  const pid_t child = checked(fork(), "detach");
  if (child == 0) {
    parents = FileDescriptor{};
    close_descriptors_except({childs.get()});
    return run_lab(options, plan, config, [&report = childs] {
      detach_from_terminal();
      send_text(report, "");
    });
  }
  childs = FileDescriptor{};
  if (receive_message(parents).closed) return shell_status(wait_for_child(child));
  say_ready();
  return exit_done;
}

}  // namespace

int up_command(const UpOptions& options) {
  if (options.detach && !options.script.empty())
    throw InputError{"a lab with a script ends when that does; remove --detach"};
  if (options.detach && options.require_rdma)
    throw InputError{
        "nobody sees the status of a detached lab; remove --detach, and give --require-rdma a script after --"};
  check_output_files(options.file, {{"--report", options.report}});
  ConfigManager config{{options.file, options.overrides, options.state.folder, options.state.fresh}};
  const lab::LivePlan plan = lab::plan_live(config.running().document, config.running().folder, options.dilation);
  for (const std::string& warning : plan.lab.warnings) std::cerr << "weft: warning: " << warning << '\n';
  for (const std::string& note : plan.notes) std::cerr << "weft: " << note << '\n';
  return options.detach ? run_detached(options, plan, config) : run_lab(options, plan, config, say_ready);
}

}  // namespace weft
