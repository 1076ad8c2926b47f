#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "config/json.hpp"
#include "config/keys/shape.hpp"
#include "config/setting.hpp"
#include "transport/congestion.hpp"
#include "transport/dcqcn/parameters.hpp"

namespace weft {

/// Reads a control's name, or a map of its `name`, `variant` and own keys. With no name it is DCQCN.
std::unique_ptr<CongestionScheme> read_congestion(const Setting& setting, Rate line_rate);

/// The same, where only DCQCN will do. Anything but a map gives the defaults.
dcqcn::Parameters read_dcqcn(const Setting& setting, Rate line_rate);

/// The name, the variant and every key's value, as a file would give them.
std::vector<std::pair<std::string, std::string>> describe_congestion(CongestionScheme& scheme);

Json show_dcqcn(const dcqcn::Parameters& parameters);

/// What a port's `dcqcn` may be. Its table is made from the keys that the scheme declares.
keys::Shape edge_dcqcn_shape();
/// What a host's `congestion` may be, with a table for each scheme.
keys::Shape congestion_shape();

}  // namespace weft
