#pragma once

#include <algorithm>
#include <vector>

#include "pipeline/features/port_feature.hpp"

namespace weft {

/// The features of one port on one shard, in the order of feature_types().
class PortFeatures final : public EgressHook {
 public:
  /// The features that a port had under an earlier layout, if any.
  struct Former {
    PortFeatures* features;
    const Layout* layout;
  };

  /// Returns null for a port with no features. Those that survive a change move out of `former`.
  static std::unique_ptr<PortFeatures> make(const Layout& layout, PortId port, ShardParts* shard, Former former = {});

  void prefetch(Burst& burst) const {
    for (const Entry& entry : entries_) entry.feature->prefetch(burst);
  }

  /// Stops at the first feature that drops the frame or takes its packet.
  MaybeDrop on_ingress(Frame& frame, Time now) {
    return only_ != nullptr ? only_->on_ingress(frame, now) : on_ingress_of_each(frame, now);
  }
  void end_burst() {
    for (const Entry& entry : entries_) entry.feature->end_burst();
  }
  MaybeDrop on_decapsulated(const Frame& frame);

  bool watches_egress() const;
  MaybeDrop filter_egress(const Packet& packet) const;
  MaybeDrop on_egress(Packet& packet, const EgressState& state, Time now) override;

  Time next_deadline() const {
    Time next = never;
    for (const Entry& entry : entries_) next = std::min(next, entry.feature->next_deadline());
    return next;
  }
  /// A released frame does not meet the features that follow the one that held it.
  void release(Burst& out, Time now) {
    for (const Entry& entry : entries_) entry.feature->release(out, now);
  }
  bool take_reply(Frame& frame) {
    return std::ranges::any_of(entries_, [&](const Entry& entry) { return entry.feature->take_reply(frame); });
  }

  void report(PortId port, Time now, ShardReport& report) const;

  /// Calls `say(name, text)` for each feature that has something to tell of the last frame.
  void explain(auto say) {
    for (const Entry& entry : entries_) {
      if (const std::string text = entry.feature->take_explanation(); !text.empty()) say(entry.type->name, text);
    }
  }

 private:
  struct Entry {
    std::unique_ptr<PortFeature> feature;
    const FeatureType* type = nullptr;
    std::vector<FrameCount> counters;
  };

  MaybeDrop on_ingress_of_each(Frame& frame, Time now);

  std::vector<Entry> entries_;
  PortFeature* only_ = nullptr;  // the feature of a port that has just one, as most have; it saves each frame a loop
};

}  // namespace weft
