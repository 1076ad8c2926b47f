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
    if (const MacEntry* before = table_.find(key)) {
      const bool is_alike = before->location == entry.location && before->fixed == entry.fixed &&
                            (entry.epoch == before->epoch || entry.epoch == epoch_);
      revision_ += is_alike ? 0 : 1;
    }
    table_.set(key, entry);
  }
  void forget(MacKey key) {
    table_.erase(key);
    ++revision_;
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
  /// Whether learn() would do nothing.
  bool knows_source_of(const Frame& frame) const {
    return is_settled(table_.find(MacKey{frame.vlan, frame.ethernet().source}), frame);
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

  [[gnu::noinline]] void report(MacKey key, const Frame& frame) {
    MacEntry* entry = table_.find(key);
    if (entry != nullptr && entry->sticky) return report_sticky(key, *entry, frame);
    if (frame.source.is_remote() && layout_.vlan(frame.vlan).evpn) {
      if (entry != nullptr && entry->location == frame.source) entry->epoch = epoch_;
      return;
    }
    if (events_.is_crowded() && !copp_.allows(PuntClass::learning, frame, now_)) return;
    // An entry that the control side never heard of would never age, so a lost event teaches nothing.
    if (!events_.post(MacSeen{key, frame.source, frame.peer.address})) return;
    if (frame.source.kind != Location::Kind::unknown_vtep) set(key, {frame.source, epoch_});
  }

  /// The control side must know where a frozen address was seen last, since it may say no more once it is free to move.
  void report_sticky(MacKey key, MacEntry& entry, const Frame& frame) {
    if (MacEntry::sighting_of(frame.source) == entry.seen_at) return;
    if (events_.is_crowded() && !copp_.allows(PuntClass::learning, frame, now_)) return;
    if (events_.post(MacSeen{key, frame.source, {}})) entry.see_at(frame.source);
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
