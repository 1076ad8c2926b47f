#pragma once

#include "transport/uet/scheduler.hpp"

namespace weft::uet {

/// Hands each packet that an endpoint receives to its connection, opens connections for SYN packets, and refuses the
/// rest.
class Dispatcher {
 public:
  struct Incoming {
    const Received& packet;
    const Envelope& back;      // addresses a reply
    const std::uint8_t* data;  // the payload; null when the frame came as headers alone
    Time now;
  };

  Dispatcher(EndpointContext& endpoint, ConnectionTable& connections, CreditExchange& credit, Scheduler& scheduler)
      : endpoint_{endpoint}, connections_{connections}, credit_{credit}, scheduler_{scheduler} {}

  RxStatus receive(const Incoming& incoming);

 private:
  RxStatus receive_syn(const Incoming& incoming);
  RxStatus receive_credit(const Incoming& incoming);
  RxStatus pass_to(ConnectionTable::Entry& entry, const Incoming& incoming);
  RxStatus refuse(const Incoming& incoming, NackCode code, RxStatus status);

  EndpointContext& endpoint_;
  ConnectionTable& connections_;
  CreditExchange& credit_;
  Scheduler& scheduler_;
};

}  // namespace weft::uet
