#include "config/setting.hpp"

#include <algorithm>
#include <map>

namespace weft {
namespace {

std::string name_of(const Setting& setting) {
  switch (setting.kind) {
    case Setting::Kind::scalar: return quote(setting.scalar);
    case Setting::Kind::list: return "a list";
    case Setting::Kind::map: return "a map";
    case Setting::Kind::nothing: break;
  }
  return "nothing";
}

auto has_key(std::string_view name) {
  return [folded = lower_case(name)](const Setting& entry) {
    return entry.key.size() == folded.size() && lower_case(entry.key) == folded;
  };
}

}  // namespace

const std::string& Setting::text() const {
  if (kind != Kind::scalar) fail("expected a single value, but found " + name_of(*this));
  return scalar;
}

bool Setting::boolean() const {
  const std::string word = lower_case(text());
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  fail(quote(scalar) + " is neither true nor false");
}

std::int64_t Setting::integer(std::int64_t min, std::int64_t max) const {
  const auto value = parse_unsigned(trimmed(text()));
  if (!value || *value < static_cast<std::uint64_t>(min) || *value > static_cast<std::uint64_t>(max)) {
    fail(quote(scalar) + " is not a whole number from " + std::to_string(min) + " to " + std::to_string(max));
  }
  return static_cast<std::int64_t>(*value);
}

std::size_t Setting::choice_among(std::span<const std::string> choices) const {
  const std::string word = lower_case(trimmed(text()));
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end()) fail("unknown value " + quote(scalar) + "; " + suggest(scalar, choices));
  return static_cast<std::size_t>(found - choices.begin());
}

std::span<const Setting> Setting::items() const {
  if (kind == Kind::map) fail("expected a value or a list like [a, b], but found a map");
  return kind == Kind::scalar ? std::span{this, 1} : std::span{children};
}

std::span<const Setting> Setting::entries() const {
  if (kind == Kind::scalar || kind == Kind::list) {
    fail("expected a map like {key: value}, but found " + name_of(*this) + "; a colon needs a space after it");
  }
  return children;
}

std::pair<std::int64_t, std::int64_t> Setting::integer_range(std::int64_t min, std::int64_t max) const {
  const std::size_t dash = text().find('-', 1);
  const auto bound = [&](const std::string& part) {
    return Setting{Kind::scalar, {}, part, {}, origin}.integer(min, max);
  };
  const std::int64_t first = bound(scalar.substr(0, dash));
  const std::int64_t last = dash == std::string::npos ? first : bound(scalar.substr(dash + 1));
  if (last < first) fail(quote(scalar) + " runs backwards; put the lower number first");
  return {first, last};
}

std::vector<std::int64_t> Setting::integers(std::int64_t min, std::int64_t max) const {
  std::vector<bool> listed(static_cast<std::size_t>(max) + 1);
  std::vector<std::int64_t> values;
  for (const Setting& item : items()) {
    const auto [first, last] = item.integer_range(min, max);
    for (std::int64_t value = first; value <= last; ++value) {
      if (listed[static_cast<std::size_t>(value)]) item.fail(std::to_string(value) + " is listed twice; remove one");
      listed[static_cast<std::size_t>(value)] = true;
      values.push_back(value);
    }
  }
  return values;
}

const Setting* Setting::find(std::string_view name) const {
  const std::span<const Setting> all = entries();
  const auto found = std::ranges::find_if(all, has_key(name));
  return found == all.end() || found->kind == Kind::nothing ? nullptr : &*found;
}

void Setting::allow_keys_among(std::span<const std::string> known) const {
  for (const Setting& entry : entries()) {
    const std::string name = lower_case(entry.key);
    if (std::ranges::count(known, name) > 0) continue;
    const Origin blamed{entry.origin.place, origin.path};
    const bool run_together = name.find(':') != std::string::npos;
    blamed.fail("unknown key " + quote(entry.key) + "; " +
                (run_together ? "a colon needs a space after it" : suggest(entry.key, known)));
  }
}

void Setting::merge(const Setting& other) {
  if (kind != Kind::map || other.kind != Kind::map) {
    std::string own_key = std::move(key);
    *this = other;
    key = std::move(own_key);
    return;
  }
  std::map<std::string, std::size_t> places;
  for (std::size_t place = 0; place < children.size(); ++place) places.emplace(lower_case(children[place].key), place);
  for (const Setting& entry : other.children) {
    const auto [same, is_new] = places.emplace(lower_case(entry.key), children.size());
    if (is_new) {
      children.push_back(entry);
    } else {
      children[same->second].merge(entry);
    }
  }
}

}  // namespace weft
