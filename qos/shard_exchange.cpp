#include "qos/shard_exchange.hpp"

#include "packet/channel.hpp"

namespace weft {

ShardExchange::ShardExchange(const QosPlan& plan) : ledgers_(plan.shards), rings_(plan.shards * plan.shards) {
  // An entry is a whole queue, and a sender adds to its queue while it waits, so a short ring loses nothing.
  constexpr std::size_t ring_size = 64;
  if (plan.shards == 1) return;
  for (Ledger& ledger : ledgers_) {
    ledger.released = decltype(ledger.released)(plan.ports.size());
    if (plan.balance != Balance::ecmp) ledger.drained_at = decltype(ledger.drained_at)(plan.ports.size());
    if (plan.tunnel_space == Bytes{}) continue;
    ledger.released_from_tunnels = decltype(ledger.released)(plan.shards * plan.ports.size());
  }
  for (auto& ring : rings_) ring = std::make_unique<Channel<PacketQueue>>(ring_size);
}

ShardExchange::~ShardExchange() = default;

bool ShardExchange::send(ShardId from, ShardId to, PacketQueue& frames) {
  return rings_[from * ledgers_.size() + to]->try_push(frames);
}

PacketQueue ShardExchange::receive(ShardId from, ShardId to) {
  PacketQueue frames;
  rings_[from * ledgers_.size() + to]->take_one([&](PacketQueue& sent) { frames = std::move(sent); });
  return frames;
}

}  // namespace weft
