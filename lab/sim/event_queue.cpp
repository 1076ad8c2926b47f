#include "lab/sim/event_queue.hpp"

#include "base/prefetch.hpp"

namespace weft::lab {

EventQueue::~EventQueue() {
  for (const NodeQueue& queue : queues_) {
    for (const Entry& entry : queue.unsorted) const Packet freed{entry.mbuf};
    for (const Entry& entry : queue.heap) const Packet freed{entry.mbuf};
  }
}

void EventQueue::merge_nodes() {
  std::vector<Entry> all;
  for (NodeQueue& queue : queues_) {
    for (const std::vector<Entry>* entries : {&queue.unsorted, &queue.heap})
      all.insert(all.end(), entries->begin(), entries->end());
  }
  std::ranges::make_heap(all, Later{});
  queues_ = std::vector<NodeQueue>(1);
  queues_[0].heap = std::move(all);
  node_mask_ = 0;
  due_ = {};
  end_turn(0);
}

void EventQueue::set_due(NodeId node, Time time) {
  queues_[node].due = time;
  due_.emplace(time, node);
}

Time EventQueue::first_time() {
  while (!due_.empty() && queues_[due_.top().second].due != due_.top().first) due_.pop();
  return due_.empty() ? never : due_.top().first;
}

std::span<const NodeId> EventQueue::nodes_due_before(Time end) {
  due_now_.clear();
  for (; first_time() < end; due_.pop()) {
    due_now_.push_back(due_.top().second);
    queues_[due_now_.back()].due = long_ago;
  }
  // Nodes with adjacent ids are adjacent in memory, and often share a switch.
  std::ranges::sort(due_now_);
  return due_now_;
}

EventQueue::NodeQueue& EventQueue::begin_turn(NodeId node) {
  NodeQueue& queue = queues_[node];
  in_turn_ = node;
  if (node + 1 < queues_.size()) {
    // An idle node's vectors have no memory, and fetching from a null pointer walks the page tables every time.
    for (const Entry* entries : {queues_[node + 1].unsorted.data(), queues_[node + 1].heap.data()}) {
      if (entries != nullptr) prefetch_line(entries);
    }
  }
  for (const Entry& entry : queue.unsorted) push(queue, entry);
  queue.unsorted.clear();
  return queue;
}

/// Prefetches the frames that are due, and returns how many events are. Those form the top of the heap, so a long
/// link's frames further down cost nothing.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the heap is
std::size_t EventQueue::prefetch_due(const std::vector<Entry>& heap, std::size_t index, Time end) {
  if (index >= heap.size() || heap[index].time >= end) return 0;
  if (heap[index].mbuf != nullptr) Packet::prefetch(heap[index].mbuf);
  return 1 + prefetch_due(heap, 2 * index + 1, end) + prefetch_due(heap, 2 * index + 2, end);
}

void EventQueue::end_turn(NodeId node) {
  NodeQueue& queue = queues_[node];
  in_turn_ = no_node;
  queue.due = never;
  if (!queue.heap.empty()) set_due(node, queue.heap.front().time);
}

std::size_t EventQueue::discard(NodeId node, WireId wire) {
  const auto freed = [&](const Entry& entry) { return entry.subject() == wire && Packet{entry.mbuf}; };
  NodeQueue& queue = queues_[node & node_mask_];
  const std::size_t count = std::erase_if(queue.unsorted, freed) + std::erase_if(queue.heap, freed);
  std::ranges::make_heap(queue.heap, Later{});
  return count;
}

}  // namespace weft::lab
