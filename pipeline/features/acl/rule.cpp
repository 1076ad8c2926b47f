#include "pipeline/features/acl/rule.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace weft::acl {
namespace {

template <typename Value>
std::string condition_text(std::string_view key, const std::vector<Value>& values, auto text_of) {
  std::string text;
  for (const Value& value : values) text += fmt::format("{}{}", text.empty() ? "" : ",", text_of(value));
  return text.empty() ? text : fmt::format(" {} {}", key, text);
}

}  // namespace

std::string protocol_text(std::uint8_t protocol) {
  const auto* named = std::ranges::find(named_protocols, protocol, &NamedProtocol::number);
  return named != named_protocols.end() ? std::string{named->name} : std::to_string(protocol);
}

std::string to_text(Range range) {
  return range.first == range.last ? std::to_string(range.first) : fmt::format("{}-{}", range.first, range.last);
}

std::string to_text(const Rule& rule) {
  const auto prefix = [](const IpPrefix& value) { return weft::to_text(value); };
  const auto range = [](Range value) { return to_text(value); };
  const std::string conditions =
      condition_text("src", rule.sources, prefix) + condition_text("dst", rule.destinations, prefix) +
      condition_text("protocol", rule.protocols, protocol_text) + condition_text("src_port", rule.source_ports, range) +
      condition_text("dst_port", rule.destination_ports, range) + condition_text("dscp", rule.dscps, range);
  return fmt::format("{}{}", rule.action == Action::deny ? "deny" : "permit", conditions.empty() ? " all" : conditions);
}

}  // namespace weft::acl
