#include "qos/buffer_ledger.hpp"

#include <utility>

namespace weft {
namespace {

/// Adds to a counter that only this thread writes, without a locked instruction.
template <typename Integer>
void add_to(std::atomic<Integer>& counter, Integer amount, std::memory_order order) {
  counter.store(counter.load(std::memory_order_relaxed) + amount, order);
}

/// News of progress is a serial number above a byte of hops, so it only ever grows.
std::uint64_t next_news(std::uint64_t last, std::uint8_t hops) { return ((last >> 8) + 1) << 8 | hops; }
std::uint8_t hops_in(std::uint64_t news) { return static_cast<std::uint8_t>(news); }

}  // namespace

BufferLedger::BufferLedger(const QosPlan& plan, ShardId shard, ShardExchange& exchange)
    : plan_{plan}, shard_{shard}, exchange_{exchange}, progress_read_(plan.shards) {}

void BufferLedger::configure() {
  if (plan_.shards > 1) read_.resize(plan_.ports.size());
}

void BufferLedger::refund_to(BufferAccount account, Bytes charges, PortId egress) {
  ShardExchange::Ledger& own = ledger_of(shard_);
  auto& released = account.ingress == tunnel_origin ? own.released_from_tunnels[egress * plan_.shards + account.shard]
                                                    : own.released[account.ingress * plan_.shards + account.shard];
  add_to<std::int64_t>(released[account.priority], charges.count, std::memory_order_relaxed);
  shards_with_news_ |= shard_bit(account.shard);
}

void BufferLedger::publish_progress(Priority priority, std::uint8_t hops) {
  if (plan_.shards == 1) return;
  std::uint64_t& news = progress_read_[shard_][priority];
  news = next_news(news, hops);
  ledger_of(shard_).progress[priority].store(news, std::memory_order_relaxed);
  add_to<std::uint64_t>(ledger_of(shard_).edition, 1, std::memory_order_release);
}

void BufferLedger::publish_pausing(PortId port, PrioritySet pausing) {
  std::atomic<PrioritySet>& published = ledger_of(shard_).ports[port].pausing;
  if (published.load(std::memory_order_relaxed) == pausing) return;
  published.store(pausing, std::memory_order_relaxed);
  shards_with_news_ |= shard_bit(plan_.ports[port].shard);
}

void BufferLedger::publish_progress(PortId port, Priority priority, std::uint8_t hops) {
  std::atomic<std::uint64_t>& progress = ledger_of(shard_).ports[port].progress[priority];
  progress.store(next_news(progress.load(std::memory_order_relaxed), hops), std::memory_order_relaxed);
  shards_with_news_ |= shard_bit(plan_.ports[port].shard);
}

std::uint64_t BufferLedger::commit(Bytes shared_use) {
  ShardExchange::Ledger& own = ledger_of(shard_);
  if (shards_with_news_ != 0) add_to<std::uint64_t>(own.edition, 1, std::memory_order_release);
  // Storing only a change keeps the line in the other shards' caches.
  if (own.shared_use.load(std::memory_order_relaxed) != shared_use.count)
    own.shared_use.store(shared_use.count, std::memory_order_relaxed);
  return std::exchange(shards_with_news_, 0);
}

BufferLedger::Others BufferLedger::read_others() {
  std::uint64_t editions = 0;
  Bytes shared_use;
  for (std::size_t other = 0; other < plan_.shards; ++other) {
    if (other == shard_) continue;
    editions += ledger_of(other).edition.load(std::memory_order_acquire);
    shared_use += Bytes{ledger_of(other).shared_use.load(std::memory_order_relaxed)};
  }
  return {shared_use, std::exchange(editions_read_, editions) != editions};
}

Bytes BufferLedger::take_refund(PortId port, Priority priority) {
  Bytes total;
  for (std::size_t other = 0; other < plan_.shards; ++other)
    total += Bytes{ledger_of(other).released[port * plan_.shards + shard_][priority].load(std::memory_order_relaxed)};
  return total - std::exchange(read_[port][priority].refunds, total);
}

Bytes BufferLedger::take_tunnel_refund(TunnelAccount::Queue queue) {
  const auto& released = ledger_of(plan_.ports[queue.port].shard).released_from_tunnels;
  const Bytes total{released[queue.port * plan_.shards + shard_][queue.priority].load(std::memory_order_relaxed)};
  return total - std::exchange(read_[queue.port][queue.priority].tunnel_refunds, total);
}

std::uint8_t BufferLedger::take_progress(Priority priority) {
  std::uint8_t hops = 0;
  for (std::size_t other = 0; other < plan_.shards; ++other) {
    const std::uint64_t news = ledger_of(other).progress[priority].load(std::memory_order_relaxed);
    if (std::exchange(progress_read_[other][priority], news) != news) hops = std::max(hops, hops_in(news));
  }
  return hops;
}

PrioritySet BufferLedger::pausing_of_readers(PortId port) const {
  const PortProfile& profile = plan_.ports[port];
  PrioritySet pausing;
  for (std::size_t queue = 1; queue < profile.rx_queues(); ++queue)
    pausing = pausing | ledger_of(profile.reader_of(queue)).ports[port].pausing.load(std::memory_order_relaxed);
  return pausing;
}

std::uint8_t BufferLedger::take_readers_progress(PortId port, Priority priority) {
  const PortProfile& profile = plan_.ports[port];
  std::uint64_t sum = 0;
  std::uint8_t hops = 0;
  for (std::size_t queue = 1; queue < profile.rx_queues(); ++queue) {
    const ShardExchange::PortNews& reader = ledger_of(profile.reader_of(queue)).ports[port];
    const std::uint64_t news = reader.progress[priority].load(std::memory_order_relaxed);
    sum += news;
    if (reader.pausing.load(std::memory_order_relaxed).has(priority)) hops = std::max(hops, hops_in(news));
  }
  return std::exchange(read_[port][priority].readers_progress, sum) != sum ? hops : 0;
}

}  // namespace weft
