#include "pipeline/messages.hpp"

#include "pipeline/features/port_feature.hpp"

namespace weft {

ShardReport::ShardReport(const Layout& layout, ReportExtras extras) {
  flows.reserve(extras.max_flows);
  lanes.reserve(extras.max_flows);
  if (extras.records) records.emplace().reserve();
  traffic.counters.resize(layout.ports.size());
  traffic.states.resize(layout.ports.size());
  std::size_t feature_counters = 0;
  for (std::size_t port = 0; port < layout.ports.size(); ++port) {
    for (const FeatureType& type : feature_types())
      feature_counters += type.counters_on(layout, static_cast<PortId>(port));
  }
  feature_counts.reserve(feature_counters);
}

}  // namespace weft
