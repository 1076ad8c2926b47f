#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>

#include "config/setting.hpp"

// How much YAML weft reads. Each check throws InputError.
namespace weft::yaml {

void check_depth(std::size_t levels, const Origin& origin);
void check_count(std::size_t values, const Origin& origin);
void check_length(std::size_t letters, const Origin& origin);

/// Counts the values within a value that lies `depth` levels down, and checks how deep they go.
std::size_t count_values(const Setting& setting, std::size_t depth);

/// What skimming has come across. It can mistake the words of a value of several lines for these.
struct Sightings {
  bool has_comment = false;
  std::optional<std::size_t> open_quote;  // where the first quote that is left open starts
};

/// Refuses a text that is plainly past a limit, at the place that `origin_of_line` gives for a line counted from 0.
/// yaml-cpp scans a whole value, and often a whole [...] or {...}, before it reports any of it, which can take seconds
/// and gigabytes. This only skims, so what it lets through must be checked again as it is parsed.
Sightings skim(std::string_view text, const std::function<Origin(int line)>& origin_of_line);

}  // namespace weft::yaml
