#include "transport/scheme_settings.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "transport/schemes.hpp"

namespace weft {
namespace {

/// The bytes of the variable that holds a key's value.
std::span<std::byte> variable_of(const CongestionKey& key) {
  const auto bytes = []<typename Target>(const Target& target) -> std::span<std::byte> {
    if constexpr (std::is_pointer_v<Target>) {
      return std::as_writable_bytes(std::span{target, 1});
    } else {
      static_assert(sizeof *target.value == sizeof(std::uint64_t));
      return std::as_writable_bytes(std::span{target.value, 1});
    }
  };
  return std::visit(bytes, key.target);
}

std::string text_of_word(std::span<const char> word) { return {word.data(), strnlen(word.data(), word.size())}; }

}  // namespace

SchemeSettings::SchemeSettings(CongestionScheme& scheme)
    : name_{},
      line_rate_{scheme.line_rate()},
      longest_round_trip_{scheme.longest_path().round_trip},
      longest_path_switches_{scheme.longest_path().switches} {
  const std::vector<CongestionKey> keys = scheme.keys();
  if (keys.size() > values_.size() || std::max(scheme.name().size(), scheme.variant().size()) > name_.size()) {
    throw InputError{scheme.name() +
                     " is too large for a switch or a live host; a scheme may have at most 24 keys, and 24 "
                     "letters in its name"};
  }
  scheme.name().copy(name_.data(), name_.size());
  scheme.variant().copy(variant_.data(), variant_.size());
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const std::span<std::byte> variable = variable_of(keys[index]);
    std::memcpy(&values_.at(index), variable.data(), variable.size());
  }
}

std::string SchemeSettings::name() const { return text_of_word(name_); }

std::unique_ptr<CongestionScheme> SchemeSettings::make_scheme() const {
  const auto& schemes = congestion_schemes();
  const auto entry = std::ranges::find(schemes, name(), &SchemeEntry::name);
  if (entry == schemes.end()) throw InputError{"this build has no congestion control called " + quote(name())};

  std::unique_ptr<CongestionScheme> scheme = entry->make(text_of_word(variant_), line_rate_);
  const std::vector<CongestionKey> keys = scheme->keys();
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const std::span<std::byte> variable = variable_of(keys[index]);
    std::memcpy(variable.data(), &values_.at(index), variable.size());
  }
  const LongestPath path{longest_round_trip_, longest_path_switches_};
  if (path != LongestPath{}) scheme->fit(path);
  return scheme;
}

}  // namespace weft
