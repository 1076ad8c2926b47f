#include "qos/shard_exchange.hpp"

#include "packet/channel.hpp"
#include "qos/port_arbiter.hpp"

namespace weft {

ShardExchange::ShardExchange(const QosPlan& plan) : ledgers_(plan.shards), rings_(plan.shards * plan.shards) {
  reconfigure(plan);
  if (plan.shards == 1) return;
  for (auto& ring : rings_) ring = std::make_unique<Channel<Burst>>(bursts_in_ring);
}

void ShardExchange::reconfigure(const QosPlan& plan) {
  if (plan.operated) queue_depths_.resize(plan.ports.size());
  if (plan.shards == 1) return;
  for (std::size_t port = 0; port < plan.ports.size(); ++port) {
    if (port == arbiters_.size()) arbiters_.push_back(std::make_unique<PortArbiter>(plan.ports[port], plan));
    arbiters_[port]->configure(plan.ports[port]);
  }
  for (Ledger& ledger : ledgers_) {
    ledger.released.resize(plan.shards * plan.ports.size());
    ledger.ports.resize(plan.ports.size());
    if (plan.balance != Balance::ecmp) ledger.drained_at.resize(plan.ports.size());
    if (plan.tunnel_space > Bytes{}) ledger.released_from_tunnels.resize(plan.shards * plan.ports.size());
  }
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
