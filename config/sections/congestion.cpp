#include "config/sections/congestion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "config/keys/types.hpp"
#include "pipeline/overlay.hpp"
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

struct KeyShape {
  keys::Shape operator()(const Bounded<Duration>& key) const { return keys::duration(key.min, key.max).shape(); }
  keys::Shape operator()(const Bounded<Rate>& key) const { return keys::rate(key.min, key.max).shape(); }
  keys::Shape operator()(const Bounded<Bytes>& key) const { return keys::size(key.min, key.max).shape(); }
  keys::Shape operator()(const Bounded<std::int64_t>& key) const { return keys::Shape::integer(key.min, key.max); }
  keys::Shape operator()(const bool* /*value*/) const { return keys::Shape::boolean(); }
  keys::Shape operator()(const Bounded<double>& key) const {
    return keys::Shape::scalar(fmt::format("share or fraction, {} to {}", key.min, key.max));
  }
};

std::vector<std::string> scheme_names() {
  std::vector<std::string> names;
  for (const SchemeEntry& entry : congestion_schemes()) names.push_back(entry.name);
  return names;
}

const SchemeEntry& entry_named(const Setting& name) { return congestion_schemes()[name.choice_among(scheme_names())]; }

/// A scheme's keys for the JSON Schema and the manual, with the defaults of each variant on a 100G link.
/// read_congestion() takes the same keys straight from the scheme, so these rows read nothing.
keys::Table table_of(const SchemeEntry& entry) {
  keys::Rows rows;
  const auto add = [&](std::string name, keys::Shape shape, std::string help) -> keys::Key& {
    return rows.emplace_back(keys::read_elsewhere(std::move(name), std::move(shape), std::move(help)));
  };
  add("name", keys::Shape::choice({entry.name}), "The scheme");
  if (!entry.variants.empty()) {
    add("variant", keys::Shape::choice(entry.variants), "The set of defaults to start from").default_words =
        "`" + entry.variants[0] + "`";
  }
  const std::vector<std::string> variants = entry.variants.empty() ? std::vector<std::string>{""} : entry.variants;
  std::map<std::string, std::vector<std::pair<std::string, std::string>>> defaults;  // each key's variants and values
  for (const std::string& variant : variants) {
    const std::unique_ptr<CongestionScheme> scheme = entry.make(variant, gbps(100));
    for (const CongestionKey& key : scheme->keys()) {
      if (!defaults.contains(key.name)) add(key.name, std::visit(KeyShape{}, key.target), key.help);
      defaults[key.name].emplace_back(variant, std::visit(KeyWriter{}, key.target));
    }
  }
  for (keys::Key& row : rows) {
    const auto& values = defaults[row.name];
    const auto same_as_first = [&](const auto& pair) { return pair.second == values[0].second; };
    if (values.size() == variants.size() && std::ranges::all_of(values, same_as_first)) {
      row.default_words = "`" + values[0].second + "`";
      continue;
    }
    for (const auto& [variant, value] : values) {
      row.default_words += fmt::format("{}`{}` in {}", row.default_words.empty() ? "" : ", ", value, variant);
    }
  }
  return {
      "Congestion scheme " + entry.name, std::move(rows),
      "The scheme has these keys wherever a file names it. The defaults are those at 100G, and some scale with speed."};
}

/// In the order of congestion_schemes().
const std::vector<keys::Table>& scheme_tables() {
  static const std::vector<keys::Table> tables = [] {
    std::vector<keys::Table> all;
    for (const SchemeEntry& entry : congestion_schemes()) all.push_back(table_of(entry));
    return all;
  }();
  return tables;
}

/// The name of one of these schemes, or a map of its keys. The numbers are positions in congestion_schemes().
keys::Shape shape_of(const std::vector<std::size_t>& schemes) {
  std::vector<std::string> names;
  std::vector<keys::Shape> forms;
  for (const std::size_t index : schemes) {
    names.push_back(congestion_schemes()[index].name);
    forms.push_back(keys::Shape::map(scheme_tables()[index]));
  }
  forms.insert(forms.begin(), keys::Shape::choice(names));
  return keys::Shape::either(std::move(forms));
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

std::unique_ptr<CongestionScheme> read_congestion_for(CongestionPlace place, const Setting& setting, Rate line_rate) {
  std::unique_ptr<CongestionScheme> scheme = read_congestion(setting, line_rate);
  if (const auto refusal = refusal_of(*scheme, place)) setting.fail(*refusal);
  return scheme;
}

SchemeSettings read_dcqcn(const Setting& setting, Rate line_rate) {
  const Setting defaults;
  const Setting& given = setting.kind == Setting::Kind::map ? setting : defaults;
  return SchemeSettings{*read_congestion_for(CongestionPlace::edge_port, given, line_rate)};
}

SchemeSettings read_edge_congestion(const Setting& setting) {
  Setting named = setting;
  if (setting.kind != Setting::Kind::scalar && setting.find("name") == nullptr) {
    named.kind = Setting::Kind::map;
    named.children.emplace_back(Setting::argument({}, Overlay::default_scheme)).key = "name";
  }
  const auto scheme = read_congestion_for(CongestionPlace::edge_transport, named, Overlay::line_rate);
  if (scheme->base_rtt() > Duration{}) setting.fail("the edge transport has one base_rtt; set it as overlay.base_rtt");
  return SchemeSettings{*scheme};
}

Json show_congestion(CongestionScheme& scheme) {
  Json shown;
  shown["name"] = scheme.name();
  if (!scheme.variant().empty()) shown["variant"] = scheme.variant();
  for (const CongestionKey& key : scheme.keys()) shown[std::string{key.name}] = std::visit(KeyWriter{}, key.target);
  return shown;
}

Json show_congestion(const SchemeSettings& settings) { return show_congestion(*settings.make_scheme()); }

keys::Shape edge_dcqcn_shape() {
  std::vector<keys::Shape> forms{keys::Shape::boolean()};
  for (const std::size_t index : schemes_for(CongestionPlace::edge_port)) {
    forms.push_back(keys::Shape::map(scheme_tables()[index]));
  }
  return keys::Shape::either(std::move(forms));
}

keys::Shape edge_congestion_shape() { return shape_of(schemes_for(CongestionPlace::edge_transport)); }

keys::Shape congestion_shape() {
  std::vector<std::size_t> all(congestion_schemes().size());
  std::iota(all.begin(), all.end(), 0);
  return shape_of(all);
}

}  // namespace weft
