#pragma once

#include <cstdint>
#include <map>

#include "base/units.hpp"

namespace weft::lab {

/// Which bytes of the hosts' memory have been written. A lab writes each byte of a flow once, so a second write is a
/// second delivery.
class Placements {
 public:
  /// Records a write, and returns whether all of its bytes are new. If any is not, nothing is recorded.
  bool add(std::uint32_t key, std::uint64_t address, Bytes size);

 private:
  using Place = std::pair<std::uint32_t, std::uint64_t>;

  std::map<Place, Place> runs_;  // the start and end of each written run; no run touches another
};

}  // namespace weft::lab
