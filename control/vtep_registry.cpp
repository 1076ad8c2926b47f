#include "control/vtep_registry.hpp"

#include <algorithm>

namespace weft {

std::optional<VtepId> VtepRegistry::acquire(const IpAddress& address) {
  if (const auto known = ids_.find(address); known != ids_.end()) {
    ++slots_[known->second].uses;
    return known->second;
  }
  // An event or a held frame may still name an id that was just freed, so ids are reused as late as they can be.
  auto id = static_cast<VtepId>(slots_.size());
  if (slots_.size() < max_vteps) {
    slots_.emplace_back();
  } else if (!free_.empty()) {
    id = free_.front();
    free_.pop_front();
  } else {
    return std::nullopt;
  }
  slots_[id] = {address, 1};
  ids_.emplace(address, id);
  changed_ = true;
  return id;
}

void VtepRegistry::release(VtepId id) {
  if (--slots_[id].uses > 0) return;
  ids_.erase(slots_[id].address);
  free_.push_back(id);
  changed_ = true;
}

void VtepRegistry::add_transport_peer(const IpAddress& address, std::size_t max_peers) {
  if (transport_peers_.size() < max_peers && std::ranges::count(transport_peers_, address) == 0 && acquire(address))
    transport_peers_.push_back(address);
}

void VtepRegistry::clear_transport_peers() {
  for (const IpAddress& address : std::exchange(transport_peers_, {})) release(ids_.at(address));
}

bool VtepRegistry::lower_path_mtu(const IpAddress& address, std::size_t mtu, Time now) {
  const auto known = ids_.find(address);
  if (known == ids_.end()) return false;
  mtu = std::max<std::size_t>(mtu, address.is_ipv4() ? 576 : 1280);
  std::optional<std::size_t>& path_mtu = slots_[known->second].path_mtu;
  if (path_mtu && *path_mtu <= mtu) return true;
  path_mtu = lowered_mtus_[address] = mtu;
  path_mtus_expire_at_ = std::min(path_mtus_expire_at_, now + std::chrono::minutes{10});
  changed_ = true;
  return true;
}

void VtepRegistry::advance(Time now) {
  if (now < path_mtus_expire_at_) return;
  for (Slot& slot : slots_) slot.path_mtu.reset();
  path_mtus_expire_at_ = never;
  changed_ = true;
}

std::optional<IpAddress> VtepRegistry::address_of(VtepId id) const {
  return slots_[id].uses > 0 ? std::optional{slots_[id].address} : std::nullopt;
}

}  // namespace weft
