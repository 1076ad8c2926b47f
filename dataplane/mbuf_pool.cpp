#include "dataplane/mbuf_pool.hpp"

#include <rte_mbuf.h>
#include <rte_memcpy.h>

#include "dataplane/eal.hpp"
#include "dataplane/lazy_mempool.hpp"
#include "dataplane/resident_mempool.hpp"
#include "qos/delay_line.hpp"
#include "qos/shard_exchange.hpp"

namespace weft {
namespace {

struct SizeClass {
  const char* name;
  std::uint16_t room;
  Bytes min_charge;  // the least that a frame of this class is charged in the buffer
};

constexpr std::array<SizeClass, 3> size_classes{
    {{"small", 256, cell_size}, {"medium", 2048, Bytes{256}}, {"large", 9728, Bytes{2048}}}};
constexpr unsigned cache_size = 256;

unsigned count_for(const SizeClass& size_class, const QosPlan& plan) {
  // The mbufs of a queue that are outside the buffer's account: a receive and a send ring, and the frames at the heads
  // of queues.
  constexpr std::size_t spare_for_queue = 2048 + 512;
  // The mbufs that a thread holds: its cache, held frames and punts.
  constexpr std::size_t spare_for_thread = 2 * cache_size + 1024;
  const std::size_t holders = plan.shards * (plan.tunnel_space > Bytes{} ? 3 : 1);
  const std::size_t uncompacted = size_class.min_charge > cell_size ? holders * uncompacted_frames : 0;
  // Frames cross to a worker in their receive buffers. A large switch does not fill every ring at once.
  const std::size_t crossing =
      plan.shards * std::min<std::size_t>(plan.shards - 1, 4) * ShardExchange::bursts_in_ring * Burst::capacity;
  // Each worker may have a send ring of its own on a port, and keeps a burst or two that the ring had no room for.
  const std::size_t send_rings = (plan.shards - 1) * plan.ports.size() * (1024 + 2 * Burst::capacity);
  Bytes waiting = plan.buffer;
  std::size_t queues = 0;
  for (const PortProfile& port : plan.ports) {
    // The slices of a port with a speed share one link's worth of frames.
    waiting += static_cast<std::int64_t>(port.speed ? 1 : plan.shards) * DelayLine::capacity(port);
    queues += port.rx_queues();
  }
  return static_cast<unsigned>(static_cast<std::size_t>(waiting.count / size_class.min_charge.count) +
                               queues * spare_for_queue + send_rings + crossing + uncompacted + plan.max_own_frames +
                               (plan.shards + 1) * spare_for_thread);
}

std::size_t class_for(std::size_t size) {
  std::size_t index = 0;
  while (index < size_classes.size() && size_classes[index].room < size) ++index;
  return index;
}

}  // namespace

Bytes MbufPool::memory_for(const QosPlan& plan) {
  constexpr std::int64_t overhead =
      sizeof(rte_mbuf) + Packet::headroom + 256;  // and the pool's header, padding and ring
  Bytes total;
  for (const SizeClass& size_class : size_classes)
    total += count_for(size_class, plan) * Bytes{size_class.room + overhead};
  return total;
}

MbufPool::MbufPool(const QosPlan& plan, PacketReach reach) : reach_{reach} { make_room_for(plan); }

void MbufPool::make_room_for(const QosPlan& plan) {
  const bool is_resident = reach_ == PacketReach::nic || reach_ == PacketReach::device || Eal::has_hugepages();
  for (std::size_t index = 0; index < pools_.size(); ++index) {
    const SizeClass& size_class = size_classes[index];
    const unsigned had = pool(index) != nullptr ? pool(index)->size : 0;
    if (count_for(size_class, plan) <= had) continue;
    // No pool is ever freed, so there must be few of them. Mere address space is cheap.
    const bool is_cheap = !is_resident && reach_ == PacketReach::process;
    const unsigned count = std::max(count_for(size_class, plan), is_cheap ? 4 * had : had + had / 2);
    const auto room = static_cast<std::uint16_t>(Packet::headroom + size_class.room);
    const std::string name = size_class.name + std::to_string(all_pools_.size());
    rte_mempool* made = is_resident ? create_resident_mbuf_pool(name, count, cache_size, room, reach_)
                                    : create_lazy_mbuf_pool(name, count, cache_size, room, reach_);
    all_pools_.push_back(made);
    pools_[index].store(made, std::memory_order_release);
  }
}

Packet MbufPool::allocate(std::size_t size) {
  for (std::size_t index = class_for(size); index < pools_.size(); ++index) {
    if (rte_mbuf* mbuf = rte_pktmbuf_alloc(pool(index))) {
      mbuf->pkt_len = mbuf->data_len = static_cast<std::uint16_t>(size);
      return Packet{mbuf};
    }
  }
  refusals_.fetch_add(1, std::memory_order_relaxed);
  return {};
}

std::size_t MbufPool::size() const {
  std::size_t count = 0;
  for (const rte_mempool* each : all_pools_) count += each->size;
  return count;
}

std::size_t MbufPool::in_use() const {
  std::size_t count = 0;
  for (const rte_mempool* each : all_pools_) count += rte_mempool_in_use_count(each);
  return count;
}

[[gnu::flatten]] void MbufPool::compact(Packet& packet) {
  const rte_mbuf* last_piece = rte_pktmbuf_lastseg(packet.mbuf());
  if (last_piece->buf_len <= Packet::headroom + size_classes[class_for(packet.size())].room) return;
  if (Packet smaller = allocate(packet.size())) {
    if (packet.is_one_piece()) {
      rte_memcpy(smaller.data(), packet.data(), packet.size());
    } else {
      packet.copy_to(smaller.data());
    }
    smaller.metadata() = packet.metadata();
    smaller.mbuf()->ol_flags |= packet.mbuf()->ol_flags & RTE_MBUF_F_TX_UDP_CKSUM;
    packet = std::move(smaller);
  }
}

rte_mempool* MbufPool::for_mtu(std::size_t mtu) const {
  constexpr std::size_t driver_slack = 32;  // a virtio header, an FCS and a second tag
  return pool(std::max<std::size_t>(1, class_for(frame_size_for(mtu) + driver_slack)));
}

}  // namespace weft
