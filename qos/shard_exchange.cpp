#include "qos/shard_exchange.hpp"

#include "packet/channel.hpp"

namespace weft {

ShardExchange::ShardExchange(const QosPlan& plan) : ledgers_(plan.shards), rings_(plan.shards * plan.shards) {
  if (plan.shards == 1) return;
  for (Ledger& ledger : ledgers_) {
    ledger.released = decltype(ledger.released)(plan.shards * plan.ports.size());
    ledger.ports = decltype(ledger.ports)(plan.ports.size());
    if (plan.balance != Balance::ecmp) ledger.drained_at = decltype(ledger.drained_at)(plan.ports.size());
    if (plan.tunnel_space == Bytes{}) continue;
    ledger.released_from_tunnels = decltype(ledger.released)(plan.shards * plan.ports.size());
  }
  for (auto& ring : rings_) ring = std::make_unique<Channel<Burst>>(bursts_in_ring);
}

ShardExchange::~ShardExchange() = default;

// Frames cross as arrays. A reader that followed their links would take its cache misses one after another.
bool ShardExchange::send(ShardId from, ShardId to, PacketQueue& frames) {
  Channel<Burst>& ring = *rings_[from * ledgers_.size() + to];
  const std::size_t offered = frames.size();
  while (!frames.empty() && !ring.full()) {
    Burst burst;
    while (!frames.empty() && burst.room() > 0) burst.push(frames.pop());
    ring.try_push(burst);
  }
  return frames.size() < offered;
}

bool ShardExchange::receive(ShardId from, ShardId to, Burst& frames) {
  return rings_[from * ledgers_.size() + to]->take_one([&](Burst& sent) { frames.take_from(sent, sent.size()); });
}

}  // namespace weft
