#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/api_client.hpp"
#include "cli/commands.hpp"
#include "cli/render/render.hpp"
#include "config/json.hpp"

namespace weft {

int fault_command(const FaultOptions& options) {
  const std::string body = json_text({{"target", options.target}, {"effects", options.effects}});
  const Json done = ApiClient{options.socket, ApiClient::Wanted::lab}.post("fault", body);
  if (options.json) std::cout << render_json(done);
  return exit_done;
}

}  // namespace weft
