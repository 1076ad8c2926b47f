#pragma once

#include "lab/live/keeper.hpp"
#include "lab/live/live_clock.hpp"
#include "lab/sim/nic/endpoint.hpp"
#include "os/netlink.hpp"

namespace weft::lab {

/// Joins a network namespace to its link: RoCE is for the verbs programs there, and all else for its kernel.
class LiveHost final : public Endpoint {
 public:
  /// The poller and the clock must outlive this object.
  LiveHost(HostHandles handles, const verbs::PortSettings& settings, Poller& poller, LiveClock& clock);

  void receive(const Packet& packet, Time now, NamedDrops& drops) override;
  bool transmit(Time now, nic::FrameSink& sink, PrioritySet /*blocked*/) override { return hub_.transmit(now, sink); }
  Time next_deadline(PrioritySet /*blocked*/) const override { return hub_.next_deadline(); }
  /// The host's own kernel decides what to do with a frame for another MAC address.
  bool is_promiscuous() const override { return true; }

  verbs::Hub& hub() { return hub_; }
  const HostNamespaces& namespaces() const { return namespaces_; }
  /// Tells the kernel and the programs when the link has gone down or come up.
  void set_carrier(bool up);
  /// The drops of the hub and the programs, and the frames that the kernel refused.
  NamedDrops drops();
  /// The frames that the kernel's interface dropped. Call it on the requests' thread, since the kernel may be slow to
  /// answer.
  std::uint64_t kernel_drops();

 private:
  void read_tap();

  HostNamespaces namespaces_;
  unsigned interface_;
  FileDescriptor tap_;
  Netlink kernel_;
  Poller& poller_;
  LiveClock& clock_;
  verbs::Hub hub_;
  bool carrier_ = true;
  std::uint64_t refused_by_kernel_ = 0;
};

}  // namespace weft::lab
