#include "verbs/device/windows.hpp"

#include "verbs/device/regions.hpp"

namespace weft::verbs {
namespace {

bool region_allows(const Windows::Binding& binding, const ibv_pd* domain) {
  const bool changes = (binding.access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0;
  const unsigned needed = IBV_ACCESS_MW_BIND | (changes ? IBV_ACCESS_LOCAL_WRITE : 0);
  return Regions::of_process().allows(domain, binding.region_key, binding.address, binding.length, needed);
}

}  // namespace

std::uint32_t Windows::add(const ibv_pd* domain, ibv_mw_type type) {
  const std::uint32_t key = Regions::of_process().reserve_keys();
  windows_.emplace(key >> tag_bits, Window{domain, type});
  return key;
}

void Windows::remove(std::uint32_t key) {
  unbind(windows_.at(key >> tag_bits));
  windows_.erase(key >> tag_bits);
  Regions::of_process().remove(key);
}

bool Windows::bind(const Binding& binding, User user) {
  const auto found = windows_.find(binding.key >> tag_bits);
  if (found == windows_.end() || found->second.domain != user.domain) return false;
  Window& window = found->second;
  // Type 1 may be bound again, and to nothing. Type 2 must first be invalidated.
  const bool suits_type = window.type == IBV_MW_TYPE_1 ? (binding.access & IBV_ACCESS_ZERO_BASED) == 0
                                                       : !window.binding && binding.length > 0;
  if (!suits_type || (binding.length > 0 && !region_allows(binding, user.domain))) return false;
  unbind(window);
  if (binding.length == 0) return true;
  ++bound_counts_[binding.region_key];
  window.binding = binding;
  window.bound_by = user.number;
  return true;
}

bool Windows::invalidate_locally(std::uint32_t key, User user) {
  if (!is_window(key)) return false;
  Window& window = windows_.at(key >> tag_bits);
  if (window.type != IBV_MW_TYPE_2 || window.domain != user.domain) return false;
  if (window.binding && window.binding->key != key) return false;
  unbind(window);
  return true;
}

bool Windows::invalidate_for_peer(std::uint32_t key, User user) {
  return is_window(key) && windows_.at(key >> tag_bits).is_open_to(user) && invalidate_locally(key, user);
}

void Windows::unbind(Window& window) {
  if (!window.binding) return;
  if (--bound_counts_.at(window.binding->region_key) == 0) bound_counts_.erase(window.binding->region_key);
  window.binding.reset();
}

bool Windows::allows(const roce::Extent& extent, unsigned remote_access, User user) const {
  const Window& window = windows_.at(extent.key >> tag_bits);
  const std::optional<roce::Extent> own = in_region(extent);
  return own && window.is_open_to(user) && (window.binding->access & remote_access) != 0 &&
         Regions::of_process().allows(user.domain, own->key, own->address, own->length, 0);
}

std::optional<roce::Extent> Windows::in_region(const roce::Extent& extent) const {
  const std::optional<Binding>& binding = windows_.at(extent.key >> tag_bits).binding;
  if (!binding || binding->key != extent.key) return {};
  const std::uint64_t offset = extent.address - ((binding->access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : binding->address);
  if (offset > binding->length || extent.length > binding->length - offset) return {};
  return roce::Extent{binding->address + offset, extent.length, binding->region_key};
}

}  // namespace weft::verbs
