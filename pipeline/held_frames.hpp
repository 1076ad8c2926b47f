#pragma once

#include <algorithm>
#include <vector>

#include "pipeline/frame.hpp"
#include "pipeline/quota.hpp"

namespace weft {

/// The frames that wait for ARP or neighbour discovery, oldest first.
class HeldFrames {
 public:
  static constexpr Quota quota{256, 64};  // shared among the interfaces that the neighbours are on
  static constexpr std::size_t max_for_one_neighbor = 32;
  /// A frame waits for as long as three ARP or ND requests take.
  static constexpr Duration patience = std::chrono::seconds{3};

  struct Entry {
    Frame frame;
    Verdict retry;  // the stage that could not finish
    Time expires;
  };

  HeldFrames() { entries_.reserve(quota.capacity()); }

  std::size_t size() const { return entries_.size(); }
  Time deadline() const { return entries_.empty() ? never : entries_.front().expires; }

  std::size_t waiting_for(const Neighbor& neighbor) const {
    return std::ranges::count(entries_, neighbor, [](const Entry& entry) { return entry.frame.peer; });
  }

  /// Takes the frame. When there is no room, it returns false and leaves the frame as it is.
  bool add(Frame& frame, Verdict retry, std::size_t interfaces, Time now) {
    if (size() >= quota.common && !fits_in_reserve(frame.peer.interface, interfaces)) return false;
    entries_.push_back({std::move(frame), retry, now + patience});
    return true;
  }

  Entry& operator[](std::size_t position) { return entries_[position]; }

  Entry remove(std::size_t position) {
    Entry entry = std::move(entries_[position]);
    entries_.erase(entries_.begin() + static_cast<std::ptrdiff_t>(position));
    return entry;
  }

 private:
  bool fits_in_reserve(InterfaceId interface, std::size_t interfaces) const {
    const auto interface_of = [](const Entry& entry) { return entry.frame.peer.interface; };
    return size() < quota.capacity() &&
           quota.is_under_share(std::ranges::count(entries_, interface, interface_of), interfaces);
  }

  std::vector<Entry> entries_;
};

}  // namespace weft
