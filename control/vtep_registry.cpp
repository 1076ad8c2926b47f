#include "control/vtep_registry.hpp"

namespace weft {

std::optional<VtepId> VtepRegistry::acquire(const IpAddress& address) {
  if (const auto known = ids_.find(address); known != ids_.end()) {
    ++slots_[known->second].uses;
    return known->second;
  }
  // An event or a held frame may still name an id that was just freed, so ids are reused as late as they can be.
  auto id = static_cast<VtepId>(slots_.size());
  if (slots_.size() < most_vteps) {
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

std::optional<IpAddress> VtepRegistry::address_of(VtepId id) const {
  return slots_[id].uses > 0 ? std::optional{slots_[id].address} : std::nullopt;
}

}  // namespace weft
