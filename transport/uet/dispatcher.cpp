#include "transport/uet/dispatcher.hpp"

namespace weft::uet {

RxStatus Dispatcher::receive(const Incoming& incoming) {
  const auto& [packet, back, data, now] = incoming;
  const Pds& pds = packet.pds;
  if (packet.is_trimmed() && !pds.is_request()) return RxStatus::malformed;
  if (pds.type == PdsType::uud && is_request(pds.next)) {
    SesInitiator unused{endpoint_, 0};
    return SesTarget{endpoint_, back.destination}.take(packet, data, unused) ? RxStatus::no_receive
                                                                             : RxStatus::accepted;
  }
  if (pds.is_control(ControlType::credit) || pds.is_control(ControlType::credit_request)) {
    return receive_credit(incoming);
  }
  const bool is_reply = pds.is_ack() || pds.is_nack();
  if (pds.for_rudi || !(is_reply || pds.is_request() || pds.type == PdsType::control)) return RxStatus::unsupported;
  if (pds.syn) return receive_syn(incoming);

  if (connections_.find(pds.destination) == nullptr) {
    return refuse(incoming, NackCode::unknown_connection, RxStatus::stale_connection);
  }
  ConnectionTable::Entry& entry = connections_.at(pds.destination);
  const PdcId remote = entry.connection->ids().remote;
  const bool matches = entry.peer->envelope.destination == back.destination &&
                       (pds.is_nack() || (pds.source != 0 && (remote == 0 || remote == pds.source)));
  return matches ? pass_to(entry, incoming) : refuse(incoming, NackCode::wrong_connection, RxStatus::stale_connection);
}

RxStatus Dispatcher::receive_syn(const Incoming& incoming) {
  const auto& [packet, back, data, now] = incoming;
  const Pds& pds = packet.pds;
  if (ConnectionTable::Entry* known = connections_.find_by_syn(back.destination, pds)) return pass_to(*known, incoming);
  if (pds.is_control(ControlType::ack_request)) return refuse(incoming, NackCode::never_arrived, RxStatus::accepted);
  if (pds.source == 0 || (!pds.is_request() && pds.control != ControlType::no_op)) return RxStatus::malformed;
  if (pds.psn_offset >= endpoint_.profile.window) {
    const bool excused = pds.psn_offset < window_until_told;
    return excused ? RxStatus::beyond_window : refuse(incoming, NackCode::invalid_syn, RxStatus::beyond_window);
  }
  if (connections_.is_full() || !connections_.admits_peer(back.destination)) {
    return refuse(incoming, NackCode::no_connection, RxStatus::too_many_connections);
  }
  // A trimmed packet opens nothing, but says how much its sender wants.
  if (packet.is_trimmed()) {
    if (pds.asks_for_credit()) credit_.on_target(connections_.peer_at(back), pds.credit);
    endpoint_.reply({back, nack_of_trimmed(packet, 0)});
    return RxStatus::accepted;
  }
  const Mode mode = pds.is_ordered() || pds.is_rod ? Mode::rod : Mode::rud;
  return pass_to(connections_.add(connections_.peer_at(back), pds.source, pds.start_psn(), mode), incoming);
}

RxStatus Dispatcher::receive_credit(const Incoming& incoming) {
  const auto& [packet, back, data, now] = incoming;
  if (packet.pds.control == ControlType::credit_request) {
    if (!connections_.admits_peer(back.destination)) return RxStatus::stale_connection;
    credit_.on_request(connections_.peer_at(back), packet.pds, now);
    return RxStatus::accepted;
  }
  if (connections_.find_peer(back.destination) == nullptr) return RxStatus::stale_connection;
  Peer& peer = connections_.peer_at(back);
  if (!CreditExchange::on_grant(peer, packet.pds, now)) return RxStatus::unsupported;
  scheduler_.update(peer, now);
  return RxStatus::accepted;
}

RxStatus Dispatcher::pass_to(ConnectionTable::Entry& entry, const Incoming& incoming) {
  const Pds& pds = incoming.packet.pds;
  if (pds.asks_for_credit()) credit_.on_target(*entry.peer, pds.credit);
  const RxStatus status = entry.connection->receive(incoming.packet, incoming.data, incoming.now);
  scheduler_.update(entry, incoming.now);
  return status;
}

/// Sends a NACK, unless the packet is itself an ACK or a NACK.
RxStatus Dispatcher::refuse(const Incoming& incoming, NackCode code, RxStatus status) {
  const Pds& pds = incoming.packet.pds;
  if (!pds.is_ack() && !pds.is_nack()) endpoint_.reply({incoming.back, nack_of(incoming.packet, code)});
  return status;
}

}  // namespace weft::uet
