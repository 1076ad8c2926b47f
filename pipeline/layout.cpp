#include "pipeline/layout.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace weft {

void Layout::become(Layout next) {
  const auto refill = [&](auto& own, auto& given) {
    assert(own.empty() || given.size() <= own.capacity());
    if (own.empty()) own.reserve(next.qos.room_for_ports);
    own.resize(given.size());
    std::ranges::move(given, own.begin());
    given = std::move(own);
  };
  refill(ports, next.ports);
  refill(qos.ports, next.qos.ports);
  *this = std::move(next);
}

}  // namespace weft
