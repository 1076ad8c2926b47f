#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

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

}  // namespace weft
