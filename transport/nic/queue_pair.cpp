#include "transport/nic/queue_pair.hpp"

#include <stdexcept>
#include <utility>

namespace weft::nic {
namespace {

void require(bool condition, const char* complaint) {
  if (!condition) throw std::invalid_argument{complaint};
}

bool is_marked(const roce::Received& packet) { return packet.ip.traffic_class().ecn() == Ecn::ce; }

}  // namespace

void QueuePair::serve_datagrams(std::uint32_t queue_key, Priority priority) {
  datagrams_ = std::make_unique<roce::DatagramService>(queue_key);
  priority_ = priority;
}

void QueuePair::connect(const Connection& connection) {
  require(!datagrams_ && !connected_, "only a reliable queue pair can be connected, and only once");
  require(connection.priority < priority_count, "a priority is from 0 to 7");
  require(connection.remote_qp <= roce::Psn::mask, "a queue pair's number has 24 bits");
  require(connection.path.source.family() == connection.path.destination.family(), "a path has one address family");
  require(!connection.rate_limit || *connection.rate_limit > Rate{}, "a rate limit must be above zero");
  connected_ = true;
  path_ = connection.path;
  remote_qp_ = connection.remote_qp;
  priority_ = connection.priority;
  requester_.start_at(connection.first_sent);
  responder_.start_at(connection.first_expected);
  if (connection.rate_limit) throttle_.limit_to(*connection.rate_limit);
}

void QueuePair::set_queue_key(std::uint32_t key) {
  require(datagrams_ != nullptr, "only a datagram queue pair has a Q_Key");
  datagrams_->set_queue_key(key);
}

void QueuePair::send_from(roce::Psn first) {
  if (datagrams_) {
    datagrams_->start_at(first);
  } else {
    requester_.start_at(first);
  }
}

void QueuePair::fail() {
  context_.fail(roce::Status::flushed);
  flush_if_failed();
}

void QueuePair::post_send(roce::SendRequest request) {
  require(!datagrams_, "a datagram needs an address");
  require(request.operation < roce::Operation::receive, "a receive cannot be posted as a send");
  require(context_.settings.acknowledged || (request.operation <= roce::Operation::write && !request.invalidates),
          "UC has only sends and writes");
  requester_.post(context_, std::move(request));
  flush_if_failed();
}

void QueuePair::post_datagram(roce::SendRequest request, const roce::DatagramAddress& address) {
  require(datagrams_ && request.operation == roce::Operation::send, "a datagram is a send on a datagram queue pair");
  require(address.qp <= roce::Psn::mask, "a queue pair's number has 24 bits");
  require(address.path.source.family() == address.path.destination.family(), "a path has one address family");
  datagrams_->post(context_, std::move(request), address);
  flush_if_failed();
}

void QueuePair::post_receive(roce::ReceiveRequest request) {
  receives_.post(std::move(request));
  flush_if_failed();
}

RxStatus QueuePair::receive(const roce::Received& packet, NicCongestion& congestion, Time now) {
  const roce::Headers& headers = packet.headers;
  if (!roce::partitions_match(headers.partition, context_.settings.partition)) return RxStatus::bad_partition;
  if (context_.failed()) return RxStatus::qp_in_error;
  if (datagrams_) return receive_datagram(packet);
  if (!connected_ || packet.ip.source() != path_.destination || packet.ip.destination() != path_.source) {
    return RxStatus::wrong_peer;
  }
  if (headers.opcode == roce::Opcode::cnp) {
    ++context_.counters.cnps_received;
    throttle_.start_control(congestion, context_.settings.mtu);
    throttle_.on_cnp(now);
    return RxStatus::accepted;
  }
  if (headers.traits().kind == roce::Kind::probe) {
    if (headers.opcode == roce::Opcode::probe) {
      prober().echo(packet);
    } else {
      throttle_.on_probe_echo(packet, now);
    }
    return RxStatus::accepted;
  }
  const bool acknowledged = context_.settings.acknowledged;
  if (roce::service_of(headers.opcode) != (acknowledged ? roce::Service::rc : roce::Service::uc))
    return RxStatus::wrong_peer;

  const roce::Traits& traits = headers.traits();
  // Slowing the peer would do nothing about its ACKs, which are not paced.
  if (is_marked(packet) && traits.kind != roce::Kind::acknowledge) on_mark(congestion, now);
  if (acknowledged && context_.settings.reorder_wait > Duration{}) {
    execute_in_order(packet, now);
  } else {
    execute(packet, now);
  }
  flush_if_failed();
  return RxStatus::accepted;
}

Prober& QueuePair::prober() {
  if (!prober_) prober_ = std::make_unique<Prober>();
  return *prober_;
}

void QueuePair::execute(const roce::Received& packet, Time now) {
  if (!packet.headers.traits().is_response()) {
    responder_.on_request(context_, receives_, packet);
  } else {
    report_to_control(requester_.on_response(context_, packet, now), packet.headers.becn, now);
  }
}

void QueuePair::report_to_control(const roce::Requester::Feedback& feedback, bool marked, Time now) {
  if (feedback.acknowledged) {
    const Bytes in_flight = feedback.lost.value_or(requester_.in_flight());
    throttle_.on_ack(requester_.newest_acknowledged(), {*feedback.acknowledged, {}, marked, in_flight}, now);
  }
  if (feedback.lost) throttle_.on_loss(*feedback.lost, now);
}

bool QueuePair::is_early(const roce::Headers& headers) const {
  return headers.traits().is_response() ? requester_.is_early(headers) : responder_.is_early(headers);
}

void QueuePair::execute_in_order(const roce::Received& packet, Time now) {
  const std::size_t stream = packet.headers.traits().is_response() ? 1 : 0;
  if (is_early(packet.headers)) {
    if (!early_) early_ = std::make_unique<std::array<Resequencer, 2>>();
    if ((*early_)[stream].keep(packet, context_.settings.max_early, now)) return;
  }
  execute(packet, now);
  if (!early_) return;
  Resequencer& early = (*early_)[stream];
  while (!context_.failed() && !early.empty() && !is_early(early.first())) {
    early.take_first(now, [&](const roce::Received& next) { execute(next, now); });
  }
}

Time QueuePair::reorder_deadline() const {
  const Time since = std::min((*early_)[0].waiting_since(), (*early_)[1].waiting_since());
  return since == never ? never : since + context_.settings.reorder_wait;
}

RxStatus QueuePair::receive_datagram(const roce::Received& packet) {
  if (roce::service_of(packet.headers.opcode) != roce::Service::ud) return RxStatus::wrong_peer;
  if (packet.payload_size > context_.settings.mtu) return RxStatus::malformed;
  if (packet.headers.deth.queue_key != datagrams_->queue_key()) return RxStatus::bad_queue_key;
  if (is_marked(packet)) ++context_.counters.marks_received;
  if (!receives_.has_buffer(context_)) return RxStatus::no_receive;
  roce::DatagramService::deliver(context_, receives_, packet);
  return RxStatus::accepted;
}

void QueuePair::on_mark(const NicCongestion& congestion, Time now) {
  ++context_.counters.marks_received;
  if (congestion.needs.has(Need::ecn_echo)) owes_ecn_echo_ = true;
  if (congestion.notification && notification_point_.answers_mark(congestion.notification->interval, now))
    owes_cnp_ = true;
}

void QueuePair::run_timers(Time now) {
  for (Resequencer& early : early_ ? std::span<Resequencer>{*early_} : std::span<Resequencer>{}) {
    // Seeing a packet ahead of its turn is what makes the state machines report a loss.
    const bool overdue = early.waiting_since() <= now - context_.settings.reorder_wait;
    if (overdue && !context_.failed()) execute(early.give_up(), now);
  }
  if (requester_.deadline() <= now) report_to_control(requester_.on_deadline(context_), false, now);
  flush_if_failed();
}

QueuePair::Readiness QueuePair::readiness(Time now) {
  if (datagrams_) return {datagrams_->has_packet(), never};
  const Time timer = early_ ? std::min(requester_.deadline(), reorder_deadline()) : requester_.deadline();
  const bool responds = responder_.has_read_response();
  if (!responds && !requester_.has_unsent()) return {false, timer};

  throttle_.advance(now);
  const Time start = responds || has_request(throttle_.window()) ? throttle_.next_start() : never;
  // The control's next change matters even to data that may go now: it may be a cut, and come before the data's turn.
  const Time wake = std::min(timer, throttle_.next_change());
  return start <= now ? Readiness{true, wake} : Readiness{false, std::min(wake, start)};
}

void QueuePair::send_data(FrameSink& sink, NicCongestion& congestion, Time now) {
  if (datagrams_) {
    roce::Outgoing packet = datagrams_->next_packet(context_);
    const bool readable = write_data(sink, datagrams_->next_path(), packet, congestion.needs, now);
    if (readable) {
      datagrams_->on_sent(context_);
    } else {
      datagrams_->on_unreadable(context_);
    }
    return flush_if_failed();
  }

  throttle_.start_control(congestion, context_.settings.mtu);
  const Bytes window = throttle_.window();
  const bool responds = responder_.has_read_response() && (responder_goes_next_ || !has_request(window));
  responder_goes_next_ = !responds;
  roce::Outgoing packet = responds ? responder_.next_packet(context_) : requester_.next_packet(context_, window);
  const bool readable = write_data(sink, path_, packet, congestion.needs, now);
  if (congestion.needs.has(Need::telemetry)) {
    if (const std::optional<Probe> probe = throttle_.probe_after_packet(now)) prober().probe(*probe);
  }
  if (responds && readable) {
    responder_.on_sent(packet);
  } else if (responds) {
    responder_.on_unreadable(context_);
  } else if (readable) {
    requester_.on_sent(context_, packet, now);
  } else {
    requester_.on_unreadable(context_);
  }
  flush_if_failed();
}

void QueuePair::send_acknowledgement(FrameSink& sink) {
  roce::Path path = path_;
  path.traffic_class = path.traffic_class.with(Ecn::not_ect);
  if (!responder_.has_acknowledgement()) {
    return prober_->send(sink, path, {.partition = context_.settings.partition, .dest_qp = remote_qp_});
  }
  roce::Outgoing packet = responder_.next_packet(context_);
  packet.headers.becn = std::exchange(owes_ecn_echo_, false);
  write(sink, path, packet);
  responder_.on_sent(packet);
}

void QueuePair::send_cnp(FrameSink& sink, const Notification& notification) {
  roce::Path path = path_;
  path.traffic_class = TrafficClass::of(notification.dscp, Ecn::ect0);
  roce::Outgoing packet{.headers = roce::cnp_for(remote_qp_)};
  write(sink, path, packet);
  owes_cnp_ = false;
  ++context_.counters.cnps_sent;
}

bool QueuePair::write_data(FrameSink& sink, const roce::Path& path, roce::Outgoing& packet, Needs needs, Time now) {
  ++context_.counters.packets_sent;
  if (packet.repeat) ++context_.counters.retransmits;
  const std::size_t size = roce::frame_size(path.source.family(), packet.headers.opcode, packet.payload_size);
  throttle_.on_sent(packet, wire_size(size), needs, now);
  return write(sink, path, packet);
}

/// Returns false when the payload's memory has gone. The frame has its room by then, so it leaves with a spoilt ICRC.
bool QueuePair::write(FrameSink& sink, const roce::Path& path, roce::Outgoing& packet) {
  roce::Headers& headers = packet.headers;
  headers.partition = context_.settings.partition;
  if (!datagrams_) headers.dest_qp = remote_qp_;
  const Family family = path.source.family();
  const std::size_t size = roce::frame_size(family, headers.opcode, packet.payload_size);
  const ByteSpan room = sink.claim(size);
  roce::write_headers(room.data(), path, headers, packet.payload_size);
  if (room.size() < size) return true;

  const std::size_t payload_at = roce::payload_offset(family, headers.opcode);
  const ByteSpan payload = room.subspan(payload_at, packet.payload_size);
  const bool readable = payload.empty() || roce::gather(context_.memory, packet.source, packet.offset, payload);
  if (!readable) std::ranges::fill(payload, 0);
  roce::seal(room.first(size));
  if (!readable) room[payload_at + roce::padded(payload.size())] ^= 0xff;
  return readable;
}

void QueuePair::flush_if_failed() {
  if (!context_.failed()) return;
  requester_.flush(context_);
  responder_.stop();
  early_.reset();
  if (datagrams_) datagrams_->flush(context_);
  receives_.flush(context_);
  if (std::exchange(error_reported_, true)) return;
  context_.notices.push_back({roce::Notice::Type::error, context_.number, {.status = context_.failure}});
}

}  // namespace weft::nic
