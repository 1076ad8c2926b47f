#pragma once

#include <set>
#include <string>

#include "lab/model/lab.hpp"

// The congestion schemes that a lab's switches run on behalf of its hosts, for reports to name.
namespace weft::lab {

/// The scheme that paces a NIC's flows at its switch port. Empty if the port has none.
inline std::string port_scheme_of(const Lab& lab, NicId nic) {
  const Wire& downlink = lab.topology.wires()[lab.topology.downlink_of(nic)];
  const std::optional<SchemeSettings>& settings = lab.plan_of(downlink.from).layout.ports[downlink.port].dcqcn;
  return settings ? settings->name() : "";
}

/// Such as "DCQCN at the edge". Empty if no switch port paces its host.
inline std::string port_schemes_in_words(const Lab& lab) {
  std::set<std::string> names;
  for (const NicId nic : lab.topology.nics()) names.insert(port_scheme_of(lab, nic));
  names.erase("");
  std::string words;
  for (const std::string& name : names)
    words.append(words.empty() ? "" : " and ").append(name == "dcqcn" ? "DCQCN" : name);
  return words.empty() ? words : words + " at the edge";
}

/// The schemes that the edge transport runs, other than its default.
inline std::set<std::string> edge_transport_schemes(const Lab& lab) {
  std::set<std::string> names;
  for (const SwitchPlan& plan : lab.switches) {
    if (plan.layout.overlay && plan.layout.overlay->congestion) names.insert(plan.layout.overlay->congestion->name());
  }
  names.erase("nscc");
  return names;
}

}  // namespace weft::lab
