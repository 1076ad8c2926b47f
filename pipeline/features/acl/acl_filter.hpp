#pragma once

#include "pipeline/features/port_feature.hpp"

// The port feature that applies a port's ACL to the IP packets that come in by it.
namespace weft::acl {

std::unique_ptr<PortFeature> make_filter(const FeatureContext& context);

/// A port has a counter for each rule, and one more for the packets that match none.
std::size_t counter_count(const Layout& layout, PortId port);
std::string counter_label(const Layout& layout, PortId port, std::size_t index);

}  // namespace weft::acl
