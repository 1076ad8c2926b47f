#include "pipeline/features/port_features.hpp"

namespace weft {

std::unique_ptr<PortFeatures> PortFeatures::make(const Layout& layout, PortId port, ShardParts* shard, Former former) {
  std::vector<Entry> none;
  std::vector<Entry>& earlier = former.features != nullptr ? former.features->entries_ : none;
  std::vector<Entry> entries;
  for (const FeatureType& type : feature_types()) {
    const auto same = std::ranges::find(earlier, &type, &Entry::type);
    if (same != earlier.end() && same->feature->survives(*former.layout)) {
      entries.push_back(std::move(*same));
      earlier.erase(same);
      former.features->only_ = nullptr;
      continue;
    }
    Entry entry{nullptr, &type, std::vector<FrameCount>(type.counters_on(layout, port))};
    entry.feature = type.make({layout, port, shard, entry.counters});
    if (entry.feature) entries.push_back(std::move(entry));
  }
  if (entries.empty()) return nullptr;
  auto features = std::make_unique<PortFeatures>();
  if (entries.size() == 1) features->only_ = entries.front().feature.get();
  features->entries_ = std::move(entries);
  return features;
}

MaybeDrop PortFeatures::on_ingress_of_each(Frame& frame, Time now) {
  for (const Entry& entry : entries_) {
    const MaybeDrop reason = entry.feature->on_ingress(frame, now);
    if (reason || !frame.packet) return reason;
  }
  return {};
}

MaybeDrop PortFeatures::on_decapsulated(const Frame& frame) {
  for (const Entry& entry : entries_) {
    if (const MaybeDrop reason = entry.feature->on_decapsulated(frame)) return reason;
  }
  return {};
}

bool PortFeatures::watches_egress() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) { return entry.type->watches_egress; });
}

MaybeDrop PortFeatures::filter_egress(const Packet& packet) const {
  for (const Entry& entry : entries_) {
    if (const MaybeDrop reason = entry.feature->filter_egress(packet)) return reason;
  }
  return {};
}

MaybeDrop PortFeatures::on_egress(Packet& packet, const EgressState& state, Time now) {
  for (auto entry = entries_.rbegin(); entry != entries_.rend() && packet; ++entry) {
    if (const MaybeDrop reason = entry->feature->filter_egress(packet)) return reason;
    entry->feature->on_egress(packet, state, now);
  }
  return {};
}

void PortFeatures::report(PortId port, Time now, ShardReport& report) const {
  for (const Entry& entry : entries_) {
    entry.feature->report(now, report);
    for (std::size_t index = 0; index < entry.counters.size(); ++index) {
      if (entry.counters[index].frames > 0)
        report.feature_counts.push_back({{port, entry.type, index}, entry.counters[index]});
    }
  }
}

}  // namespace weft
