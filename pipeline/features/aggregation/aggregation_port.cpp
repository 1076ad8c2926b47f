#include "pipeline/features/aggregation/aggregation_port.hpp"

#include "pipeline/features/aggregation/aggregator.hpp"
#include "pipeline/shard_parts.hpp"

namespace weft {
namespace {

bool is_branch_of(const AggregationTree& tree, PortId port) {
  return (tree.parent && tree.parent->port == port) ||
         std::ranges::count(tree.children, port, &AggregationTree::Branch::port) > 0;
}

class AggregationPort final : public PortFeature {
 public:
  explicit AggregationPort(const FeatureContext& context)
      : profile_{context.layout.qos.ports[context.port]}, shard_{context.shard} {
    if (shard_ != nullptr && !shard_->aggregator)
      shard_->aggregator = std::make_shared<Aggregator>(context.layout, shard_->traffic, shard_->pool, shard_->totals);
  }

  MaybeDrop on_ingress(Frame& frame, Time now) override {
    const reduction::Segment segment = reduction::segment_in(frame.packet.head(), frame.packet.size());
    if (segment.header == nullptr || frame.ethernet().destination != profile_.mac) return {};
    if (shard_ != nullptr) {
      if (!shard_->aggregator->take(frame.packet, segment, frame.arrival.port, now)) return Drop::aggregation_refused;
      ++shard_->totals.consumed;
    }
    frame.packet = {};
    return {};
  }

 private:
  const PortProfile& profile_;
  ShardParts* shard_;
};

}  // namespace

std::unique_ptr<PortFeature> make_aggregation_port(const FeatureContext& context) {
  const auto has_port = [&](const AggregationTree& tree) { return is_branch_of(tree, context.port); };
  return std::ranges::any_of(context.layout.features.trees, has_port) ? std::make_unique<AggregationPort>(context)
                                                                      : nullptr;
}

}  // namespace weft
