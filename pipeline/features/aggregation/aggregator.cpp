#include "pipeline/features/aggregation/aggregator.hpp"

#include <algorithm>

namespace weft {

Aggregator::Aggregator(const Layout& layout, TrafficManager& traffic, PacketPool& pool, FrameTotals& totals)
    : layout_{layout}, traffic_{traffic}, pool_{pool}, totals_{totals}, gathered_(max_frame_size) {
  for (const AggregationTree& tree : layout.features.trees) {
    Slot empty;
    empty.heard.resize(tree.children.size());
    empty.data.resize(tree.segment_size);
    nodes_.push_back({&tree, std::vector<Slot>(tree.slots(), empty)});
  }
  std::ranges::sort(nodes_, {}, [](const Node& node) { return node.tree->id; });
}

bool Aggregator::take(const Packet& packet, const reduction::Segment& segment, PortId port, Time now) {
  const reduction::TreeId id = segment.header->tree;
  const auto node = std::ranges::lower_bound(nodes_, id, {}, [](const Node& each) { return each.tree->id; });
  if (node == nodes_.end() || node->tree->id != id || segment.size > node->tree->segment_size) return false;
  const AggregationTree& tree = *node->tree;
  Slot& slot = node->slots[segment.sequence().value() % node->slots.size()];
  if (!packet.is_one_piece()) packet.copy_to(gathered_.data());
  const ByteView elements{(packet.is_one_piece() ? packet.data() : gathered_.data()) + segment.offset, segment.size};

  if (segment.header->direction == reduction::Direction::contribution) {
    const auto child = std::ranges::find(tree.children, port, &AggregationTree::Branch::port);
    return child != tree.children.end() &&
           contribute(tree, slot, static_cast<std::size_t>(child - tree.children.begin()), segment, elements, now);
  }
  if (!tree.parent || tree.parent->port != port) return false;
  if (slot.stage != Stage::awaiting_parent || slot.sequence != segment.sequence()) return true;  // a repeat
  if (slot.size != segment.size) return false;
  std::ranges::copy(elements, slot.data.begin());
  slot.stage = Stage::reduced;
  send(tree, slot, tree.children, now);
  return true;
}

bool Aggregator::contribute(const AggregationTree& tree, Slot& slot, std::size_t child,
                            const reduction::Segment& segment, ByteView elements, Time now) {
  if (slot.stage != Stage::unused && segment.sequence() < slot.sequence) return true;  // a late repeat
  if (slot.stage == Stage::unused || segment.sequence() > slot.sequence) {
    if (slot.stage != Stage::unused && slot.stage != Stage::reduced) return false;  // the sender overran its window
    slot.stage = Stage::gathering;
    slot.arithmetic = segment.header->arithmetic;
    slot.sequence = segment.sequence();
    slot.size = segment.size;
    slot.missing = tree.children.size();
    std::fill(slot.heard.begin(), slot.heard.end(), false);
  }
  if (slot.size != segment.size || slot.arithmetic != segment.header->arithmetic) return false;

  if (slot.heard[child]) {
    if (slot.stage == Stage::reduced) send(tree, slot, Branches{tree.children}.subspan(child, 1), now);
    // Every child lacks the result and will repeat itself, so one of them speaks for all.
    if (slot.stage == Stage::awaiting_parent && child == 0) send(tree, slot, {&*tree.parent, 1}, now);
    return true;
  }
  slot.heard[child] = true;
  if (slot.missing-- == tree.children.size()) {
    std::ranges::copy(elements, slot.data.begin());
  } else {
    combine(slot.arithmetic, slot.elements(), elements);
  }
  if (slot.missing > 0) return true;
  slot.stage = tree.parent ? Stage::awaiting_parent : Stage::reduced;
  send(tree, slot, tree.parent ? Branches{&*tree.parent, 1} : Branches{tree.children}, now);
  return true;
}

/// If the pool has no room for a frame, the hosts repeat it, as if a link had lost it.
void Aggregator::send(const AggregationTree& tree, Slot& slot, Branches branches, Time now) {
  const Family family = branches.front().path.source.family();
  const Packet original = pool_.allocate(reduction::frame_size(family, slot.size));
  if (!original) return;
  std::fill_n(original.data(), min_frame_size, 0);
  std::ranges::copy(slot.elements(), original.data() + reduction::payload_offset(family));
  const reduction::Header header{
      slot.stage == Stage::reduced ? reduction::Direction::result : reduction::Direction::contribution, slot.arithmetic,
      0, tree.id, slot.sequence.value()};
  for (const auto& [port, path] : branches) {
    Packet packet = original.share(pool_);
    if (!packet) return;
    reduction::write_headers(packet.data(), path, header, slot.size);
    ++totals_.generated;
    const Priority priority = layout_.qos.ports[port].by_dscp[path.traffic_class.dscp()];
    traffic_.enqueue(std::move(packet), port, {.priority = priority}, now);
  }
}

}  // namespace weft
