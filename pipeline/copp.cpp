#include "pipeline/copp.hpp"

namespace weft {

using namespace std::chrono_literals;

bool Copp::allows(PuntClass kind, const Frame& frame, Time now) {
  const Duration cost = kind == PuntClass::error ? 1000us : kind == PuntClass::bgp ? 10us : 50us;
  const Duration depth = 1000 * std::min<Duration>(cost, 50us);
  const auto index = static_cast<std::size_t>(kind);
  // LLDP belongs to the link, and is taken before its frame has a VLAN.
  const bool by_vlan = kind != PuntClass::lldp && frame.vlan != no_vlan && layout_.has_vlan(frame.vlan);
  const std::size_t source = by_vlan ? layout_.ports.size() + layout_.vlan_slots[frame.vlan] : frame.arrival.port;
  if (source < own_.size() && own_[source][index].take(4 * std::ssize(own_) * cost, depth, now)) {
    common_[index].overdraw(cost, depth, now);
    return true;
  }
  return common_[index].take(cost, depth, now);
}

}  // namespace weft
