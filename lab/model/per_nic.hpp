#pragma once

#include <vector>

#include "lab/model/topology.hpp"

namespace weft::lab {

/// A value for each NIC of a topology. Iteration goes host by host, as Topology::nics() does.
template <typename Value>
class PerNic {
 public:
  PerNic() = default;
  /// Calls `make(NicId)` for each NIC, in order.
  template <typename Maker>
  PerNic(const Topology& topology, Maker make) {
    first_of_host_.reserve(topology.host_count());
    values_.reserve(topology.nic_count());
    for (const NicId nic : topology.nics()) {
      first_of_host_.resize(nic.host + 1, static_cast<std::uint32_t>(values_.size()));
      values_.push_back(make(nic));
    }
  }
  explicit PerNic(const Topology& topology) : PerNic{topology, [](NicId /*nic*/) { return Value{}; }} {}

  decltype(auto) operator[](NicId nic) { return values_[first_of_host_[nic.host] + nic.index]; }
  decltype(auto) operator[](NicId nic) const { return values_[first_of_host_[nic.host] + nic.index]; }

  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }

 private:
  std::vector<std::uint32_t> first_of_host_;  // where each host's values start
  std::vector<Value> values_;
};

}  // namespace weft::lab
