#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "config/json.hpp"
#include "config/keys/shape.hpp"
#include "config/setting.hpp"
#include "transport/congestion_places.hpp"
#include "transport/scheme_settings.hpp"

namespace weft {

/// Reads a control's name, or a map of its `name`, `variant` and own keys. With no name it is DCQCN.
std::unique_ptr<CongestionScheme> read_congestion(const Setting& setting, Rate line_rate);

/// Reads a scheme as read_congestion() does, and refuses one that cannot run in `place`.
std::unique_ptr<CongestionScheme> read_congestion_for(CongestionPlace place, const Setting& setting, Rate line_rate);

/// Reads a port's `dcqcn`. Anything but a map gives DCQCN with its defaults.
SchemeSettings read_dcqcn(const Setting& setting, Rate line_rate);

/// Reads an overlay's `congestion`. With no name it is NSCC.
SchemeSettings read_edge_congestion(const Setting& setting);

/// The name, the variant and every key's value, as a file would give them.
Json show_congestion(CongestionScheme& scheme);
Json show_congestion(const SchemeSettings& settings);

/// What a port's `dcqcn` may be. Its tables are made from the keys that the schemes declare.
keys::Shape edge_dcqcn_shape();
/// What an overlay's `congestion` may be.
keys::Shape edge_congestion_shape();
/// What a host's `congestion` may be, with a table for each scheme.
keys::Shape congestion_shape();

}  // namespace weft
