#include <array>

#include "pipeline/features/acl/acl_filter.hpp"
#include "pipeline/features/aggregation/aggregation_port.hpp"
#include "pipeline/features/edge_dcqcn/dcqcn_port.hpp"
#include "pipeline/features/pkey/pkey.hpp"
#include "pipeline/features/telemetry/telemetry_port.hpp"

namespace weft {

std::span<const FeatureType> feature_types() {
  static constexpr std::array types{
      FeatureType{.name = "acl",
                  .make = acl::make_filter,
                  .counter_count = acl::counter_count,
                  .counter_label = acl::counter_label},
      FeatureType{.name = "telemetry", .make = make_telemetry_port, .watches_egress = true},
      FeatureType{.name = "pkey", .make = make_pkey_filter, .watches_egress = true},
      FeatureType{.name = "aggregation", .make = make_aggregation_port},
      FeatureType{.name = "dcqcn", .make = edge::make_dcqcn_port, .watches_egress = true},
  };
  return types;
}

}  // namespace weft
