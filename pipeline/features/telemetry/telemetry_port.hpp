#pragma once

#include "pipeline/features/port_feature.hpp"

namespace weft {

/// The feature that writes a port's queue depth, speed and bytes sent into each telemetry probe that leaves by it.
std::unique_ptr<PortFeature> make_telemetry_port(const FeatureContext& context);

}  // namespace weft
