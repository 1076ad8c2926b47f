#pragma once

#include <vector>

#include "pipeline/messages.hpp"

namespace weft {

/// In-network reduction. For each segment it combines what its children send, passes that to its parent, and copies
/// the result down. All its memory is set aside at the start. It serves a switch of one shard.
class Aggregator {
 public:
  /// The arguments must outlive the aggregator.
  Aggregator(const Layout& layout, TrafficManager& traffic, PacketPool& pool, FrameTotals& totals);

  /// Returns false, and changes nothing, for a segment that has no place in a tree of this switch.
  bool take(const Packet& packet, const reduction::Segment& segment, PortId port, Time now);

 private:
  enum class Stage : std::uint8_t { unused, gathering, awaiting_parent, reduced };

  struct Slot {
    Stage stage = Stage::unused;
    reduction::Arithmetic arithmetic;
    reduction::Sequence sequence;
    std::size_t size = 0;
    std::size_t missing = 0;  // the children that have not yet sent this segment
    std::vector<bool> heard;  // whether each child has sent it
    std::vector<std::uint8_t> data;

    ByteSpan elements() { return ByteSpan{data}.first(size); }
  };

  struct Node {
    const AggregationTree* tree;
    std::vector<Slot> slots;
  };

  using Branches = std::span<const AggregationTree::Branch>;

  bool contribute(const AggregationTree& tree, Slot& slot, std::size_t child, const reduction::Segment& segment,
                  ByteView elements, Time now);
  void send(const AggregationTree& tree, Slot& slot, Branches branches, Time now);

  const Layout& layout_;
  TrafficManager& traffic_;
  PacketPool& pool_;
  FrameTotals& totals_;
  std::vector<Node> nodes_;  // in the order of their trees' ids
  std::vector<std::uint8_t> gathered_;
};

}  // namespace weft
