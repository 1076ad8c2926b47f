#pragma once

#include "pipeline/features/port_feature.hpp"

namespace weft {

/// The feature that gives the switch's Aggregator the reduction segments that arrive by a branch of a tree.
std::unique_ptr<PortFeature> make_aggregation_port(const FeatureContext& context);

}  // namespace weft
