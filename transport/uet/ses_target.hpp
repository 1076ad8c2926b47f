#pragma once

#include <map>

#include "transport/uet/ses_initiator.hpp"

namespace weft::uet {

/// The target's side of SES: places each packet of one connection as it arrives, in whatever order.
class SesTarget {
 public:
  SesTarget(EndpointContext& endpoint, const IpAddress& peer) : endpoint_{endpoint}, peer_{peer} {}

  /// Whether there is room for the state that this request needs.
  bool has_room_for(const Received& packet, const SesInitiator& initiator) const;

  /// Takes a request that is not a duplicate. Null `data` means that only the headers came. Returns a response
  /// when it is not the default one. Read data goes into the initiator.
  std::optional<Response> take(const Received& packet, const std::uint8_t* data, SesInitiator& initiator);

  /// The payload that has been placed in memory.
  Bytes received() const { return received_; }

 private:
  struct Message {
    Arrival arrival;
    ReturnCode code = ReturnCode::ok;
    std::uint32_t missing = 0;  // the bytes that have not arrived
  };

  Message begin(const Ses& request) const;
  ReturnCode place(const Received& packet, const std::uint8_t* data);
  std::optional<Response> read(const Ses& request, SesInitiator& initiator);

  EndpointContext& endpoint_;
  IpAddress peer_;
  std::map<std::uint16_t, Message> unfinished_;  // by message id
  Bytes received_;
};

/// The response that means plain success.
Response default_response(const Ses& request);

}  // namespace weft::uet
