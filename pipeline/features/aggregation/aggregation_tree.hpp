#pragma once

#include <optional>
#include <vector>

#include "packet/packet.hpp"
#include "transport/reduction/segment.hpp"

namespace weft {

/// One switch's place in a tree that reduces its hosts' vectors.
struct AggregationTree {
  struct Branch {
    PortId port = 0;
    roce::Path path;  // the addresses of frames to the neighbour
  };

  reduction::TreeId id = 0;
  std::uint32_t window = 1;  // how many segments a host may have unanswered
  std::uint32_t segment_size = 0;
  std::optional<Branch> parent{};  // none at the root
  std::vector<Branch> children{};

  /// A result must be kept until every host has it, which is known only when all have sent one window more.
  std::size_t slots() const { return std::size_t{2} * window; }
  Bytes memory() const { return {static_cast<std::int64_t>(slots()) * segment_size}; }
};

}  // namespace weft
