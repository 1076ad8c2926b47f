#pragma once

#include <array>

#include "pipeline/copp.hpp"
#include "pipeline/frame.hpp"
#include "pipeline/messages.hpp"

namespace weft {

/// The bridge's stage, given the FDB's entry for the frame's destination, if it has one.
inline Verdict bridge(const Frame& frame, const MacEntry* destination) {
  if (destination == nullptr) [[unlikely]]
    return Step::flood;
  const Location to = destination->location;
  if (to == frame.source) [[unlikely]]
    return to.is_remote() ? Drop::split_horizon : Drop::same_port;
  if (frame.source.is_remote() && to.kind == Location::Kind::vtep) [[unlikely]]
    return Drop::split_horizon;
  // A table, since frames for ports, tunnels and the gateway come in any order, and branches would be mispredicted.
  static constexpr std::array<Step, 4> step_to{Step::port, Step::tunnel, Step::route, Step::route};
  return {step_to[static_cast<std::size_t>(to.kind)], to.index};
}

/// One shard's copy of the FDB. It learns at once, so that the next frame is not flooded, and tells the control
/// side, which has the last word and passes the entry on to every shard.
class Bridge {
 public:
  Bridge(const Layout& layout, EventSink& events, Copp& copp) : layout_{layout}, events_{events}, copp_{copp} {}

  const FdbTable& table() const { return table_; }
  /// A count that changes whenever a frame between two known addresses may fare differently, or must be reported.
  std::uint64_t revision() const { return revision_; }

  void set(MacKey key, const MacEntry& entry) {
    const MacEntry* before = table_.find(key);
    const bool is_alike = before == nullptr || (before->location == entry.location && before->fixed == entry.fixed &&
                                                (entry.epoch == before->epoch || entry.epoch == epoch_));
    if (!is_alike || entry.sticky) ++revision_;
    table_.set(key, entry);
  }
  void forget(MacKey key) {
    if (table_.find(key) != nullptr) ++revision_;
    table_.erase(key);
  }
  void swap_table(FdbTable& table) {
    std::swap(table_, table);
    ++revision_;
  }

  /// Takes a changed layout, whose ageing epochs may have another length.
  void reconfigure() { epoch_end_ = long_ago; }

  void start_burst(Time now) {
    now_ = now;
    if (now < epoch_end_) return;
    const Duration length = layout_.mac_epoch_length();
    epoch_ = layout_.mac_epoch_at(now);
    ++revision_;
    epoch_end_ = now - now.time_since_epoch() % length + length;
  }

  struct Searches {
    FdbTable::Search source;
    FdbTable::Search destination;
  };

  Searches search_for(VlanId vlan, MacPair macs) const {
    return {search_for(MacKey::of_bits(vlan, macs.source())), search_for(MacKey::of_bits(vlan, macs.destination()))};
  }
  FdbTable::Search search_for(MacKey key) const { return table_.search_for(key); }

  void learn(const Frame& frame) { learn(frame, table_.search_for({frame.vlan, frame.ethernet().source})); }
  void learn(const Frame& frame, const FdbTable::Search& source) {
    if (!is_settled(table_.find(source), frame)) [[unlikely]]
      report(source.key, frame);
  }
  /// Whether learn() would have something to tell the control side.
  bool has_news(const Frame& frame) const {
    return has_news(table_.find(MacKey{frame.vlan, frame.ethernet().source}), frame);
  }

  /// The entry of the frame's destination, or null.
  const MacEntry* find_destination(const Frame& frame) const {
    return table_.find(MacKey{frame.vlan, frame.ethernet().destination});
  }
  const MacEntry* find(const Frame& /*frame*/, const FdbTable::Search& destination) const {
    return table_.find(destination);
  }

 private:
  bool is_settled(const MacEntry* entry, const Frame& frame) const {
    return entry != nullptr && ((entry->location == frame.source && entry->epoch == epoch_) || entry->fixed);
  }

  bool has_news(const MacEntry* entry, const Frame& frame) const {
    if (is_settled(entry, frame)) return false;
    // The control side must know where a frozen address was seen last, since it may say no more once it is free to
    // move.
    if (entry != nullptr && entry->sticky) return MacEntry::sighting_of(frame.source) != entry->seen_at;
    return !frame.source.is_remote() || !layout_.vlan(frame.vlan).evpn;
  }

  [[gnu::noinline]] void report(MacKey key, const Frame& frame) {
    MacEntry* entry = table_.find(key);
    const bool is_sticky = entry != nullptr && entry->sticky;
    if (!has_news(entry, frame)) {
      if (entry != nullptr && !is_sticky && entry->location == frame.source) entry->epoch = epoch_;
      return;
    }
    if (events_.is_crowded() && !copp_.allows(PuntClass::learning, frame, now_)) return;
    if (is_sticky) {
      if (events_.post(MacSeen{key, frame.source, {}})) entry->see_at(frame.source);
      ++revision_;
      return;
    }
    // An entry that the control side never heard of would never age, so a lost event teaches nothing.
    if (!events_.post(MacSeen{key, frame.source, frame.peer.address})) return;
    if (frame.source.kind != Location::Kind::unknown_vtep) set(key, {frame.source, epoch_});
  }

  FdbTable table_;
  std::uint16_t epoch_ = 0;
  std::uint64_t revision_ = 0;
  Time epoch_end_ = long_ago;
  Time now_;
  const Layout& layout_;
  EventSink& events_;
  Copp& copp_;
};

}  // namespace weft
