#pragma once

#include "pipeline/frame.hpp"
#include "pipeline/messages.hpp"
#include "pipeline/punt_policer.hpp"

namespace weft {

/// One shard's copy of the MAC table. It learns at once, so that the next frame is not flooded, and tells the control
/// side, which has the last word and passes the entry on to every shard.
class Bridge {
 public:
  Bridge(const Layout& layout, EventSink& events, PuntPolicer& policer)
      : layout_{layout}, events_{events}, policer_{policer} {}

  FdbTable& table() { return table_; }

  /// The epochs may have another length.
  void reconfigure() { epoch_end_ = long_ago; }

  void start_burst(Time now) {
    now_ = now;
    if (now < epoch_end_) return;
    const Duration length = layout_.mac_epoch_length();
    epoch_ = layout_.mac_epoch_at(now);
    epoch_end_ = now - now.time_since_epoch() % length + length;
  }

  struct Searches {
    FdbTable::Search source;
    FdbTable::Search destination;
  };

  Searches search_for(const Frame& frame) const {
    const EthernetHeader& ethernet = frame.ethernet();
    return {table_.search_for({frame.vlan, ethernet.source}), table_.search_for({frame.vlan, ethernet.destination})};
  }

  void learn(const Frame& frame) { learn(frame, table_.search_for({frame.vlan, frame.ethernet().source})); }
  void learn(const Frame& frame, const FdbTable::Search& source) {
    const MacEntry* entry = table_.find(source);
    if (entry != nullptr && entry->location == frame.source && entry->epoch == epoch_) [[likely]]
      return;
    if (entry == nullptr || !entry->fixed) report(source.key, frame);
  }

  Verdict forward(const Frame& frame) const {
    return forward(frame, table_.search_for({frame.vlan, frame.ethernet().destination}));
  }
  Verdict forward(const Frame& frame, const FdbTable::Search& destination) const {
    const MacEntry* entry = table_.find(destination);
    if (entry == nullptr) [[unlikely]]
      return Step::flood;
    const Location to = entry->location;
    if (to.kind == Location::Kind::vtep) {
      if (frame.source.is_remote()) [[unlikely]]
        return Drop::split_horizon;
      return {Step::tunnel, to.index};
    }
    if (to == frame.source) [[unlikely]]
      return Drop::same_port;
    if (to.kind == Location::Kind::port) [[likely]]
      return {Step::port, to.index};
    return Step::route;
  }

 private:
  [[gnu::noinline]] void report(MacKey key, const Frame& frame) {
    MacEntry* entry = table_.find(key);
    if (entry != nullptr && entry->sticky) return report_sticky(key, *entry, frame);
    if (frame.source.is_remote() && layout_.vlan(frame.vlan).evpn) {
      if (entry != nullptr && entry->location == frame.source) entry->epoch = epoch_;
      return;
    }
    if (events_.is_crowded() && !policer_.allows(PuntClass::learning, frame, now_)) return;
    // An entry that the control side never heard of would never age, so a lost event teaches nothing.
    if (!events_.post(MacSeen{key, frame.source, frame.peer.address})) return;
    if (frame.source.kind != Location::Kind::unknown_vtep) table_.set(key, {frame.source, epoch_});
  }

  /// The control side must know where a frozen address was seen last, since it may say no more once it is free to move.
  void report_sticky(MacKey key, MacEntry& entry, const Frame& frame) {
    if (MacEntry::sighting_of(frame.source) == entry.seen_at) return;
    if (events_.is_crowded() && !policer_.allows(PuntClass::learning, frame, now_)) return;
    if (events_.post(MacSeen{key, frame.source, {}})) entry.see_at(frame.source);
  }

  FdbTable table_;
  std::uint16_t epoch_ = 0;
  Time epoch_end_ = long_ago;
  Time now_;
  const Layout& layout_;
  EventSink& events_;
  PuntPolicer& policer_;
};

}  // namespace weft
