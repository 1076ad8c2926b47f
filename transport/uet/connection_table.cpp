#include "transport/uet/connection_table.hpp"

#include <stdexcept>

#include "base/prefetch.hpp"

namespace weft::uet {

ConnectionTable::~ConnectionTable() {
  for (auto& [address, peer] : peers_) peer.ready.clear();
}

const ConnectionTable::Entry& ConnectionTable::at(PdcId id) const {
  if (find(id) != nullptr) return entries_[id];
  throw std::invalid_argument{"there is no connection " + std::to_string(id)};
}

ConnectionTable::Entry* ConnectionTable::find_by_syn(const IpAddress& initiator, const Pds& syn) {
  const auto found = by_syn_.find({initiator, syn.source, syn.start_psn().value()});
  return found != by_syn_.end() ? &entries_[found->second] : nullptr;
}

ConnectionTable::Entry& ConnectionTable::add(Peer& peer, PdcId remote, Psn start, Mode mode) {
  if (free_ids_.empty()) {
    free_ids_.push(static_cast<PdcId>(entries_.size()));
    entries_.emplace_back();
  }
  const PdcIds ids{free_ids_.front(), remote};
  free_ids_.pop();
  ++size_;
  if (remote != 0) by_syn_.emplace(SynKey{peer.envelope.destination, remote, start.value()}, ids.local);
  return entries_[ids.local] = {
             std::make_unique<Connection>(endpoint_, peer.envelope, peer.context, ids, start, mode), &peer, {}};
}

void ConnectionTable::remove(Entry& entry) {
  const Connection& connection = *entry.connection;
  const PdcIds ids = connection.ids();
  if (!connection.is_initiator())
    by_syn_.erase({entry.peer->envelope.destination, ids.remote, connection.start().value()});
  removed_ += connection.counters();
  free_ids_.push(ids.local);
  --size_;
  entry = {};
}

const Peer* ConnectionTable::find_peer(const IpAddress& address) const {
  const auto found = peers_.find(address);
  return found != peers_.end() ? &found->second : nullptr;
}

SenderCounters ConnectionTable::totals() const {
  SenderCounters sum = removed_;
  for (const Entry& entry : entries_) {
    if (entry.connection) sum += entry.connection->counters();
  }
  return sum;
}

void ConnectionTable::prefetch() const {
  constexpr std::size_t max_entries = 4;
  for (const Entry& entry : std::span{entries_}.first(std::min(max_entries, entries_.size()))) {
    if (entry.connection) prefetch_all(*entry.connection, *entry.peer);
  }
}

}  // namespace weft::uet
