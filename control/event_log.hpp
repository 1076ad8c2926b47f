#pragma once

#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/units.hpp"

namespace weft {

/// What the control plane has lately seen happen, for `show events` and for the log.
class EventLog {
 public:
  struct Entry {
    std::string text;
    std::string port;   // empty unless the event is about a port
    Time time = never;  // `never` until the next stamp()
  };
  /// The entries by kind. Each kind has room of its own, so that a flood of one does not hide the others.
  using ByKind = std::map<std::string, std::deque<Entry>>;

  explicit EventLog(bool keeps_entries) : keeps_entries_{keeps_entries} {}

  void record(const std::string& kind, std::string text, std::string port = {}) {
    if (!keeps_entries_) return;
    std::deque<Entry>& entries = entries_[kind];
    if (entries.size() == max_per_kind) entries.pop_front();
    entries.push_back({std::move(text), std::move(port)});
  }

  /// Records an event, and queues its text for the process's log. Lines that nobody takes in time are lost.
  void record_and_log(const std::string& kind, std::string text, std::string port = {}) {
    if (log_lines_.size() < max_log_lines) log_lines_.push_back(text);
    record(kind, std::move(text), std::move(port));
  }
  std::vector<std::string> take_log_lines() { return std::exchange(log_lines_, {}); }

  /// Gives the time to the entries that have been recorded since the last call.
  void stamp(Time now) {
    for (auto& [kind, entries] : entries_) {
      for (auto entry = entries.rbegin(); entry != entries.rend() && entry->time == never; ++entry) entry->time = now;
    }
  }

  const ByKind& entries() const { return entries_; }

 private:
  static constexpr std::size_t max_per_kind = 128;
  static constexpr std::size_t max_log_lines = 64;

  bool keeps_entries_;
  ByKind entries_;
  std::vector<std::string> log_lines_;
};

}  // namespace weft
