#pragma once

#include <span>
#include <string>
#include <utility>

#include "config/setting.hpp"

// What the readers of a lab's file share. All of it throws InputError.
namespace weft::lab {

/// The entry that a map must have. `example` is a value for the message.
inline const Setting& required(const Setting& map, const std::string& key, const std::string& example) {
  const Setting* entry = map.find(key);
  if (entry == nullptr) map.fail(key + " is missing; add it, like " + key + ": " + example);
  return *entry;
}

/// A list of maps, for which one map may stand.
inline std::span<const Setting> one_or_many(const Setting& setting) {
  if (setting.kind == Setting::Kind::map && !setting.children.empty() && parse_unsigned(setting.children[0].key)) {
    setting.children[0].fail("the file has no such entry to change; set the whole list, like [{key: value}]");
  }
  return setting.kind == Setting::Kind::map ? std::span{&setting, 1} : setting.items();
}

inline bool says(const Setting& setting, std::string_view word) {
  return setting.kind == Setting::Kind::scalar && lower_case(trimmed(setting.scalar)) == word;
}

/// A moment of the run.
inline Time read_time(const Setting& setting) {
  return Time{setting.parse_within(parse_duration, Duration{}, std::chrono::hours{1})};
}

/// Bounds a list in which each short entry may stand for every host.
class HostTally {
 public:
  void add(std::size_t hosts, const Setting& entry);

 private:
  std::size_t count_ = 0;
};

/// By default 0 and never.
std::pair<Time, Time> read_start_and_stop(const Setting& entry);

bool has_any(const Setting& map, std::initializer_list<std::string_view> keys);

/// "3" or "3:1", from 1 to 1000.
double parse_ratio(std::string_view text);

/// A name that is only ever shown, and so may be any one line of text.
std::string read_label(const Setting& setting);

/// One key of a switch: from its entry under `nodes`, or else from `switches`. Null if neither has it.
const Setting* switch_setting(const Setting& document, const std::string& node, std::string_view key);

}  // namespace weft::lab
