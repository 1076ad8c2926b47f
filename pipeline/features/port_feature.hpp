#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "pipeline/frame.hpp"
#include "pipeline/messages.hpp"
#include "qos/egress_hook.hpp"

namespace weft {

struct ShardParts;

/// Something that a port does to its frames beyond forwarding them, such as a filter or a pacer. Each shard has its own
/// instance for each port that is configured with the feature. A port with no features pays one test a burst.
///
/// A feature sees every frame: the same-flow and decap caches are off on its port. Like the stages, it may not
/// allocate, lock or read a clock, but in its constructor and in take_explanation().
class PortFeature {
 public:
  virtual ~PortFeature() = default;

  /// Starts to fetch the state of frames that are about to arrive.
  virtual void prefetch(Burst& /*burst*/) const {}
  /// Sees each frame that the parser accepts, without its tag, before anything is learned from it. The feature may
  /// change the frame, give a reason to drop it, or take its packet, which it must then count or release().
  virtual MaybeDrop on_ingress(Frame& /*frame*/, Time /*now*/) { return {}; }
  /// Follows each burst that came in by the port, so that work on the frames that were taken can be done once for all.
  virtual void end_burst() {}
  /// Sees the frame inside each tunnel packet that came in by the port and ends at this switch.
  virtual MaybeDrop on_decapsulated(const Frame& /*frame*/) { return {}; }

  // These two need FeatureType::watches_egress.
  /// Gives a reason why a frame may not leave. A packet that is to be fragmented is also shown whole.
  virtual MaybeDrop filter_egress(const Packet& /*packet*/) const { return {}; }
  /// Sees each frame as it leaves its queue. The feature may change it, or consume it by emptying `packet`.
  virtual void on_egress(Packet& /*packet*/, const EgressState& /*state*/, Time /*now*/) {}

  // These three serve Shard::advance().
  /// When release() or take_reply() next has a frame. The shard asks after each burst that comes or goes by the port.
  virtual Time next_deadline() const { return never; }
  /// Adds the packets that on_ingress() took and that are due, as far as there is room. Each has its frame's `priority`
  /// and `tag` in its metadata. At `never` all are due, and the feature is about to go.
  virtual void release(Burst& /*out*/, Time /*now*/) {}
  /// Gives a frame that on_egress() made, and counted as generated. It is forwarded as if the neighbour had sent it.
  virtual bool take_reply(Frame& /*frame*/) { return false; }

  /// Whether the instance, and its counters, can go on under a layout that has changed from `before`. If not, a new
  /// one takes its place.
  virtual bool survives(const Layout& /*before*/) const { return false; }
  /// Adds the frames that it holds, and any state of its own, to a report.
  virtual void report(Time /*now*/, ShardReport& /*report*/) const {}
  /// What it did to the last frame that came in, as a line for `weft trace`. Empty if nothing, or if already taken.
  virtual std::string take_explanation() { return {}; }
};

/// What a feature is made for. All that it refers to outlives the feature.
struct FeatureContext {
  const Layout& layout;
  PortId port = 0;
  /// Null in a dry run, where a feature may keep no frame and should only do what the next stages depend on.
  ShardParts* shard = nullptr;
  std::span<FrameCount> counters;  // as many as FeatureType::counter_count() says
};

/// One kind of port feature. Each has a line in feature_types().
struct FeatureType {
  /// The stage's name in `weft trace`, and the feature's in counters and metrics.
  std::string_view name;
  /// Returns null for a port without the feature.
  std::unique_ptr<PortFeature> (*make)(const FeatureContext& context) = nullptr;
  /// Whether it sees departing frames. Its port then queues every frame, which costs more than sending it at once.
  bool watches_egress = false;
  // A feature with counters has both of these. `weft show counters` and the metrics list each counter by its label.
  std::size_t (*counter_count)(const Layout& layout, PortId port) = nullptr;
  std::string (*counter_label)(const Layout& layout, PortId port, std::size_t index) = nullptr;

  std::size_t counters_on(const Layout& layout, PortId port) const {
    return counter_count != nullptr ? counter_count(layout, port) : 0;
  }
};

/// Every kind of feature, nearest the wire first. Arriving frames meet them in this order, and departing ones in the
/// opposite order.
std::span<const FeatureType> feature_types();

}  // namespace weft
