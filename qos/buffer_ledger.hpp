#pragma once

#include <cstdint>
#include <vector>

#include "qos/charge.hpp"
#include "qos/shard_exchange.hpp"
#include "qos/tunnel_account.hpp"

namespace weft {

/// Keeps one shard's account of the buffer in step with the others'. It publishes running totals in the shard's part
/// of the ShardExchange, and turns the other shards' totals into what has changed since they were last read.
class BufferLedger {
 public:
  /// The plan and the exchange must outlive the ledger.
  BufferLedger(const QosPlan& plan, ShardId shard, ShardExchange& exchange);

  /// Makes room for the plan's ports.
  void configure();

  /// Records a refund of frames that another shard charged, to a port's group or to its tunnel account.
  void refund_to(BufferAccount account, Bytes charges, PortId egress);
  /// Tells every shard that a paused neighbour is draining a priority.
  void publish_progress(Priority priority, std::uint8_t hops);
  /// Tells a port's owner which priorities this shard, another of its readers, wants paused.
  void publish_pausing(PortId port, PrioritySet pausing);
  /// Tells a port's owner that a group which this shard keeps paused has drained a little.
  void publish_progress(PortId port, Priority priority, std::uint8_t hops);
  /// Publishes the shard's use of the pool, and all recorded since the last call. Returns a mask of the shards that
  /// have news to read.
  std::uint64_t commit(Bytes shared_use);

  struct Others {
    Bytes shared_use;
    bool have_news = false;  // whether the take_ functions have something to give
  };
  Others read_others();
  Bytes take_refund(PortId port, Priority priority);
  Bytes take_tunnel_refund(TunnelAccount::Queue queue);
  /// The most hops of any progress that other shards have published since the last call, or 0.
  std::uint8_t take_progress(Priority priority);
  /// The priorities that a port's other readers want paused.
  PrioritySet pausing_of_readers(PortId port) const;
  /// The most hops of the progress that a port's other readers have published, or 0 if none is new.
  std::uint8_t take_readers_progress(PortId port, Priority priority);

 private:
  /// The other shards' totals for one port and priority, as last read.
  struct Read {
    Bytes refunds;
    Bytes tunnel_refunds;
    std::uint64_t readers_progress = 0;
  };

  ShardExchange::Ledger& ledger_of(std::size_t shard) const { return exchange_.ledger(static_cast<ShardId>(shard)); }

  const QosPlan& plan_;
  ShardId shard_;
  ShardExchange& exchange_;
  std::uint64_t shards_with_news_ = 0;
  std::uint64_t editions_read_ = 0;
  std::vector<PerPriority<Read>> read_;                    // by port
  std::vector<PerPriority<std::uint64_t>> progress_read_;  // by shard
};

}  // namespace weft
