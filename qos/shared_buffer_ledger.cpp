// How one shard's account of the buffer is kept in step with the others'.

#include "qos/shared_buffer.hpp"

namespace weft {
namespace {

/// Adds to a counter that only this thread writes, without a locked instruction.
template <typename Integer>
void add_to(std::atomic<Integer>& counter, Integer amount, std::memory_order order) {
  counter.store(counter.load(std::memory_order_relaxed) + amount, order);
}

/// News of progress is a serial number above a byte of hops, so it only ever grows.
std::uint64_t next_news(std::uint64_t last, std::uint8_t hops) { return ((last >> 8) + 1) << 8 | hops; }

}  // namespace

void SharedBuffer::release_elsewhere(const PacketMetadata& frame) {
  const bool tunnelled = frame.ingress >= tunnel_origin;
  const auto owner = static_cast<ShardId>(tunnelled ? frame.ingress - tunnel_origin : frame.charged_by);
  if (owner == shard_) return tunnel_.dequeue({frame.egress, frame.priority}, Bytes{frame.charge});
  ShardExchange::Ledger& own = exchange_.ledger(shard_);
  auto& released = tunnelled ? own.released_from_tunnels[frame.egress * plan_.shards + owner]
                             : own.released[frame.ingress * plan_.shards + owner];
  add_to<std::int64_t>(released[frame.priority], frame.charge, std::memory_order_relaxed);
  shards_with_news_ |= shard_bit(owner);
}

std::uint64_t SharedBuffer::settle() {
  ShardExchange::Ledger& own = exchange_.ledger(shard_);
  std::uint64_t editions = 0;
  others_shared_use_ = {};
  for (std::size_t other = 0; other < plan_.shards; ++other) {
    if (other == shard_) continue;
    const ShardExchange::Ledger& ledger = exchange_.ledger(static_cast<ShardId>(other));
    editions += ledger.edition.load(std::memory_order_acquire);
    others_shared_use_ += Bytes{ledger.shared_use.load(std::memory_order_relaxed)};
  }
  min_free_ = std::min(min_free_, free());
  if (std::exchange(editions_read_, editions) != editions) {
    read_refunds();
    read_tunnel_refunds();
    read_progress();
    for (const PortId port : shared_ports_) {
      if (plan_.ports[port].shard == shard_) hear_readers(port);
    }
  }
  recheck_paused_groups();
  for (const PortId port : shared_ports_) {
    if (plan_.ports[port].shard != shard_) tell_owner(port);
  }
  if (shards_with_news_ != 0) add_to<std::uint64_t>(own.edition, 1, std::memory_order_release);

  // Storing only a change keeps the line in the other shards' caches.
  if (own.shared_use.load(std::memory_order_relaxed) != shared_use_.count) {
    own.shared_use.store(shared_use_.count, std::memory_order_relaxed);
  }
  return std::exchange(shards_with_news_, 0);
}

void SharedBuffer::read_refunds() {
  for (const PortId port : ever_read_) {
    for (const Priority priority : PrioritySet::all()) {
      Group& group = groups_[port][priority];
      if (group.use + group.headroom_use == Bytes{}) continue;
      Bytes released;
      for (std::size_t other = 0; other < plan_.shards; ++other) {
        const auto& ledger = exchange_.ledger(static_cast<ShardId>(other)).released;
        released += Bytes{ledger[port * plan_.shards + shard_][priority].load(std::memory_order_relaxed)};
      }
      refund(port, priority, released - std::exchange(group.released_elsewhere, released));
    }
  }
}

void SharedBuffer::read_tunnel_refunds() {
  for (std::size_t port = 0; port < tunnel_released_elsewhere_.size(); ++port) {
    for (const Priority priority : PrioritySet::all()) {
      const TunnelAccount::Queue queue{static_cast<PortId>(port), priority};
      if (plan_.ports[port].shard == shard_ || tunnel_.queued(queue) == Bytes{}) continue;
      const auto& ledger = exchange_.ledger(plan_.ports[port].shard).released_from_tunnels;
      const Bytes released{ledger[port * plan_.shards + shard_][priority].load(std::memory_order_relaxed)};
      tunnel_.dequeue(queue, released - std::exchange(tunnel_released_elsewhere_[port][priority], released));
    }
  }
}

void SharedBuffer::relay_progress(Priority priority, std::uint8_t hops) {
  note_progress(priority, hops);
  if (plan_.shards == 1) return;
  ShardExchange::Ledger& own = exchange_.ledger(shard_);
  std::uint64_t& news = progress_read_[shard_][priority];
  news = next_news(news, hops);
  own.progress[priority].store(news, std::memory_order_relaxed);
  add_to<std::uint64_t>(own.edition, 1, std::memory_order_release);
}

void SharedBuffer::read_progress() {
  for (std::size_t other = 0; other < plan_.shards; ++other) {
    for (const Priority priority : PrioritySet::all()) {
      const auto news =
          exchange_.ledger(static_cast<ShardId>(other)).progress[priority].load(std::memory_order_relaxed);
      if (std::exchange(progress_read_[other][priority], news) != news) note_progress(priority, news & 0xff);
    }
  }
}

void SharedBuffer::note_progress(Priority priority, std::uint8_t hops) {
  for (PerPriority<Group>& port : groups_) port[priority].progress = std::max(port[priority].progress, hops);
}

void SharedBuffer::tell_owner(PortId port) {
  ShardExchange::PortNews& news = exchange_.ledger(shard_).ports[port];
  const PrioritySet asked = pausing(port);
  bool changed = news.pausing.load(std::memory_order_relaxed) != asked;
  if (changed) news.pausing.store(asked, std::memory_order_relaxed);
  for (const Priority priority : asked) {
    const std::uint8_t hops = take_progress(port, priority);
    if (hops == 0) continue;
    std::atomic<std::uint64_t>& progress = news.progress[priority];
    progress.store(next_news(progress.load(std::memory_order_relaxed), hops), std::memory_order_relaxed);
    changed = true;
  }
  if (changed) shards_with_news_ |= shard_bit(plan_.ports[port].shard);
}

void SharedBuffer::hear_readers(PortId port) {
  const PortProfile& profile = plan_.ports[port];
  const auto news_of = [&](std::size_t queue) -> auto& {
    return exchange_.ledger(profile.reader_of(queue)).ports[port];
  };
  PrioritySet asked;
  for (std::size_t queue = 1; queue < profile.rx_queues(); ++queue) {
    asked = asked | news_of(queue).pausing.load(std::memory_order_relaxed);
  }
  for (const Priority priority : asked) {
    std::uint64_t sum = 0;
    std::uint8_t hops = 0;
    for (std::size_t queue = 1; queue < profile.rx_queues(); ++queue) {
      const std::uint64_t news = news_of(queue).progress[priority].load(std::memory_order_relaxed);
      sum += news;
      if (news_of(queue).pausing.load(std::memory_order_relaxed).has(priority)) {
        hops = std::max(hops, static_cast<std::uint8_t>(news));
      }
    }
    Group& group = groups_[port][priority];
    if (!pausing(port).has(priority)) group.progress = 0;
    if (std::exchange(group.progress_heard, sum) != sum) group.progress = std::max(group.progress, hops);
  }
  if (std::exchange(pauses_[port].elsewhere, asked) != asked) review_pauses(port);
}

}  // namespace weft
