#include "transport/uet/endpoint.hpp"

#include <stdexcept>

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

Endpoint::Endpoint(const EndpointProfile& profile, Memory& memory, Observer& observer)
    : endpoint_{profile, memory, observer} {}

PdcId Endpoint::open(const Destination& destination) {
  if (connections_.is_full()) throw std::length_error{"every connection is in use"};
  Peer& peer = connections_.peer_at(destination.envelope);
  NetworkProfile network = endpoint_.profile.network;
  network.speed = std::min(network.speed, destination.speed.value_or(network.speed));
  peer.context.rescale(network);
  const Psn start{static_cast<std::uint32_t>(endpoint_.random.next())};
  Connection& added = *connections_.add(peer, 0, start, destination.mode).connection;
  if (destination.rate_limit) added.limit_rate(*destination.rate_limit);
  return added.ids().local;
}

void Endpoint::post(PdcId id, const Request& request, Time now) {
  const roce::Access access = request.opcode == Opcode::read ? roce::Access::local_write : roce::Access::local_read;
  if (request.local.length > 0 && !endpoint_.memory.allows(request.local, access)) {
    throw std::invalid_argument{"a request names local memory that it may not use"};
  }
  now_ = now;
  ConnectionTable::Entry& entry = connections_.at(id);
  entry.connection->post(request);
  scheduler_.update(entry, now);
}

void Endpoint::close(PdcId id, Time now) {
  now_ = now;
  ConnectionTable::Entry& entry = connections_.at(id);
  entry.connection->release();
  scheduler_.update(entry, now);
}

void Endpoint::post_datagram(const Envelope& envelope, const Extent& source) {
  if (source.length > endpoint_.profile.mtu) throw std::invalid_argument{"a datagram must fit one packet"};
  datagrams_.push({envelope, source});
}

Time Endpoint::next_deadline() const {
  PrioritySet waiting;
  if (!endpoint_.replies.empty()) waiting.add(endpoint_.profile.control_priority);
  if (scheduler_.has_turn() || !datagrams_.empty()) waiting.add(endpoint_.profile.data_priority);
  if (!(waiting - pause_.paused()).empty()) return now_;
  return std::min({scheduler_.deadline(), credit_.deadline(), pause_.first_to_resume(waiting)});
}

bool Endpoint::transmit(Time now, nic::FrameSink& sink) {
  now_ = now;
  pause_.advance(now);
  scheduler_.run_timers(now);
  credit_.send_due_grants(now);
  tell_observer();
  if (!endpoint_.replies.empty() && !pause_.paused().has(endpoint_.profile.control_priority)) {
    const EndpointContext::Reply& reply = endpoint_.replies.front();
    Segment segment{reply.packet};
    write_frame(sink, reply.envelope, segment, reply.data.data());
    endpoint_.replies.pop();
    return true;
  }
  if (pause_.paused().has(endpoint_.profile.data_priority) || (!scheduler_.has_turn() && datagrams_.empty()))
    return false;
  send_data(sink);
  tell_observer();
  return true;
}

void Endpoint::send_data(nic::FrameSink& sink) {
  if (!datagrams_.empty()) {
    const auto& [envelope, source] = datagrams_.front();
    Segment segment{{.pds = {.type = PdsType::uud, .next = NextHeader::request},
                     .ses = {.opcode = Opcode::datagram, .last = true, .first = true, .length = source.length},
                     .entropy = static_cast<Entropy>(0xc000 | envelope.destination.hash(envelope.source.hash())),
                     .payload_size = source.length},
                    source};
    write_frame(sink, envelope, segment);
    datagrams_.pop();
    return;
  }
  Scheduler::Turn turn = scheduler_.take_turn(now_);
  write_frame(sink, turn.envelope, turn.segment);
}

void Endpoint::write_frame(nic::FrameSink& sink, const Envelope& envelope, Segment& segment, const std::uint8_t* data) {
  const Family family = envelope.source.family();
  const std::size_t size = std::max(segment.packet.frame_size(family), min_frame_size);
  const ByteSpan frame = sink.claim(size);
  if (frame.size() < size) return write_headers(frame.data(), envelope, segment.packet);

  const std::size_t offset = segment.packet.payload_offset(family);
  const ByteSpan payload = frame.subspan(offset, segment.packet.payload_size);
  std::ranges::fill(frame.subspan(offset + payload.size()), 0);
  if (data != nullptr) {
    std::copy_n(data, payload.size(), payload.data());
  } else if (!payload.empty() && !endpoint_.memory.read(segment.source.key, segment.source.address, payload)) {
    std::ranges::fill(payload, 0);
    segment.packet.ses.initiator_error = true;
    segment.packet.ses.code = ReturnCode::not_permitted;
  }
  write_headers(frame.data(), envelope, segment.packet);
  seal(IpView::in_untagged(frame));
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
  const RxStatus status = dispatcher_.receive({packet, back, whole ? packet.payload.data() : nullptr, now});
  tell_observer();
  return status;
}

void Endpoint::tell_observer() {
  if (endpoint_.notices.empty() || std::exchange(telling_, true)) return;
  Observer& observer = endpoint_.observer;
  // The loop goes by index and copies each notice, since the observer's calls may add more.
  for (std::size_t told = 0; told < endpoint_.notices.size();) {
    const auto [id, news] = EndpointContext::Notice{endpoint_.notices[told++]};
    if (const auto* completion = std::get_if<Completion>(&news)) observer.on_completion(id, *completion, now_);
    if (const auto* arrival = std::get_if<Arrival>(&news)) observer.on_arrival(*arrival, now_);
    if (std::holds_alternative<EndpointContext::Drained>(news)) observer.on_drained(id, now_);
  }
  endpoint_.notices.clear();
  telling_ = false;
}

}  // namespace weft::uet
