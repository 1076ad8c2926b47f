#pragma once

#include <memory>

#include "base/prefetch.hpp"
#include "lab/model/lab.hpp"
#include "lab/sim/frame_maker.hpp"
#include "lab/sim/nic/endpoint.hpp"

namespace weft::lab {

/// The Ethernet port of one NIC, between its link and its endpoint. It filters by MAC address, and gains a receive
/// buffer with flow control once credits or a fault call for them.
class NicPort {
 public:
  /// The references must outlive the port.
  NicPort(const Lab& lab, NicId id, Endpoint& endpoint, FrameMaker& frames);
  NicPort(NicPort&& other) noexcept;
  ~NicPort();

  void receive(Packet packet, Time now) {
    frames_.make_checkable(packet);
    if (slow_path_) [[unlikely]]
      return receive_on_slow_path(std::move(packet), now);
    if (accepts(packet)) endpoint_.receive(packet, now, drops_);
  }

  /// The frame that starts at `now`, if the link is free and there is one. Call it only once next_deadline() is due.
  Packet transmit(Time now, Time link_free_at) {
    if (slow_path_) [[unlikely]]
      return transmit_on_slow_path(now, link_free_at);
    return endpoint_.transmit(now, frames_, {}) ? frames_.take() : Packet{};
  }

  Time next_deadline(Time link_free_at) const {
    if (slow_path_) [[unlikely]]
      return deadline_on_slow_path(link_free_at);
    return std::max(endpoint_.next_deadline({}), link_free_at);
  }

  /// Sets the host's own faults. With no `receive_rate`, the host takes frames as they come.
  void set_faults(std::optional<Rate> receive_rate, PrioritySet pause_storm);

  const NamedDrops& drops() const { return drops_; }
  /// How long the NIC has waited for credits.
  Duration time_starved(Time now) const;

  // Each of these three reads what the one before it fetches, so they are for three turns in a row.
  void prefetch() const { prefetch_between(this, &drops_); }
  void prefetch_endpoint() const { prefetch_between(hot_state_.data(), hot_state_.data() + hot_state_.size()); }
  void prefetch_connections() const {
    if (!hot_state_.empty()) endpoint_.prefetch_connections();
  }

 private:
  struct SlowPath;

  /// A switch floods the frames that it has no FDB entry for, so some are for other hosts.
  bool accepts(const Packet& packet) {
    const MacAddress& destination = header<EthernetHeader>(packet.data()).destination;
    if (destination == mac_ || destination.is_group() || is_promiscuous_) [[likely]]
      return true;
    count_drop("host_other_mac");
    return false;
  }

  void count_drop(const char* reason);
  void add_slow_path();
  void receive_on_slow_path(Packet packet, Time now);
  Packet transmit_on_slow_path(Time now, Time link_free_at);
  Time deadline_on_slow_path(Time link_free_at) const;

  Endpoint& endpoint_;
  FrameMaker& frames_;
  std::unique_ptr<SlowPath> slow_path_;  // null on a link with no credits that has never had a fault
  ByteView hot_state_;
  MacAddress mac_;
  bool is_promiscuous_;
  NamedDrops drops_;
  const Lab& lab_;
  NicId id_;
};

}  // namespace weft::lab
