#include "base/unit_text.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <span>

#include "base/text.hpp"

namespace weft {
namespace {

struct Unit {
  std::string_view name;
  std::int64_t scale;
};

constexpr std::int64_t kilo = 1'000;
constexpr std::int64_t mega = kilo * kilo;
constexpr std::int64_t giga = kilo * mega;
constexpr std::int64_t tera = kilo * giga;

// The units that to_text() writes, smallest first, and then other spellings.
constexpr std::array<Unit, 4> size_units{{{"B", 1}, {"KB", kilo}, {"MB", mega}, {"GB", giga}}};
constexpr std::array<Unit, 7> size_spellings{
    {{"", 1}, {"k", kilo}, {"m", mega}, {"g", giga}, {"kib", 1 << 10}, {"mib", 1 << 20}, {"gib", 1 << 30}}};
constexpr std::array<Unit, 5> rate_units{{{"bps", 1}, {"K", kilo}, {"M", mega}, {"G", giga}, {"T", tera}}};
constexpr std::array<Unit, 4> time_units{{{"ns", 1}, {"us", kilo}, {"ms", mega}, {"s", giga}}};
constexpr std::array<Unit, 4> time_spellings{{{"µs", kilo}, {"μs", kilo}, {"min", 60 * giga}, {"h", 3600 * giga}}};
constexpr std::array<Unit, 2> length_units{{{"m", kilo}, {"km", mega}}};
constexpr std::array<Unit, 2> length_spellings{{{"mm", 1}, {"cm", 10}}};
constexpr std::int64_t certainty = tera;
constexpr std::array<Unit, 1> chance_units{{{"%", certainty / 100}}};
constexpr std::array<Unit, 1> chance_spellings{{{"", certainty}}};

/// Reads a decimal number and a unit with integer arithmetic, so that 0.1G is exactly 100,000,000.
std::optional<std::int64_t> quantity(std::string_view text, std::span<const Unit> units,
                                     std::span<const Unit> spellings = {}) {
  constexpr std::size_t max_digits = 20;
  constexpr Int128 max_value = Int128{1} << 60;
  text = trimmed(text);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const std::vector<std::string_view> parts = split(number, '.');
  if (number.empty() || number == "." || parts.size() > 2 || number.size() > max_digits) return std::nullopt;

  Int128 digits = 0;
  for (const char digit : number) digits = digit == '.' ? digits : digits * 10 + (digit - '0');
  Int128 divisor = 1;
  for (std::size_t i = 0; parts.size() == 2 && i < parts[1].size(); ++i) divisor *= 10;

  const std::string unit_name = lower_case(trimmed(text.substr(number.size())));
  if (unit_name.empty() && digits == 0) return 0;
  for (const std::span<const Unit> table : {units, spellings}) {
    const auto unit = std::ranges::find(table, unit_name, [](const Unit& u) { return lower_case(u.name); });
    if (unit == table.end()) continue;
    const Int128 value = (digits * unit->scale + divisor / 2) / divisor;
    if (value <= max_value) return static_cast<std::int64_t>(value);
  }
  return std::nullopt;
}

std::int64_t required(std::optional<std::int64_t> value, std::string_view text, const std::string& what) {
  if (!value) throw InputError{quote(text) + " is not " + what};
  return *value;
}

std::string in_largest_unit(std::int64_t value, std::span<const Unit> units) {
  Unit unit = units.front();
  for (const Unit& larger : units) unit = std::abs(value) >= larger.scale ? larger : unit;
  std::string fraction = std::to_string(unit.scale + std::abs(value) % unit.scale).substr(1);
  fraction.erase(fraction.find_last_not_of('0') + 1);
  return std::to_string(value / unit.scale) + (fraction.empty() ? "" : "." + fraction) + std::string{unit.name};
}

/// Whether the point might group thousands, as in 1.500, and unlike the 512.0, 333.33 and 512.000000 that scripts
/// print.
bool may_group_thousands(std::string_view text) {
  const std::size_t point = text.find('.');
  return point >= 1 && point <= 3 && text.size() == point + 4 && text[0] != '0' &&
         text.find_first_not_of("0123456789.") == std::string_view::npos;
}

}  // namespace

Bytes parse_bytes(std::string_view text) {
  if (may_group_thousands(trimmed(text)))
    throw InputError{quote(text) + " may be a thousand times what it seems; write it like 1500 or 1.5KB"};
  return {required(quantity(text, size_units, size_spellings), text, "a size; write it like 1500, 150KB or 2MiB")};
}

Rate parse_rate(std::string_view text) {
  const std::string folded = lower_case(trimmed(text));
  std::optional<std::int64_t> value = quantity(folded, rate_units);
  for (const std::string_view suffix : {"bps", "bit/s", "bit", "b/s", "be"}) {
    if (!value && folded.ends_with(suffix))
      value = quantity(folded.substr(0, folded.size() - suffix.size()), rate_units);
  }
  // B/s and Bps mean bytes a second, which would be misread eightfold.
  if (trimmed(text).ends_with("B/s") || trimmed(text).ends_with("Bps")) value.reset();
  return {required(value, text, "a rate in bits a second; write it like 100M, 25G or 400Gbps")};
}

Duration parse_duration(std::string_view text) {
  return Duration{required(quantity(text, time_units, time_spellings), text, "a time; write it like 500ns, 2ms or 1s")};
}

Length parse_length(std::string_view text) {
  return {required(quantity(text, length_units, length_spellings), text, "a length; write it like 30m or 2km")};
}

Probability parse_probability(std::string_view text) {
  std::optional<std::int64_t> value = quantity(text, chance_units, chance_spellings);
  if (value > certainty) value.reset();
  const std::int64_t share = required(value, text, "a probability; write it like 20% or 0.2, up to 100%");
  return {static_cast<double>(share) / certainty};
}

std::string to_text(Bytes size) { return in_largest_unit(size.count, size_units); }
std::string to_text(Rate rate) { return in_largest_unit(rate.bits_per_second, rate_units); }
std::string to_text(Duration span) { return in_largest_unit(span.count(), time_units); }
std::string to_text(Length length) { return in_largest_unit(length.millimetres, length_units); }
std::string to_text(Probability chance) {
  return in_largest_unit(std::llround(chance.value * certainty), chance_units);
}

}  // namespace weft
