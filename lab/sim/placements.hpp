#pragma once

#include <cstdint>
#include <map>

#include "base/units.hpp"

namespace weft::lab {

/// Which bytes of the hosts' memory have been written. A lab writes each byte of a flow once, so a second write is a
/// second delivery.
class Placements {
 public:
  /// Returns whether all of them are new. If not, it notes none.
  bool add(std::uint32_t key, std::uint64_t address, Bytes size);

 private:
  using Place = std::pair<std::uint32_t, std::uint64_t>;

  std::map<Place, Place> runs_;  // from the start of each to its end; none touches another
};

}  // namespace weft::lab
