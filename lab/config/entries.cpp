#include "lab/config/entries.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "config/json.hpp"

namespace weft::lab {
namespace {

double parse_ratio(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  std::array<double, 2> terms{0, 1};
  bool valid = !parts.empty() && parts.size() <= terms.size();
  for (std::size_t index = 0; valid && index < parts.size(); ++index) {
    const std::string_view part = trimmed(parts[index]);
    const auto [end, error] = std::from_chars(part.begin(), part.end(), terms[index]);
    valid = error == std::errc{} && end == part.end() && terms[index] > 0;
  }
  const double ratio = terms[0] / terms[1];
  if (!valid || !(ratio >= 1 && ratio <= 1000)) {
    throw InputError{quote(text) + " is not a ratio from 1 to 1000; write it like 3 or 3:1"};
  }
  return ratio;
}

std::string read_label(const Setting& setting) {
  constexpr std::size_t max_length = 200;
  std::string label{trimmed(setting.text())};
  const auto is_control = [](unsigned char letter) { return letter < ' ' || letter == 0x7f; };
  if (label.empty() || label.size() > max_length || std::ranges::any_of(label, is_control)) {
    setting.fail(quote(label) + " cannot be a name; use one line of up to 200 bytes");
  }
  if (!json_string(label)) setting.fail("this name is not UTF-8; save the file as that");
  return label;
}

}  // namespace

const keys::Type<Time>& time_type() {
  static const auto span = keys::duration(Duration{}, std::chrono::hours{1});
  static const keys::Type<Time> type{
      span.shape(), [](const Setting& setting) { return Time{span.read(setting)}; },
      [](Time time) { return time != never ? span.show(time.time_since_epoch()) : Json(); }};
  return type;
}

const keys::Type<double>& ratio_type() {
  static const keys::Type<double> type{keys::Shape::scalar("ratio like `3` or `3:1`, 1 to 1000"),
                                       [](const Setting& setting) { return setting.parse(parse_ratio); },
                                       [](double ratio) { return ratio; }};
  return type;
}

const keys::Type<std::string>& label_type() {
  static const keys::Type<std::string> type{
      keys::Shape::scalar("one line of text"), read_label,
      [](const std::string& label) { return label.empty() ? Json() : Json(label); }};
  return type;
}

keys::Shape host_set_shape() { return keys::Shape::list(keys::Shape::scalar("hosts like `h0-h3`")); }

bool has_any(const Setting& map, std::initializer_list<std::string_view> keys) {
  return std::ranges::any_of(keys, [&](std::string_view key) { return map.find(key) != nullptr; });
}

void HostTally::add(std::size_t hosts, const Setting& entry) {
  constexpr std::size_t max_hosts = 4'000'000;
  count_ += hosts;
  if (count_ > max_hosts) entry.fail("these entries name more than 4000000 hosts in all; use fewer, or smaller sets");
}

const Setting* switch_setting(const Setting& document, const std::string& node, std::string_view key) {
  const Setting* nodes = document.find("nodes");
  for (const Setting* settings : {nodes != nullptr ? nodes->find(node) : nullptr, document.find("switches")}) {
    if (settings != nullptr && settings->find(key) != nullptr) return settings->find(key);
  }
  return nullptr;
}

}  // namespace weft::lab
