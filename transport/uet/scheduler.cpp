#include "transport/uet/scheduler.hpp"

namespace weft::uet {
namespace {

void set_member(auto& list, auto& member, bool linked, bool wanted) {
  if (wanted && !linked) list.push_back(member);
  if (linked && !wanted) list.erase(list.iterator_to(member));
}

void count_backlog(ConnectionTable::Entry& entry, Bytes backlog) {
  entry.peer->backlog += backlog - std::exchange(entry.backlog, backlog);
}

}  // namespace

void Scheduler::update(ConnectionTable::Entry& entry, Time now) {
  Connection& connection = *entry.connection;
  Peer& peer = *entry.peer;
  const bool finished = connection.is_finished();
  count_backlog(entry, finished ? Bytes{} : connection.backlog());
  set_member(peer.ready, connection, connection.is_linked(), !finished && connection.is_ready(now));
  connection_timers_.arm_by(connection, finished ? never : connection.deadline(now));
  if (finished) connections_.remove(entry);
  update(peer, now);
}

void Scheduler::update(Peer& peer, Time now) {
  CongestionContext& context = peer.context;
  context.advance(now);
  Time wake = peer.ready.empty() ? never : context.next_change(now);
  if (!peer.ready.empty() && context.control().credit() <= Bytes{}) {
    wake = std::min(wake, credit_.request(peer, now));
  } else {
    peer.fruitless_requests = 0;
  }
  peer_timers_.arm_by(peer, wake);
  set_member(turns_, peer, peer.TurnHook::is_linked(), !peer.ready.empty() && context.may_send(now));
}

Scheduler::Turn Scheduler::take_turn(Time now) {
  Peer& peer = turns_.front();
  turns_.pop_front();
  Connection& connection = peer.ready.front();
  peer.ready.pop_front();
  Turn turn{peer.envelope, connection.take_segment(now)};
  ConnectionTable::Entry& entry = connections_.at(connection.ids().local);
  if (Pds& pds = turn.segment.packet.pds; pds.asks_for_credit()) {
    count_backlog(entry, connection.backlog());
    pds.credit = CreditExchange::tell_target(peer, now);
  }
  update(entry, now);
  return turn;
}

void Scheduler::run_timers(Time now) {
  while (connection_timers_.next_expiry() <= now) {
    auto& connection = static_cast<Connection&>(connection_timers_.pop_next());
    connection.run_timers(now);
    update(connections_.at(connection.ids().local), now);
  }
  while (peer_timers_.next_expiry() <= now) update(static_cast<Peer&>(peer_timers_.pop_next()), now);
}

}  // namespace weft::uet
