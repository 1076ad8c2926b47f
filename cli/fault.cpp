#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/api_client.hpp"
#include "cli/commands.hpp"
#include "cli/render.hpp"

namespace weft {

int fault_command(const FaultOptions& options) {
  std::string words = options.target;
  for (const std::string& effect : options.effects) words += "\n" + effect;
  const nlohmann::ordered_json done = ApiClient{options.socket, ApiClient::Wanted::lab}.post("fault", words);
  if (options.json) std::cout << render_json(done);
  return exit_done;
}

}  // namespace weft
