#include "transport/uet/credit_exchange.hpp"

namespace weft::uet {
namespace {

/// A grant's value is the top 24 bits of its payload, and a request's is the bottom 24.
constexpr int grant_shift = 8;

}  // namespace

Units CreditExchange::tell_target(Peer& peer, Time now) {
  peer.told_at = now;
  return peer.target_told = peer.credit_target();
}

/// A higher target is worth a request each round trip. The same target is repeated only when a packet may be lost.
Time CreditExchange::request(Peer& peer, Time now) {
  constexpr unsigned max_unanswered = 3;
  constexpr unsigned max_fruitless = 1024;
  const auto wants_more = [&] { return peer.credit_target() > peer.target_told; };
  const auto due = [&] {
    return peer.told_at + (wants_more() ? peer.context.network().base_rtt
                                        : doubled(peer.context.timers().timeout(), peer.unanswered_requests));
  };
  if (due() > now) return due();
  if (!wants_more()) {
    if (peer.unanswered_requests < max_unanswered && ++peer.fruitless_requests < max_fruitless) {
      ++peer.unanswered_requests;
    } else {
      // Only an unacknowledged packet fails a connection, so a peer that is silent, or never gives credit, is sent a
      // packet without credit.
      peer.fruitless_requests = 0;
      peer.context.on_credit_timeout(now);
    }
  }
  send(peer, ControlType::credit_request, tell_target(peer, now), now);
  return due();
}

bool CreditExchange::on_grant(Peer& peer, const Pds& grant, Time now) {
  if (!peer.context.uses_credit()) return false;
  peer.unanswered_requests = 0;
  peer.context.on_grant(Units{grant.payload >> grant_shift}, now);
  return true;
}

void CreditExchange::on_request(Peer& peer, const Pds& request, Time now) {
  const bool is_repeat = Units{request.payload} <= peer.target;
  pacer_.on_demand(peer, Units{request.payload});
  // Either a grant was lost, or the peer's turn is long in coming and it must not take this endpoint for dead.
  if (is_repeat) send(peer, ControlType::credit, peer.granted, now);
}

void CreditExchange::send_due_grants(Time now) {
  while (pacer_.deadline() <= now) {
    auto& peer = static_cast<Peer&>(pacer_.grant(now));
    send(peer, ControlType::credit, peer.granted, now);
  }
}

void CreditExchange::send(Peer& peer, ControlType type, Units value, Time now) {
  const std::uint32_t payload = type == ControlType::credit ? value.value() << grant_shift : value.value();
  endpoint_.reply({peer.envelope,
                   {.pds = {.type = PdsType::control, .control = type, .payload = payload},
                    .entropy = peer.context.paths().next(now)}});
}

}  // namespace weft::uet
