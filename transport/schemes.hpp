#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "transport/congestion.hpp"

namespace weft {

/// A congestion control that files can name.
struct SchemeEntry {
  std::string name;
  std::vector<std::string> variants;  // the default first
  /// With the defaults for a link of this speed.
  std::unique_ptr<CongestionScheme> (*make)(const std::string& variant, Rate line_rate);
};

std::span<const SchemeEntry> congestion_schemes();

}  // namespace weft
