#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/api_client.hpp"
#include "cli/commands.hpp"
#include "cli/render/render.hpp"
#include "config/json.hpp"
#include "mgmt/api/runtime_folder.hpp"
#include "os/process.hpp"

namespace weft {

int down_command(const DownOptions& options) {
  const ApiClient client{options.socket, ApiClient::Wanted::lab};
  const Process lab{client.server()};
  try {
    const Json clock = client.get("clock");
    if (clock.at("stalls") != 0) std::cerr << "weft: " << render_lab_clock(clock);
  } catch (const NoResponse&) {
    if (!is_lab_socket(client.socket())) throw;
    lab.signal(SIGCONT);
  }
  lab.signal(SIGTERM);
  if (!lab.await_end(std::chrono::seconds{60})) throw std::runtime_error{"the lab has not ended after a minute"};
  return exit_done;
}

}  // namespace weft
