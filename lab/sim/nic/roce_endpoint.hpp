#pragma once

#include "lab/model/lab.hpp"
#include "lab/sim/nic/endpoint.hpp"
#include "transport/nic/nic.hpp"

namespace weft::lab {

/// An emulated RoCE NIC. InfiniBand labs use it too.
class RoceEndpoint final : public Endpoint {
 public:
  /// The references must outlive the endpoint.
  RoceEndpoint(const Lab& lab, NicId id, roce::Memory& memory, nic::Observer& observer);

  nic::Nic& nic() { return nic_; }

  void receive(const Packet& packet, Time now, NamedDrops& drops) override;
  bool transmit(Time now, nic::FrameSink& sink, PrioritySet blocked) override {
    return nic_.transmit(now, sink, blocked);
  }
  Time next_deadline(PrioritySet blocked) const override { return nic_.next_deadline(blocked); }

 private:
  nic::Nic nic_;
};

}  // namespace weft::lab
