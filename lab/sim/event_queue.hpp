#pragma once

#include <algorithm>
#include <cstdint>
#include <queue>
#include <span>
#include <vector>

#include "lab/model/topology.hpp"
#include "packet/packet.hpp"

namespace weft::lab {

struct Event {
  /// Within a nanosecond, events run in this order.
  enum class Kind : std::uint8_t {
    arrival,       // a frame reaches the end of a wire
    switch_timer,  // a switch's packet path is due to advance
    wake,          // a wire's sender is to be asked for a frame
    alarm,
  };

  Time time;
  Kind kind = Kind::wake;
  std::uint32_t subject = 0;  // the wire of an arrival or a wake, and otherwise the node
  Packet packet{};
};

/// Each node's events, in order of time, then of kind, then of subject, and then as they were added.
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

  void add(NodeId owner, Event event) {
    const NodeId node = owner & node_mask_;
    const std::uint64_t rank = std::uint64_t{static_cast<std::uint8_t>(event.kind)} << subject_bits | event.subject;
    const Entry entry{event.time, rank << count_bits | (added_++ & count_mask), event.packet.release()};
    NodeQueue& queue = queues_[node];
    if (node == in_turn_) return push(queue, entry);
    queue.unsorted.push_back(entry);
    if (entry.time < queue.due) set_due(node, entry.time);
  }

  /// The time of the first event, outside a turn.
  Time first_time();

  /// Gives each node a turn at its events before `end`, by calling `handle(Event)`. The handler may add events: for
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
        handle(Event{entry.time, entry.kind(), entry.subject(), Packet{entry.mbuf}});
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
  static constexpr unsigned subject_bits = 20;
  static constexpr unsigned count_bits = 42;
  static constexpr std::uint64_t count_mask = (std::uint64_t{1} << count_bits) - 1;
  static constexpr NodeId no_node = 0xffff'ffff;

  struct Entry {
    Time time;
    std::uint64_t order;
    rte_mbuf* mbuf;

    Event::Kind kind() const { return static_cast<Event::Kind>(order >> (subject_bits + count_bits)); }
    std::uint32_t subject() const { return static_cast<std::uint32_t>(order >> count_bits) % (1U << subject_bits); }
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
