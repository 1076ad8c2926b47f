#pragma once

#include <set>
#include <string>

#include "lab/model/lab.hpp"

// The congestion schemes that a lab's switches run on behalf of its hosts, for reports to name.
namespace weft::lab {

/// The schemes by which switch ports pace their hosts.
inline std::set<std::string> port_schemes(const Lab& lab) {
  std::set<std::string> names;
  for (const NicId nic : lab.topology.nics()) {
    if (const std::optional<SchemeSettings>& settings = lab.port_scheme_of(nic)) names.insert(settings->name());
  }
  return names;
}

/// The schemes that the edge transport runs, other than its default.
inline std::set<std::string> edge_transport_schemes(const Lab& lab) {
  std::set<std::string> names;
  for (const SwitchPlan& plan : lab.switches) {
    if (plan.layout.overlay && plan.layout.overlay->congestion) names.insert(plan.layout.overlay->congestion->name());
  }
  names.erase(Overlay::default_scheme);
  return names;
}

}  // namespace weft::lab
