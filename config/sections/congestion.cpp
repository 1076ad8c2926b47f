#include "config/sections/congestion.hpp"

#include <fmt/core.h>

#include "transport/dcqcn/scheme.hpp"
#include "transport/schemes.hpp"

namespace weft {
namespace {

/// "0.5", "50%" or "1/2".
double parse_share(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '/');
  if (parts.size() != 2) return parse_probability(text).value;
  const auto above = parse_unsigned(trimmed(parts[0]));
  const auto below = parse_unsigned(trimmed(parts[1]));
  if (!above || !below || *below == 0) throw InputError{quote(text) + " is not a fraction like 1/256"};
  return static_cast<double>(*above) / static_cast<double>(*below);
}

struct KeyReader {
  const Setting& setting;

  template <typename Quantity>
  void within(Quantity (*parser)(std::string_view), const Bounded<Quantity>& key) const {
    const bool off = key.min == Quantity{} && trimmed(setting.text()) == "0";
    *key.value = off ? Quantity{} : setting.parse_within(parser, key.min, key.max);
  }
  void operator()(const Bounded<Duration>& key) const { within(parse_duration, key); }
  void operator()(const Bounded<Rate>& key) const { within(parse_rate, key); }
  void operator()(const Bounded<Bytes>& key) const { within(parse_bytes, key); }
  void operator()(const Bounded<std::int64_t>& key) const { *key.value = setting.integer(key.min, key.max); }
  void operator()(bool* value) const { *value = setting.boolean(); }
  void operator()(const Bounded<double>& key) const {
    *key.value = setting.parse(parse_share);
    if (*key.value < key.min || *key.value > key.max) {
      setting.fail(fmt::format("{} is out of range; use {} to {}", quote(setting.scalar), key.min, key.max));
    }
  }
};

struct KeyWriter {
  template <typename Quantity>
  std::string operator()(const Bounded<Quantity>& key) const {
    return *key.value == Quantity{} ? "0" : to_text(*key.value);
  }
  std::string operator()(const Bounded<std::int64_t>& key) const { return std::to_string(*key.value); }
  std::string operator()(const Bounded<double>& key) const { return fmt::format("{}", *key.value); }
  std::string operator()(const bool* value) const { return *value ? "true" : "false"; }
};

const SchemeEntry& entry_named(const Setting& name) {
  std::vector<std::string> names;
  for (const SchemeEntry& entry : congestion_schemes()) names.push_back(entry.name);
  return congestion_schemes()[name.choice_among(names)];
}

}  // namespace

std::unique_ptr<CongestionScheme> read_congestion(const Setting& setting, Rate line_rate) {
  const Setting no_keys;
  const Setting default_name = Setting::argument({}, "dcqcn");
  const bool only_named = setting.kind == Setting::Kind::scalar;
  const Setting& map = only_named ? no_keys : setting;
  const Setting* name = only_named ? &setting : map.find("name");
  const SchemeEntry& entry = entry_named(name != nullptr ? *name : default_name);

  std::vector<std::string> known{"name"};
  std::string variant;
  if (!entry.variants.empty()) {
    const Setting* chosen = map.find("variant");
    variant = entry.variants[chosen != nullptr ? chosen->choice_among(entry.variants) : 0];
    known.emplace_back("variant");
  }
  std::unique_ptr<CongestionScheme> scheme = entry.make(variant, line_rate);
  const std::vector<CongestionKey> keys = scheme->keys();
  for (const CongestionKey& key : keys) known.push_back(key.name);
  map.allow_keys_among(known);
  for (const CongestionKey& key : keys) {
    if (const Setting* value = map.find(key.name)) std::visit(KeyReader{*value}, key.target);
  }
  try {
    scheme->check();
  } catch (const InputError& error) {
    setting.fail(error.what());
  }
  return scheme;
}

dcqcn::Parameters read_dcqcn(const Setting& setting, Rate line_rate) {
  if (setting.kind != Setting::Kind::map) return dcqcn::Parameters::defaults(dcqcn::default_variant, line_rate);
  if (const Setting* name = setting.find("name")) name->choice({"dcqcn"});
  return dynamic_cast<const dcqcn::Scheme&>(*read_congestion(setting, line_rate)).parameters();
}

std::vector<std::pair<std::string, std::string>> describe_congestion(CongestionScheme& scheme) {
  std::vector<std::pair<std::string, std::string>> values{{"name", scheme.name()}};
  if (!scheme.variant().empty()) values.emplace_back("variant", scheme.variant());
  for (const CongestionKey& key : scheme.keys()) values.emplace_back(key.name, std::visit(KeyWriter{}, key.target));
  return values;
}

}  // namespace weft
