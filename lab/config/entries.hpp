#pragma once

#include <string>

#include "config/keys/key.hpp"
#include "config/keys/types.hpp"

// What the readers of a lab's file share. All of it throws InputError.
namespace weft::lab {

/// An entry that a map needs only in some cases, so that its row cannot require it.
/// `example` is a value for the message.
inline const Setting& required(const Setting& map, const std::string& key, const std::string& example) {
  const Setting* entry = map.find(key);
  if (entry == nullptr) map.fail(keys::missing_error(key, example));
  return *entry;
}

inline bool says(const Setting& setting, std::string_view word) {
  return setting.kind == Setting::Kind::scalar && lower_case(trimmed(setting.scalar)) == word;
}

/// A moment of the run.
const keys::Type<Time>& time_type();
/// "3" or "3:1", from 1 to 1000.
const keys::Type<double>& ratio_type();
/// A name that is only ever shown, and so may be any one line of text.
const keys::Type<std::string>& label_type();
/// What read_host_set() takes.
keys::Shape host_set_shape();

/// Bounds a list in which each short entry may stand for every host.
class HostTally {
 public:
  void add(std::size_t hosts, const Setting& entry);

 private:
  std::size_t count_ = 0;
};

bool has_any(const Setting& map, std::initializer_list<std::string_view> keys);

/// One key of a switch: from its entry under `nodes`, or else from `switches`. Null if neither has it.
const Setting* switch_setting(const Setting& document, const std::string& node, std::string_view key);

}  // namespace weft::lab
