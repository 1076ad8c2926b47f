#include <sys/prctl.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "cli/api_client.hpp"
#include "cli/commands.hpp"
#include "cli/commands/exec_ranks.hpp"
#include "cli/launch.hpp"
#include "cli/presets.hpp"
#include "config/json.hpp"
#include "lab/live/enter_host.hpp"
#include "os/process.hpp"

namespace weft {
namespace {

/// Stands in for ssh. MPI's launchers give it ssh's options, a host, and the words of a shell command.
constexpr const char* remote_shell = R"(#!/bin/sh
while case $1 in -[bcDEeFIiJLlmOopQRSWw]) shift ;; -*) true ;; *) false ;; esac; do shift; done
host=$1
shift
exec "${0%/*}/weft" exec --socket "${0%/*}/lab.sock" "$host" -- sh -c "$*"
)";

lab::HostNamespaces namespaces_of(const Json& host) {
  return {host.at("name"), host.at("user_namespace"), host.at("network_namespace"), host.at("ipc_namespace")};
}

RdmaMounts view_of_host(const std::filesystem::path& socket) {
  setenv(ApiClient::socket_variable, socket.c_str(), 1);
  RdmaMounts view = preload_verbs(lab::hub_name);
  view.bound_files = {{"weft", own_program()}, {"lab.sock", socket}};
  view.scripts["rsh"] = remote_shell;
  view.etc_files["environment"].insert(0, apply_presets(launcher_presets(host_files_folder / "rsh")));
  return view;
}

}  // namespace

int exec_command(const ExecOptions& options) {
  if (options.command.empty())
    throw InputError{"name a program to run, as in: weft exec " + options.host + " -- ibv_devinfo"};
  if (trimmed(options.host).empty()) throw InputError{"name a host, like h0, or a set of them, like h0-h3 or all"};
  const ApiClient client{options.socket, ApiClient::Wanted::lab};
  std::optional<lab::HostNamespaces> named;
  std::string addresses;
  for (const Json& host : client.get("hosts")) {
    const std::string name = host.at("name");
    const std::string address = host.at("address");
    addresses.append(address).append(" ").append(name).append("\n");
    if (lower_case(name) == lower_case(options.host) || address == lower_case(options.host))
      named = namespaces_of(host);
  }
  const RdmaMounts view = view_of_host(std::filesystem::absolute(client.socket()));
  if (named) {
    lab::enter_host(*named, addresses, view);
    return exec_program(options.command);
  }

  const Json set = client.get(ApiClient::route_to("hosts", {}, options.host));
  std::vector<std::string> names;
  for (const Json& host : set) names.push_back(host.at("name"));
  return run_ranks(names, [&, parent = getpid()](std::size_t rank) {
    apply_presets(rank_presets(rank, names.size(), names.front()));
    lab::enter_host(namespaces_of(set[rank]), addresses, view);
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // only now, since entering a user namespace clears it
    return getppid() == parent ? exec_program(options.command) : exit_could_not_run;
  });
}

}  // namespace weft
