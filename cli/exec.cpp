#include <nlohmann/json.hpp>

#include "cli/api_client.hpp"
#include "cli/commands.hpp"
#include "cli/launch.hpp"
#include "control/json.hpp"
#include "lab/live/enter_host.hpp"
#include "net/text.hpp"

namespace weft {

int exec_command(const ExecOptions& options) {
  if (options.command.empty())
    throw InputError{"name a program to run, as in: weft exec " + options.host + " -- ibv_devinfo"};
  const ApiClient client{options.socket, ApiClient::Wanted::lab};
  std::optional<lab::HostEntrance> entrance;
  std::vector<std::string> names;
  std::string addresses;
  for (const Json& host : client.get("hosts")) {
    const std::string& name = names.emplace_back(host.at("name"));
    addresses += host.at("address").get<std::string>() + " " + name + "\n";
    if (lower_case(name) == lower_case(options.host))
      entrance = {name, host.at("user_namespace"), host.at("network_namespace")};
  }
  if (!entrance) throw InputError{"the lab has no host " + quote(options.host) + "; " + suggest(options.host, names)};

  setenv(ApiClient::socket_variable, std::filesystem::absolute(client.socket()).c_str(), 1);
  preload_verbs(lab::hub_name);
  lab::enter_host(*entrance, addresses);
  return become(options.command);
}

}  // namespace weft
