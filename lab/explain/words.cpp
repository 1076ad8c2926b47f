#include "lab/explain/words.hpp"

#include <fmt/core.h>

#include <array>

#include "net/text.hpp"

namespace weft::lab {
namespace {

std::string scaled(std::int64_t amount, const std::array<const char*, 4>& units) {
  auto value = static_cast<double>(amount);
  std::size_t unit = 0;
  for (; value >= 1000 && unit + 1 < units.size(); ++unit) value /= 1000;
  return fmt::format("{} {}", value >= 1000 ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value),
                     units.at(unit));
}

}  // namespace

std::string in_words(Duration span) {
  return span == Duration{} ? "0 us" : scaled(span.count(), {"ns", "us", "ms", "s"});
}
std::string in_words(Time time) { return in_words(time.time_since_epoch()); }
std::string in_words(Bytes size) { return scaled(size.count, {"bytes", "KB", "MB", "GB"}); }
std::string in_words(Rate rate) { return scaled(rate.bits_per_second, {"bps", "Kbps", "Mbps", "Gbps"}); }
std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string listed(const std::vector<std::string>& items) {
  constexpr std::size_t most_in_full = 5;
  const std::size_t shown = items.size() <= most_in_full ? items.size() : 3;
  std::string text;
  for (std::size_t index = 0; index < shown; ++index) {
    if (index > 0) text += index + 1 == items.size() ? " and " : ", ";
    text += items[index];
  }
  return shown == items.size() ? text : fmt::format("{} and {} more", text, items.size() - shown);
}

}  // namespace weft::lab
