#include "lab/report/explain/words.hpp"

#include <fmt/core.h>

#include <array>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "packet/drop.hpp"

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
  constexpr std::size_t max_in_full = 5;
  const std::size_t shown = items.size() <= max_in_full ? items.size() : 3;
  std::string text;
  for (std::size_t index = 0; index < shown; ++index) {
    if (index > 0) text += index + 1 == items.size() ? " and " : ", ";
    text += items[index];
  }
  return shown == items.size() ? text : fmt::format("{} and {} more", text, items.size() - shown);
}

std::string as_bullet(std::string_view text) {
  constexpr std::size_t width = 100;
  std::string lines = "-";
  std::size_t column = 1;
  for (const std::string_view word : split(text, ' ')) {
    if (column + 1 + word.size() > width) {
      lines += "\n ";
      column = 1;
    }
    (lines += ' ') += word;
    column += 1 + word.size();
  }
  return lines + '\n';
}

std::string why_dropped(const std::string& reason) {
  static const std::map<std::string, std::string> explanations{
      {"fault_loss", "a fault on the link lost it"},
      {"link_down", "the link was down"},
      {"host_stale_connection", "it came after its connection had closed or failed"},
      {"host_wrong_peer", "the queue pair is not connected to its sender"},
      {"host_no_receive", "a datagram found no receive buffer posted"},
      {"host_program_stopped", "its program has stopped taking frames"},
      {"host_queue_full", "the host's kernel sent more than its link could take"},
      {"host_kernel_dropped", "the host's kernel dropped it before the lab could take it"},
      {"host_interface_down", "the host's interface is down"},
      {"host_buffer_full", "the slow receiver's buffer was full"}};
  if (const auto found = explanations.find(reason); found != explanations.end()) return found->second;
  const auto* known = std::ranges::find(drop_reasons, reason, &DropReason::name);
  return known != drop_reasons.end() ? std::string{known->explanation} : "the host's NIC refused it";
}

}  // namespace weft::lab
