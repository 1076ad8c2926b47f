// An endpoint's connections, and whose turn it is. What it does with a frame that arrives is in endpoint_input.cpp.

#include "transport/uet/endpoint.hpp"

#include <stdexcept>

#include "base/prefetch.hpp"

namespace weft::uet {
namespace {

void set_member(auto& list, auto& member, bool linked, bool wanted) {
  if (wanted && !linked) list.push_back(member);
  if (linked && !wanted) list.erase(list.iterator_to(member));
}

}  // namespace

Endpoint::Endpoint(const EndpointProfile& profile, Memory& memory, Observer& observer)
    : endpoint_{profile, memory, observer}, entries_(1), credit_pacer_{profile.network} {}

Endpoint::~Endpoint() {
  for (auto& [address, peer] : peers_) peer.ready.clear();
}

const Endpoint::Entry& Endpoint::entry_of(PdcId id) const {
  if (find(id) != nullptr) return entries_[id];
  throw std::invalid_argument{"there is no connection " + std::to_string(id)};
}

const Connection& Endpoint::connection(PdcId id) const { return *entry_of(id).connection; }

void Endpoint::prefetch_connections() const {
  constexpr std::size_t most = 4;
  for (const Entry& entry : std::span{entries_}.first(std::min(most, entries_.size()))) {
    if (entry.connection) prefetch_all(*entry.connection, *entry.peer);
  }
}

SenderCounters Endpoint::totals() const {
  SenderCounters sum = past_;
  for (const Entry& entry : entries_) {
    if (entry.connection) sum += entry.connection->counters();
  }
  return sum;
}

Endpoint::Peer& Endpoint::peer_at(const Envelope& envelope) {
  return peers_.try_emplace(envelope.destination, envelope, endpoint_).first->second;
}

Endpoint::Entry& Endpoint::add_connection(Peer& peer, PdcId remote, Psn start, Mode mode) {
  if (free_ids_.empty()) {
    free_ids_.push(static_cast<PdcId>(entries_.size()));
    entries_.emplace_back();
  }
  const PdcIds ids{free_ids_.front(), remote};
  free_ids_.pop();
  ++connection_count_;
  return entries_[ids.local] = {
             std::make_unique<Connection>(endpoint_, peer.envelope, peer.context, ids, start, mode), &peer, {}};
}

PdcId Endpoint::open(const Destination& destination) {
  if (connection_count_ >= endpoint_.profile.max_connections) throw std::length_error{"every connection is in use"};
  Peer& peer = peer_at(destination.envelope);
  Network network = endpoint_.profile.network;
  network.speed = std::min(network.speed, destination.speed.value_or(network.speed));
  peer.context.rescale(network);
  const Psn start{static_cast<std::uint32_t>(endpoint_.random.next())};
  Connection& added = *add_connection(peer, 0, start, destination.mode).connection;
  if (destination.rate_limit) added.limit_rate(*destination.rate_limit);
  return added.ids().local;
}

void Endpoint::post(PdcId id, const Request& request, Time now) {
  const roce::Access access = request.opcode == Opcode::read ? roce::Access::local_write : roce::Access::local_read;
  if (request.local.length > 0 && !endpoint_.memory.allows(request.local, access)) {
    throw std::invalid_argument{"a request names local memory that it may not use"};
  }
  now_ = now;
  entry_of(id).connection->post(request);
  schedule(entries_[id]);
}

void Endpoint::close(PdcId id, Time now) {
  now_ = now;
  entry_of(id).connection->release();
  schedule(entries_[id]);
}

void Endpoint::post_datagram(const Envelope& envelope, const Extent& source) {
  if (source.length > endpoint_.profile.mtu) throw std::invalid_argument{"a datagram must fit one packet"};
  datagrams_.push({envelope, source});
}

Time Endpoint::next_deadline() const {
  PrioritySet waiting;
  if (!endpoint_.replies.empty()) waiting.add(endpoint_.profile.control_priority);
  if (!turns_.empty() || !datagrams_.empty()) waiting.add(endpoint_.profile.data_priority);
  if (!(waiting - pause_.paused()).empty()) return now_;
  return std::min({connection_timers_.next_expiry(), credit_timers_.next_expiry(), credit_pacer_.deadline(),
                   pause_.first_to_resume(waiting)});
}

bool Endpoint::transmit(Time now, nic::FrameSink& sink) {
  now_ = now;
  pause_.advance(now);
  run_timers();
  tell_observer();
  if (!endpoint_.replies.empty() && !pause_.paused().has(endpoint_.profile.control_priority)) {
    const EndpointContext::Reply& reply = endpoint_.replies.front();
    Segment segment{reply.packet};
    write_frame(sink, reply.envelope, segment, reply.data.data());
    endpoint_.replies.pop();
    return true;
  }
  if (pause_.paused().has(endpoint_.profile.data_priority) || (turns_.empty() && datagrams_.empty())) return false;
  send_data(sink);
  tell_observer();
  return true;
}

void Endpoint::run_timers() {
  while (connection_timers_.next_expiry() <= now_) {
    auto& connection = static_cast<Connection&>(connection_timers_.pop_next());
    connection.run_timers(now_);
    schedule(entries_[connection.ids().local]);
  }
  while (credit_timers_.next_expiry() <= now_) schedule(static_cast<Peer&>(credit_timers_.pop_next()));
  while (credit_pacer_.deadline() <= now_) {
    auto& peer = static_cast<Peer&>(credit_pacer_.grant(now_));
    send_credit(peer, ControlType::credit, peer.granted);
  }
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
  Peer& peer = turns_.front();
  turns_.pop_front();
  Connection& connection = peer.ready.front();
  peer.ready.pop_front();
  Segment segment = connection.take_segment(now_);
  Entry& entry = entries_[connection.ids().local];
  peer.backlog += connection.backlog() - std::exchange(entry.backlog, connection.backlog());
  if (segment.packet.pds.asks_for_credit()) segment.packet.pds.credit = tell_target(peer);
  write_frame(sink, peer.envelope, segment);
  schedule(entry);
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

/// The value goes in the top 24 bits of a grant's payload, and in the bottom 24 of a request's.
void Endpoint::send_credit(Peer& peer, ControlType type, Units value) {
  const std::uint32_t payload = type == ControlType::credit ? value.value() << 8 : value.value();
  endpoint_.reply({peer.envelope,
                   {.pds = {.type = PdsType::control, .control = type, .payload = payload},
                    .entropy = peer.context.paths().next(now_)}});
}

Units Endpoint::tell_target(Peer& peer) const {
  peer.told_at = now_;
  return peer.target_told = peer.context.credit()->target(peer.wanted());
}

void Endpoint::schedule(Entry& entry) {
  Connection& connection = *entry.connection;
  Peer& peer = *entry.peer;
  const bool finished = connection.is_finished();
  const Bytes backlog = finished ? Bytes{} : connection.backlog();
  peer.backlog += backlog - std::exchange(entry.backlog, backlog);
  set_member(peer.ready, connection, connection.is_linked(), !finished && connection.is_ready(now_));
  connection_timers_.arm_by(connection, finished ? never : connection.deadline(now_));
  if (finished) {
    const PdcIds ids = connection.ids();
    if (!connection.is_initiator()) by_syn_.erase({peer.envelope.destination, ids.remote, connection.start().value()});
    past_ += connection.counters();
    free_ids_.push(ids.local);
    --connection_count_;
    entry = {};
  }
  schedule(peer);
}

void Endpoint::schedule(Peer& peer) {
  if (const Credit* credit = peer.context.credit()) {
    if (peer.ready.empty() || credit->unspent() > Bytes{}) {
      peer.fruitless = 0;
      credit_timers_.cancel(peer);
    } else {
      ask_for_credit(peer);
    }
  }
  set_member(turns_, peer, peer.TurnHook::is_linked(), !peer.ready.empty() && peer.context.may_send());
}

/// News is worth a request each round trip. With none, only a lost packet would be.
void Endpoint::ask_for_credit(Peer& peer) {
  constexpr unsigned max_unanswered = 3;
  constexpr unsigned max_fruitless = 1024;
  Credit& credit = *peer.context.credit();
  const auto has_news = [&] { return credit.target(peer.wanted()) > peer.target_told; };
  const auto due = [&] {
    return peer.told_at +
           (has_news() ? peer.context.network().base_rtt : doubled(peer.context.timeout(), peer.unanswered));
  };
  if (due() <= now_) {
    if (!has_news() && peer.unanswered < max_unanswered && ++peer.fruitless < max_fruitless) {
      ++peer.unanswered;
    } else if (!has_news()) {
      // Only a packet that is never acknowledged fails a connection, so a peer that is silent, or never gives
      // credit, is sent one without.
      peer.fruitless = 0;
      credit.spend(credit.unspent() - Bytes{1});
    }
    send_credit(peer, ControlType::credit_request, tell_target(peer));
  }
  credit_timers_.arm_by(peer, due());
}

void Endpoint::tell_observer() {
  if (endpoint_.notices.empty() || std::exchange(telling_, true)) return;
  Observer& observer = endpoint_.observer;
  // By index and by copy, since the observer's calls may add more.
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
