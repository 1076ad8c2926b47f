#include "lab/config/variations.hpp"

#include <algorithm>
#include <numeric>

#include "config/document.hpp"
#include "lab/config/entries.hpp"

namespace weft::lab {
namespace {

using Axis = Variations::Axis;
using Value = Variations::Value;

constexpr std::size_t max_axes = 64;
constexpr const char* too_many_axes = "a lab varies at most 64 keys; put those that change together in named cases";
constexpr std::size_t max_keys_in_case = 1000;

/// A value as it would be typed.
std::string text_of(const Setting& setting) {
  if (setting.kind == Setting::Kind::nothing) return "default";
  if (setting.kind == Setting::Kind::scalar) return setting.scalar;
  const bool is_map = setting.kind == Setting::Kind::map;
  std::string text;
  for (const Setting& child : setting.children) {
    text += (text.empty() ? "" : ", ") + (is_map ? child.key + ": " : "") + text_of(child);
  }
  return is_map ? "{" + text + "}" : "[" + text + "]";
}

/// Adds one value, or the numbers of a range like 1..10.
void add_values(const Setting& item, Axis& axis) {
  const std::size_t dots = item.scalar.find("..");
  const auto first = parse_unsigned(item.scalar.substr(0, dots));
  const auto last = dots != std::string::npos ? parse_unsigned(item.scalar.substr(dots + 2)) : std::nullopt;
  if (!first || !last) return axis.values.push_back({printable(text_of(item)), item});
  if (*last < *first) item.fail(quote(item.scalar) + " runs backwards; put the lower number first");
  if (*last - *first + axis.values.size() >= Variations::max_runs || *last - *first >= Variations::max_runs) {
    item.fail("this makes more than 10000 runs; vary less");
  }
  for (std::uint64_t step = 0; step <= *last - *first; ++step) {
    Value& value = axis.values.emplace_back(Value{std::to_string(*first + step), item});
    value.setting.scalar = value.label;
  }
}

Axis read_axis(const std::string& key, const Setting& given) {
  Axis axis{label_type().read(Setting::argument(given.origin.place, key)), given.kind == Setting::Kind::map};
  for (const Setting& item : axis.has_cases ? given.entries() : given.items()) {
    if (axis.has_cases && item.children.size() > max_keys_in_case) item.fail("a case sets at most 1000 keys");
    if (!axis.has_cases) {
      add_values(item, axis);
    } else if (item.kind == Setting::Kind::map || item.kind == Setting::Kind::nothing) {
      axis.values.push_back({label_type().read(item.key_as_value()), item});
    } else {
      item.fail("a named case is a map of what it sets; to vary a key, write it with dots, like " + key + "." +
                item.key);
    }
  }
  if (axis.values.empty()) given.fail("there is nothing to vary; list values, like [roce, uet] or 1..10");
  return axis;
}

const Value& case_named(const Axis& axis, const Setting& name) {
  std::vector<std::string> names;
  names.reserve(axis.values.size());
  for (const Value& value : axis.values) names.push_back(lower_case(value.label));
  return axis.values[name.choice_among(names)];
}

std::string key_of(const std::string& assignment) {
  return std::string{trimmed(assignment.substr(0, assignment.find('=')))};
}

auto is_axis(const std::string& key) {
  return [folded = lower_case(key)](const Axis& axis) { return lower_case(axis.key) == folded; };
}

bool changes_vary(const std::string& assignment) {
  const std::string key = lower_case(key_of(assignment));
  return key.substr(0, key.find_first_of(".[")) == "vary";
}

void apply_case(Setting& document, const Setting& chosen) {
  for (const Setting& entry : chosen.children) set_value(document, entry.key, entry);
}

}  // namespace

Variations::Variations(Setting document, const Flags& flags) : document_{std::move(document)}, seed_{flags.seed} {
  for (const std::string& assignment : flags.overrides) {
    if (changes_vary(assignment)) apply_override(document_, assignment);
  }
  if (const Setting* listed = document_.kind == Setting::Kind::map ? document_.find("vary") : nullptr) {
    if (listed->entries().size() > max_axes) listed->fail(too_many_axes);
    for (const Setting& entry : listed->entries()) {
      if (entry.kind != Setting::Kind::nothing) axes_.push_back(read_axis(entry.key, entry));
    }
  }
  std::erase_if(document_.children, [](const Setting& entry) { return lower_case(entry.key) == "vary"; });
  for (const std::string& assignment : flags.overrides) {
    if (!changes_vary(assignment)) fix(assignment);
  }
  if (seed_) std::erase_if(axes_, is_axis("seed"));
  for (const std::string& argument : flags.varied) vary(argument);
  for (const Axis& axis : axes_) {
    runs_ *= axis.values.size();
    if (runs_ > max_runs) axis.values.front().setting.fail("this makes more than 10000 runs; vary less");
  }
}

/// A key that is set is not varied, and setting an axis of named cases chooses one.
void Variations::fix(const std::string& assignment) {
  const auto axis = std::ranges::find_if(axes_, is_axis(key_of(assignment)));
  if (axis != axes_.end() && axis->has_cases) {
    const Setting name = Setting::argument("--set " + quote(assignment), assignment.substr(assignment.find('=') + 1));
    chosen_cases_.push_back(case_named(*axis, name).setting);
  } else {
    overrides_.push_back(assignment);
  }
  if (axis != axes_.end()) axes_.erase(axis);
}

void Variations::vary(const std::string& argument) {
  const Origin origin{"--vary " + quote(argument), {}};
  const std::string key = key_of(argument);
  const std::size_t equals = argument.find('=');
  if (key.empty() || equals == std::string::npos)
    origin.fail("expected KEY=A,B, like transport=roce,uet or seed=1..10");
  if (changes_vary(argument)) origin.fail("vary cannot itself be varied; name a key of the lab");
  if (seed_ && lower_case(key) == "seed") origin.fail("--seed gives one seed; remove one of the two");
  const Setting values = parse_value("[" + argument.substr(equals + 1) + "]", origin);
  Axis axis = read_axis(key, values);
  const auto known = std::ranges::find_if(axes_, is_axis(key));
  if (known == axes_.end() && axes_.size() == max_axes) origin.fail(too_many_axes);
  if (known == axes_.end()) return axes_.push_back(std::move(axis));
  if (known->has_cases) {
    axis = {known->key, true};
    for (const Setting& name : values.items()) axis.values.push_back(case_named(*known, name));
  }
  *known = std::move(axis);
}

const Value& Variations::value_in(std::size_t run, std::size_t axis) const {
  for (const Axis& faster : std::span{axes_}.subspan(axis + 1)) run /= faster.values.size();
  return axes_[axis].values[run % axes_[axis].values.size()];
}

/// Cases come first, so that --set and a varied key can change what they bring.
Setting Variations::document_of(std::size_t run) const {
  Setting document = document_;
  for (const Setting& chosen : chosen_cases_) apply_case(document, chosen);
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (axes_[axis].has_cases) apply_case(document, value_in(run, axis).setting);
  }
  apply_overrides(document, overrides_);
  // A key that lies within another goes after it, so as not to be overwritten.
  std::vector<std::size_t> order(axes_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t axis) { return axes_[axis].key.size(); });
  for (const std::size_t axis : order) {
    if (!axes_[axis].has_cases) set_value(document, axes_[axis].key, value_in(run, axis).setting);
  }
  if (seed_ && document.kind == Setting::Kind::map) set_value(document, "seed", Setting::argument("--seed", *seed_));
  return document;
}

}  // namespace weft::lab
