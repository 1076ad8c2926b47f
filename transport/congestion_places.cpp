#include "transport/congestion_places.hpp"

#include <array>

#include "transport/schemes.hpp"

namespace weft {
namespace {

/// Each need as an error names it, in the order of Need.
constexpr std::array need_names{"CNPs",
                                "NACKs of trimmed packets",
                                "credit from receivers",
                                "telemetry probes",
                                "true round trips",
                                "ECN echo",
                                "news of losses",
                                "ACKs",
                                "known base round trip"};
static_assert(need_names.size() == static_cast<std::size_t>(Need::base_rtt) + 1);

struct PlaceTraits {
  std::string name;  // the subject of an error
  Needs gives;
  /// The place to suggest for a scheme that is refused here, and how a user gets there.
  std::optional<CongestionPlace> alternative{};
  std::string way_to_alternative{};
};

PlaceTraits traits_of(CongestionPlace place) {
  using enum Need;
  using enum CongestionPlace;
  constexpr Needs any_roce_nic{cnps, acks, ecn_echo, losses};
  constexpr Needs any_uet_sender{acks, ecn_echo, losses, trims, round_trips, base_rtt};
  switch (place) {
    case roce_host:
      return {"RoCE", any_roce_nic | Needs{round_trips, base_rtt, telemetry}, uet_host, "add transport: uet"};
    // A switch cannot fill in a probe that is inside a tunnel.
    case tunnelled_host:
      return {"RoCE inside a tunnel", any_roce_nic | Needs{round_trips, base_rtt}, roce_host,
              "remove the tenants and the overlay"};
    case uet_host: return {"UET", any_uet_sender | Needs{credit}, roce_host, "use transport: roce"};
    // A program makes its frames ahead of time and waits for a core, so its round trips measure the OS's scheduler.
    case live_host:
      return {"a real program's NIC", any_roce_nic | Needs{base_rtt}, roce_host, "run this lab in weft sim"};
    // The far end may be a hardware NIC, which echoes no marks in its ACKs.
    case live_interface: return {"weft rdma", {cnps, acks, losses}, live_host, "use weft up"};
    case edge_port: return {"a switch port", {cnps}};
    case edge_transport: break;
  }
  return {"the edge transport", any_uet_sender, uet_host, "give it to UET hosts under weft sim"};
}

std::optional<std::string> obstacle_to(const CongestionScheme& scheme, CongestionPlace place) {
  const PlaceTraits traits = traits_of(place);
  for (std::size_t index = 0; index < need_names.size(); ++index) {
    const auto need = static_cast<Need>(index);
    if (scheme.needs().has(need) && !traits.gives.has(need)) {
      return traits.name + " has no " + need_names.at(index) + ", which " + scheme.name() + " needs";
    }
  }
  if (place != CongestionPlace::edge_port || scheme.needs().has(Need::cnps)) return {};
  return traits.name + " paces flows only by CNPs, which " + scheme.name() + " ignores";
}

/// The names of the schemes that can run in a place, such as "none, dcqcn or hpcc".
std::string names_of_schemes_for(CongestionPlace place) {
  const std::vector<std::size_t> schemes = schemes_for(place);
  std::string list;
  for (const std::size_t index : schemes) {
    if (!list.empty()) list += index == schemes.back() ? " or " : ", ";
    list += congestion_schemes()[index].name;
  }
  return list;
}

}  // namespace

std::vector<std::size_t> schemes_for(CongestionPlace place) {
  std::vector<std::size_t> schemes;
  for (std::size_t index = 0; index < congestion_schemes().size(); ++index) {
    const SchemeEntry& entry = congestion_schemes()[index];
    if (!obstacle_to(*entry.make(entry.default_variant(), gbps(100)), place)) schemes.push_back(index);
  }
  return schemes;
}

std::optional<std::string> refusal_of(const CongestionScheme& scheme, CongestionPlace place) {
  const PlaceTraits traits = traits_of(place);
  const std::optional<std::string> obstacle = obstacle_to(scheme, place);
  if (!obstacle) return {};
  const bool runs_elsewhere = traits.alternative && !obstacle_to(scheme, *traits.alternative);
  return *obstacle + "; " + (runs_elsewhere ? traits.way_to_alternative + ", or " : "") + "choose " +
         names_of_schemes_for(place);
}

}  // namespace weft
