#pragma once

#include "pipeline/features/port_feature.hpp"

// A port's check of the partition key in RoCE frames. Other frames have no key, and pass.
namespace weft {

/// A host may name only a partition of its port, and may not claim full membership if it has less.
bool may_enter_by(const Packet& packet, std::span<const std::uint16_t> keys);
bool may_leave_by(const Packet& packet, std::span<const std::uint16_t> keys);

std::unique_ptr<PortFeature> make_pkey_filter(const FeatureContext& context);

}  // namespace weft
