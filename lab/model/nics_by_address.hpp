#pragma once

#include <optional>
#include <unordered_map>

#include "lab/model/lab.hpp"

namespace weft::lab {

/// Finds the NIC that the lab gave an IP address to.
class NicsByAddress {
 public:
  explicit NicsByAddress(const Lab& lab) {
    for (const NicId nic : lab.topology.nics()) nics_.emplace(lab.address_of(nic), nic);
  }

  std::optional<NicId> find(const IpAddress& address) const {
    const auto found = nics_.find(address);
    return found != nics_.end() ? std::optional{found->second} : std::nullopt;
  }

 private:
  struct Hash {
    std::size_t operator()(const IpAddress& address) const { return address.hash(); }
  };

  std::unordered_map<IpAddress, NicId, Hash> nics_;
};

}  // namespace weft::lab
