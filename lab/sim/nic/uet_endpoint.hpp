#pragma once

#include "lab/sim/nic/endpoint.hpp"
#include "transport/uet/endpoint.hpp"

namespace weft::lab {

/// An emulated Ultra Ethernet NIC. It cannot hold back one priority alone, so it sends nothing while any is blocked.
class UetEndpoint final : public Endpoint {
 public:
  /// The memory and the observer must outlive the endpoint.
  UetEndpoint(const uet::EndpointProfile& profile, roce::Memory& memory, uet::Observer& observer)
      : transport_{profile, memory, observer} {}

  uet::Endpoint& transport() { return transport_; }

  void receive(const Packet& packet, Time now, NamedDrops& drops) override;
  bool transmit(Time now, nic::FrameSink& sink, PrioritySet blocked) override {
    return blocked.empty() && transport_.transmit(now, sink);
  }
  Time next_deadline(PrioritySet blocked) const override {
    return blocked.empty() ? transport_.next_deadline() : never;
  }
  void on_backlog(const ReceiveBacklog& backlog) override;

  ByteView hot_state() const override { return {reinterpret_cast<const std::uint8_t*>(this), sizeof(*this)}; }
  void prefetch_connections() const override { transport_.prefetch_connections(); }

 private:
  uet::Endpoint transport_;
};

}  // namespace weft::lab
