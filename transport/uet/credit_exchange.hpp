#pragma once

#include "transport/uet/connection_table.hpp"

namespace weft::uet {

/// An endpoint's requests for credit, and its grants to peers that ask. Any endpoint grants, whatever its own scheme.
class CreditExchange {
 public:
  explicit CreditExchange(EndpointContext& endpoint) : endpoint_{endpoint}, pacer_{endpoint.profile.network} {}

  /// The target for a request or a data packet that is about to leave.
  static Units tell_target(Peer& peer, Time now);
  /// For a peer that has data and no credit: sends a request if one is due, and returns when the next one is.
  Time request(Peer& peer, Time now);
  /// Returns false when this endpoint's scheme uses no credit.
  static bool on_grant(Peer& peer, const Pds& grant, Time now);

  void set_grant_rate(Rate rate) { pacer_.set_rate(rate); }
  /// A data packet has carried its sender's target.
  void on_target(Peer& peer, Units target) { pacer_.on_demand(peer, target); }
  void on_request(Peer& peer, const Pds& request, Time now);
  /// When the next grant is due.
  Time deadline() const { return pacer_.deadline(); }
  void send_due_grants(Time now);

 private:
  void send(Peer& peer, ControlType type, Units value, Time now);

  EndpointContext& endpoint_;
  CreditPacer pacer_;
};

}  // namespace weft::uet
