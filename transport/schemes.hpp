#pragma once

#include <memory>
#include <string>
#include <vector>

#include "transport/congestion.hpp"

namespace weft {

/// A congestion scheme that files can name.
struct SchemeEntry {
  std::string name;
  std::vector<std::string> variants;  // the default first
  /// Makes the scheme with its defaults for a link of this speed.
  std::unique_ptr<CongestionScheme> (*make)(const std::string& variant, Rate line_rate);

  std::string default_variant() const { return variants.empty() ? "" : variants.front(); }
};

/// Every scheme that files can name. Only tests change the list, to try a scheme of their own.
std::vector<SchemeEntry>& congestion_schemes();

/// The `make` of a scheme that has no variants, and whose constructor takes the line rate.
template <typename Scheme>
std::unique_ptr<CongestionScheme> make_scheme(const std::string& /*variant*/, Rate line_rate) {
  return std::make_unique<Scheme>(line_rate);
}

}  // namespace weft
