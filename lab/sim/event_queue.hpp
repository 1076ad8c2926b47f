#pragma once

#include <algorithm>
#include <cstdint>
#include <queue>
#include <span>
#include <vector>

#include "lab/model/topology.hpp"
#include "packet/packet.hpp"

namespace weft::lab {

/// A frame reaches the end of a wire or, with no frame, the wire's sender is to be asked for one.
struct WireEvent {
  Time time;
  WireId wire = 0;
  Packet packet;
};

/// Each node's events, in order of time. Within a nanosecond frames come first, by wire and then as they were added.
///
/// Nothing that a node does can reach another sooner than the shortest link's delay. So for a window of that length
/// each node can take all its events in one turn, while its state is in the cache, and the result is that of strict
/// order.
class EventQueue {
 public:
  explicit EventQueue(std::size_t nodes) : queues_(nodes) {}
  EventQueue(const EventQueue&) = delete;
  EventQueue& operator=(const EventQueue&) = delete;
  ~EventQueue();

  /// From now on all events count as node 0's. They then run in strict order, and a window may have any length.
  void merge_nodes();

  void add(NodeId owner, Time time, WireId wire, Packet packet = {}) {
    const NodeId node = owner & node_mask_;
    const std::uint64_t kind = packet ? 0 : wake_bit;
    const Entry entry{time, kind | std::uint64_t{wire} << count_bits | (added_++ & count_mask), packet.release()};
    NodeQueue& queue = queues_[node];
    if (node == in_turn_) return push(queue, entry);
    queue.unsorted.push_back(entry);
    if (time < queue.due) set_due(node, time);
  }

  /// The time of the first event, outside a turn.
  Time first_time();

  /// Gives each node a turn at its events before `end`, by calling `handle(WireEvent)`. The handler may add events: for
  /// the same node at any later time, and for others at `end` or after. Returns how many events were handled. Each turn
  /// starts with `prepare(NodeId)`.
  template <typename Preparer, typename Handler>
  std::size_t run_window(Time end, Preparer prepare, Handler handle) {
    std::size_t handled = 0;
    for (const NodeId node : nodes_due_before(end)) {
      NodeQueue& queue = begin_turn(node);
      prepare(node);
      for (; !queue.heap.empty() && queue.heap.front().time < end; ++handled) {
        std::ranges::pop_heap(queue.heap, Later{});
        const Entry entry = queue.heap.back();
        queue.heap.pop_back();
        handle(WireEvent{entry.time, entry.wire(), Packet{entry.mbuf}});
      }
      end_turn(node);
    }
    return handled;
  }

  /// Starts to fetch the frames that reach a node before `end`, and returns how many of its events are due by then.
  /// Call it in the node's turn.
  std::size_t prefetch_due(NodeId node, Time end) const { return prefetch_due(queues_[node].heap, 0, end); }

  /// Frees the frames on their way to a node over one wire, outside a turn, and returns how many there were.
  std::size_t discard(NodeId node, WireId wire);

 private:
  static constexpr unsigned count_bits = 43;
  static constexpr std::uint64_t count_mask = (std::uint64_t{1} << count_bits) - 1;
  static constexpr std::uint64_t wake_bit = std::uint64_t{1} << 63;
  static constexpr NodeId no_node = 0xffff'ffff;

  struct Entry {
    Time time;
    std::uint64_t order;
    rte_mbuf* mbuf;

    WireId wire() const { return static_cast<WireId>((order & ~wake_bit) >> count_bits); }
  };

  struct Later {
    bool operator()(const Entry& a, const Entry& b) const {
      const auto key = [](const Entry& entry) {
        return Int128{entry.time.time_since_epoch().count()} << 64 | entry.order;
      };
      return key(a) > key(b);
    }
  };

  /// One node's events. Other nodes only append to `unsorted`, so that they touch little of a node that is not in the
  /// cache.
  struct alignas(64) NodeQueue {
    Time due = never;
    std::vector<Entry> unsorted;
    std::vector<Entry> heap;
  };

  using Due = std::pair<Time, NodeId>;

  static void push(NodeQueue& queue, const Entry& entry) {
    queue.heap.push_back(entry);
    std::ranges::push_heap(queue.heap, Later{});
  }

  void set_due(NodeId node, Time time);
  std::span<const NodeId> nodes_due_before(Time end);
  NodeQueue& begin_turn(NodeId node);
  static std::size_t prefetch_due(const std::vector<Entry>& heap, std::size_t index, Time end);
  void end_turn(NodeId node);

  std::vector<NodeQueue> queues_;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> due_;  // an entry is stale unless its node's `due` agrees
  std::vector<NodeId> due_now_;
  NodeId node_mask_ = ~NodeId{};
  NodeId in_turn_ = no_node;
  std::uint64_t added_ = 0;
};

}  // namespace weft::lab
