#include "pipeline/features/edge_uet/uet_edge.hpp"

#include "transport/uet/codec.hpp"

namespace weft::edge {
namespace {

bool is_greeting(const uet::Received& headers, uet::Opcode which) {
  return headers.pds.type == uet::PdsType::uud && headers.pds.next == uet::NextHeader::medium_request &&
         headers.ses.opcode == which;
}

/// With no IP options, every header is in the first piece.
bool has_options(IpView ip) { return ip.header_size() != ip_header_size(ip.family()); }

/// Whether an untrimmed request's lengths are those of a tenant's frame, or of the empty one that stands in for it.
bool has_frame_length(const uet::Received& headers) {
  return headers.ses.length == headers.payload.size() &&
         (headers.ses.length == 0 || headers.ses.length >= ethernet_size);
}

}  // namespace

[[gnu::flatten]] void UetEdge::receive(Packet packet, const Arrival& arrival, Time now) {
  const IpView ip = IpView::in_untagged(packet.extent());
  if (!receive_expected(packet, ip, arrival.port, now)) receive_any(std::move(packet), arrival, now);
}

/// Header prediction: takes a fresh frame of an open lane of this shard, for which there is room. For any other packet
/// it returns false, and has changed nothing.
bool UetEdge::receive_expected(Packet& packet, IpView ip, PortId port, Time now) {
  if (has_options(ip)) return false;
  const uet::Received headers =
      uet::parse_datagram<uet::PdsType::rud, uet::NextHeader::small_request>(ip, uet::Trailer::crc);
  if (headers.status != uet::ParseStatus::valid || headers.is_trimmed() || headers.pds.syn ||
      headers.ses.opcode != uet::Opcode::tunnel_frame || !has_frame_length(headers)) {
    return false;
  }
  UetEgress::Lane* lane = egress_.lane_expecting(ip.source(), headers);
  if (lane == nullptr || !crc_is_valid(packet, ip)) return false;
  egress_.receive_expected(*lane, headers, std::move(packet), port, now);
  return true;
}

[[gnu::noinline]] void UetEdge::receive_any(Packet packet, const Arrival& arrival, Time now) {
  const IpView ip = IpView::in_untagged(packet.extent());
  const std::optional<PeerId> peer = link_.peer_at(ip.source());
  if (!peer) return link_.drop(packet, arrival.port, Drop::uet_unknown_vtep);
  if (has_options(ip)) return link_.drop(packet, arrival.port, Drop::uet_malformed);
  const uet::Received headers = uet::parse(ip, uet::Trailer::crc);
  if (headers.status != uet::ParseStatus::valid) return link_.drop(packet, arrival.port, Drop::uet_malformed);
  if (const ShardId owner = owner_of(*peer, headers); owner != link_.shard) {
    return link_.traffic.pass_to_transport(std::move(packet), owner, arrival);
  }
  if (!headers.is_trimmed() && !crc_is_valid(packet, ip)) return link_.drop(packet, arrival.port, Drop::uet_bad_crc);
  if (const std::optional<Drop> drop = take(*peer, headers, packet, arrival.port, now)) {
    link_.drop(packet, arrival.port, *drop);
  } else if (packet) {
    link_.consume();
  }
}

ShardId UetEdge::owner_of(PeerId peer, const uet::Received& headers) const {
  const std::size_t shards = link_.shards();
  const uet::Pds& pds = headers.pds;
  if (shards == 1 || is_greeting(headers, uet::Opcode::tunnel_hello)) return link_.shard;
  if (pds.is_ack() || pds.is_nack()) return LaneId::of(pds.destination, shards).shard;
  return static_cast<ShardId>(pds.type == uet::PdsType::uud ? headers.ses.process % shards
                                                            : pick(mix(peer, pds.source), shards));
}

std::optional<Drop> UetEdge::take(PeerId peer, const uet::Received& headers, Packet& packet, PortId port, Time now) {
  const uet::Pds& pds = headers.pds;
  const auto unless_stale = [](bool known) { return known ? std::nullopt : std::optional{Drop::uet_stale_connection}; };
  if (headers.is_trimmed() && !pds.is_request()) return Drop::uet_malformed;
  if (pds.is_ack() || pds.is_nack()) return unless_stale(ingress_.on_reply(peer, headers, now));
  if (is_greeting(headers, uet::Opcode::tunnel_welcome))
    return unless_stale(ingress_.on_welcome(peer, headers.ses, now));
  if (is_greeting(headers, uet::Opcode::tunnel_hello)) {
    link_.send(peer, welcome_for(headers, link_.overlay().incarnation, now - std::min(awake_since_, now)), now);
    return {};
  }
  const bool is_frame = pds.type == uet::PdsType::rud && pds.next == uet::NextHeader::small_request &&
                        (headers.is_trimmed() || headers.ses.opcode == uet::Opcode::tunnel_frame);
  if (pds.is_control(uet::ControlType::ack_request)) {
    egress_.answer(peer, headers, now);
    return {};
  }
  if (!is_frame && !pds.is_control(uet::ControlType::close)) return Drop::uet_unsupported;
  if (pds.source == 0 || (is_frame && !headers.is_trimmed() && !has_frame_length(headers))) return Drop::uet_malformed;
  return egress_.receive(peer, headers, packet, port, now);
}

void UetEdge::run(Time now) {
  PacketQueue& inbox = link_.traffic.transport_inbox();
  while (!inbox.empty()) {
    Packet packet = inbox.pop();
    const PacketMetadata metadata = packet.metadata();
    link_.traffic.buffer().release(metadata);
    receive(std::move(packet), {metadata.ingress, metadata.priority}, now);
  }
  egress_.run_timers(now);
  ingress_.run_timers(now);
}

TransportCounters UetEdge::abandon() {
  link_.reason_for_loss = Drop::reconfigured;
  for (PacketQueue& inbox = link_.traffic.transport_inbox(); !inbox.empty();) {
    const Packet packet = inbox.pop();
    link_.traffic.buffer().release(packet.metadata());
    link_.drop(packet, packet.metadata().ingress, Drop::reconfigured);
  }
  ingress_.remove_all();
  egress_.remove_all();
  TransportCounters counters = link_.counters;
  std::vector<LaneReport> none;
  ingress_.report(counters, none);
  return counters;
}

void UetEdge::report(ShardReport& report) const {
  const TunnelAccount& account = link_.traffic.buffer().tunnel();
  report.transport = link_.counters;
  report.transport.buffer_use = account.use();
  report.transport.peak_buffer_use = account.peak();
  ingress_.report(report.transport, report.lanes);
  egress_.report(report.transport, report.lanes);
  report.traffic.waiting += static_cast<std::int64_t>(ingress_.frames_held() + egress_.frames_held());
}

}  // namespace weft::edge
