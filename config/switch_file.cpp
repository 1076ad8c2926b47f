#include "config/switch_file.hpp"

#include "config/document.hpp"
#include "config/sections/bgp.hpp"
#include "config/sections/overlay.hpp"
#include "config/sections/ports.hpp"
#include "config/sections/qos.hpp"
#include "config/sections/route_targets.hpp"
#include "config/sections/routing.hpp"
#include "config/sections/vlans.hpp"
#include "config/sections/vrfs.hpp"
#include "config/switch_keys.hpp"

namespace weft {

SwitchConfig read_switch_config(const Setting& document, const std::filesystem::path& folder,
                                const LinkSpeeds& link_speeds) {
  SwitchConfig config;
  SwitchEntry entry;
  switch_keys().read(document, config, config.features, entry);
  if (entry.ports->entries().empty()) document.fail(no_ports_error);

  // Each section may refer to those that are read before it.
  SwitchIndex index;
  if (entry.overlay) read_overlay(*entry.overlay, config);
  config.buffer_origin = document.origin;
  if (entry.qos) read_switch_qos(*entry.qos, config);
  if (entry.vrfs) read_vrf_names(*entry.vrfs, config, index);
  read_ports(entry, folder.native(), link_speeds, config, index);
  if (entry.vlans) read_vlans(*entry.vlans, config, index);
  if (entry.routes) read_routes(*entry.routes, default_vrf, config, index);
  if (entry.bgp) read_bgp(*entry.bgp, config, index);
  if (entry.vrfs) read_vrfs(*entry.vrfs, config, index);
  if (config.bgp) check_distinguishers(config);
  if (entry.neighbors) read_neighbors(*entry.neighbors, config, index);
  return config;
}

SwitchConfig load_switch_config(const std::filesystem::path& file, std::span<const std::string> overrides) {
  const Setting document = load_document(file, overrides);
  return read_switch_config(document, std::filesystem::absolute(file).parent_path());
}

Json describe_config(const SwitchPlan& plan) {
  SwitchConfig config = plan.config;
  config.flowlet_gap.reset();
  if (config.balance == Balance::flowlet) config.flowlet_gap = plan.layout.flowlet_gap;
  SwitchEntry entry;
  entry.overlay.shown = show_overlay(plan.layout);
  entry.qos.shown = show_switch_qos(plan.layout.qos);
  entry.ports.shown = show_ports(plan);
  entry.vlans.shown = show_vlans(plan);
  entry.routes.shown = show_routes(plan, default_vrf);
  entry.neighbors.shown = show_neighbors(plan);
  entry.vrfs.shown = show_vrfs(plan);
  if (config.bgp) entry.bgp.shown = show_bgp(*config.bgp);
  return switch_keys().show(config, config.features, entry);
}

}  // namespace weft
