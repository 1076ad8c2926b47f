#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "base/units.hpp"

namespace weft {

class CongestionScheme;

/// A congestion scheme as a plain value: its name, its variant and the values of its keys. It has no pointers, so it
/// can be compared as part of a switch's configuration, and can reach the verbs library through shared memory.
class SchemeSettings {
 public:
  /// The scheme `none`.
  SchemeSettings() = default;
  /// Throws InputError for a scheme with more keys, or a longer name, than there is room for.
  explicit SchemeSettings(CongestionScheme& scheme);

  std::string name() const;
  /// Makes an equal scheme from congestion_schemes(). Throws InputError when the list has none of this name.
  std::unique_ptr<CongestionScheme> make_scheme() const;

  bool operator==(const SchemeSettings&) const = default;

 private:
  using Word = std::array<char, 24>;  // padded with zeros

  Word name_{"none"};
  Word variant_{};
  Rate line_rate_;
  Duration longest_round_trip_{};
  std::size_t longest_path_switches_ = 0;
  std::array<std::uint64_t, 24> values_{};  // the bits of each key's value, in the order of keys()
};

}  // namespace weft
