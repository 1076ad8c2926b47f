// How an endpoint finds the connection that a frame is for.

#include "transport/uet/endpoint.hpp"

namespace weft::uet {

std::string to_text(RxStatus status) {
  switch (status) {
    case RxStatus::accepted: return "accepted";
    case RxStatus::pause: return "pause";
    case RxStatus::not_uet: return "not_uet";
    case RxStatus::malformed: return "malformed";
    case RxStatus::unsupported: return "unsupported";
    case RxStatus::bad_crc: return "bad_crc";
    case RxStatus::stale_connection: return "stale_connection";
    case RxStatus::beyond_window: return "beyond_window";
    case RxStatus::too_many_connections: return "too_many_connections";
    case RxStatus::no_receive: return "no_receive";
  }
  return "unknown";
}

RxStatus Endpoint::receive(ByteView head, std::size_t size, Time now) {
  now_ = now;
  const auto [offset, type] = payload_of(head);
  if (const auto* pause = header_in<PfcFrame>(head); pause != nullptr && type == ether_type::mac_control) {
    if (pause->opcode != PfcFrame::pfc_opcode) return RxStatus::not_uet;
    pause_.on_frame(*pause, endpoint_.profile.obeys_pause, endpoint_.profile.network.speed, now);
    return RxStatus::pause;
  }
  const bool whole = head.size() >= size;
  if (type == 0 || (!whole && head.size() < nic::FrameSink::min_room)) return RxStatus::malformed;
  // The view spans the whole frame so that its lengths can be checked. Nothing writes to it, or reads beyond the head.
  const IpView ip = IpView::at({const_cast<std::uint8_t*>(head.data()) + offset, size - offset}, type);
  if (!whole && ip && ip.header_size() != ip_header_size(ip.family())) return RxStatus::malformed;
  const Received packet = parse(ip, Trailer::crc);
  if (packet.status == ParseStatus::not_uet) return RxStatus::not_uet;
  if (packet.status == ParseStatus::unknown_type) return RxStatus::unsupported;
  if (packet.status != ParseStatus::valid || !ip.checksum_is_valid()) return RxStatus::malformed;
  if (whole && !packet.is_trimmed() && !crc_is_valid(ip)) return RxStatus::bad_crc;

  const auto& ethernet = header<EthernetHeader>(head.data());
  const Envelope back{ethernet.destination, ethernet.source, ip.destination(), ip.source()};
  const RxStatus status = receive_uet(packet, back, whole ? packet.payload.data() : nullptr);
  tell_observer();
  return status;
}

RxStatus Endpoint::receive_uet(const Received& packet, const Envelope& back, const std::uint8_t* data) {
  const Pds& pds = packet.pds;
  if (packet.is_trimmed() && !pds.is_request()) return RxStatus::malformed;
  if (pds.type == PdsType::uud && is_request(pds.next)) {
    SesInitiator unused{endpoint_, 0};
    return SesTarget{endpoint_, back.destination}.take(packet, data, unused) ? RxStatus::no_receive
                                                                             : RxStatus::accepted;
  }
  if (pds.is_control(ControlType::credit) || pds.is_control(ControlType::credit_request)) {
    return receive_credit(packet, back);
  }
  const bool is_reply = pds.is_ack() || pds.is_nack();
  if (pds.for_rudi || !(is_reply || pds.is_request() || pds.type == PdsType::control)) return RxStatus::unsupported;
  if (pds.syn) return receive_syn(packet, back, data);

  if (find(pds.destination) == nullptr) {
    return refuse(packet, back, NackCode::unknown_connection, RxStatus::stale_connection);
  }
  Entry& entry = entries_[pds.destination];
  const PdcId remote = entry.connection->ids().remote;
  const bool matches = entry.peer->envelope.destination == back.destination &&
                       (pds.is_nack() || (pds.source != 0 && (remote == 0 || remote == pds.source)));
  return matches ? pass_to(entry, packet, data)
                 : refuse(packet, back, NackCode::wrong_connection, RxStatus::stale_connection);
}

RxStatus Endpoint::receive_syn(const Received& packet, const Envelope& back, const std::uint8_t* data) {
  const Pds& pds = packet.pds;
  const SynKey key{back.destination, pds.source, pds.start_psn().value()};
  if (const auto known = by_syn_.find(key); known != by_syn_.end())
    return pass_to(entries_[known->second], packet, data);
  if (pds.is_control(ControlType::ack_request))
    return refuse(packet, back, NackCode::never_arrived, RxStatus::accepted);
  if (pds.source == 0 || (!pds.is_request() && pds.control != ControlType::no_op)) return RxStatus::malformed;
  if (pds.psn_offset >= endpoint_.profile.window) {
    const bool excused = pds.psn_offset < window_until_told;
    return excused ? RxStatus::beyond_window : refuse(packet, back, NackCode::invalid_syn, RxStatus::beyond_window);
  }
  const std::size_t most = endpoint_.profile.max_connections;
  if (connection_count_ >= most || (peers_.size() >= most && !peers_.contains(back.destination))) {
    return refuse(packet, back, NackCode::no_connection, RxStatus::too_many_connections);
  }
  // A trimmed packet opens nothing, but says how much its sender wants.
  if (packet.is_trimmed()) {
    if (pds.asks_for_credit()) credit_pacer_.on_demand(peer_at(back), pds.credit);
    endpoint_.reply({back, nack_of_trimmed(packet, 0)});
    return RxStatus::accepted;
  }
  const Mode mode = pds.is_ordered() || pds.is_rod ? Mode::rod : Mode::rud;
  Entry& entry = add_connection(peer_at(back), pds.source, pds.start_psn(), mode);
  by_syn_.emplace(key, entry.connection->ids().local);
  return pass_to(entry, packet, data);
}

RxStatus Endpoint::receive_credit(const Received& packet, const Envelope& back) {
  const bool is_grant = packet.pds.control == ControlType::credit;
  if (!peers_.contains(back.destination) && (is_grant || peers_.size() >= endpoint_.profile.max_connections)) {
    return RxStatus::stale_connection;
  }
  Peer& peer = peer_at(back);
  if (!is_grant) {
    const bool is_repeat = Units{packet.pds.payload} <= peer.target;
    credit_pacer_.on_demand(peer, Units{packet.pds.payload});
    // A grant was lost, or its turn is long in coming and it must not take this end for dead.
    if (is_repeat) send_credit(peer, ControlType::credit, peer.granted);
    return RxStatus::accepted;
  }
  if (peer.context.credit() == nullptr) return RxStatus::unsupported;
  peer.unanswered = 0;
  peer.context.credit()->on_grant(Units{packet.pds.payload >> 8});
  schedule(peer);
  return RxStatus::accepted;
}

RxStatus Endpoint::pass_to(Entry& entry, const Received& packet, const std::uint8_t* data) {
  if (packet.pds.asks_for_credit()) credit_pacer_.on_demand(*entry.peer, packet.pds.credit);
  const RxStatus status = entry.connection->receive(packet, data, now_);
  schedule(entry);
  return status;
}

/// A reply is never answered.
RxStatus Endpoint::refuse(const Received& packet, const Envelope& back, NackCode code, RxStatus status) {
  if (!packet.pds.is_ack() && !packet.pds.is_nack()) endpoint_.reply({back, nack_of(packet, code)});
  return status;
}

}  // namespace weft::uet
