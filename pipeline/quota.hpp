#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace weft {

/// How tenants share a table. The common part goes to whoever asks first. Once that is gone, a tenant that holds less
/// than an equal part of the reserve still gets more, so no flood can shut it out.
struct Quota {
  std::size_t common = 0;
  std::size_t reserve = 0;

  constexpr std::size_t capacity() const { return common + reserve; }
  /// With more tenants than the reserve has entries, this lets in more than capacity().
  constexpr bool is_under_share(std::size_t held, std::size_t tenants) const {
    return held == 0 || (held + 1) * tenants <= reserve;
  }
};

/// What each tenant holds of one table. A tenant is a VLAN or an interface, by its number.
class Holdings {
 public:
  static constexpr std::size_t beyond_every_vlan = 8192;  // the VLANs that carry VRFs included

  /// The table touches only the counts that it needs, and never allocates again for a tenant whose number is below
  /// `room`.
  explicit Holdings(Quota quota, std::size_t room = beyond_every_vlan) : quota_{quota} { held_.reserve(room); }

  bool is_common_part_gone() const { return in_all_ >= quota_.common; }
  bool admits(std::uint16_t tenant, std::size_t tenants) const {
    return !is_common_part_gone() || quota_.is_under_share(tenant < held_.size() ? held_[tenant] : 0, tenants);
  }

  void add(std::uint16_t tenant) {
    if (tenant >= held_.size()) held_.resize(tenant + std::size_t{1});
    ++held_[tenant];
    ++in_all_;
  }
  void remove(std::uint16_t tenant) {
    --held_[tenant];
    --in_all_;
  }

 private:
  Quota quota_;
  std::vector<std::uint32_t> held_;
  std::size_t in_all_ = 0;
};

}  // namespace weft
