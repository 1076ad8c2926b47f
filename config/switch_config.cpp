#include "config/switch_config.hpp"

#include <algorithm>

namespace weft {

std::set<IpAddress> VlanConfig::vteps() const {
  std::set<IpAddress> all{flood.begin(), flood.end()};
  for (const auto& [mac, place] : macs) {
    if (const auto* vtep = std::get_if<IpAddress>(&place)) all.insert(*vtep);
  }
  return all;
}

PortId find_port(const SwitchConfig& config, std::string_view name) {
  const std::string folded = lower_case(name);
  const auto found =
      std::ranges::find(config.ports, folded, [](const PortConfig& port) { return lower_case(port.name); });
  if (found != config.ports.end() && !found->is_vacant()) return static_cast<PortId>(found - config.ports.begin());
  std::vector<std::string> names;
  names.reserve(config.ports.size());
  for (const PortConfig& port : config.ports) {
    if (!port.is_vacant()) names.push_back(port.name);
  }
  throw InputError{"there is no port " + quote(name) + "; " + suggest(name, names)};
}

}  // namespace weft
