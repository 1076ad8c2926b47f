#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <vector>

#include "qos/charge.hpp"

namespace weft {

/// All that a queue needs of a frame, so that it can send a run of them without waiting for one mbuf after another.
/// It has no initialisers, which keeps the memory of a block untouched until it is used.
struct QueuedFrame {
  rte_mbuf* mbuf;
  std::uint32_t account;  // the bits of a BufferAccount
  std::uint16_t charge;
  std::uint16_t size;
};

/// The memory of all the egress queues of one shard, in blocks.
class QueueBlocks {
 public:
  struct alignas(64) Block {
    static constexpr std::size_t capacity = 31;
    std::array<QueuedFrame, capacity> frames;
    Block* next;
  };

  /// After this call, take() does not allocate until so many blocks are in use.
  void reserve(std::size_t blocks);

  Block* take() {
    ++in_use_;
    return free_ != nullptr ? std::exchange(free_, free_->next) : take_unused();
  }
  void give_back(Block* block) {
    --in_use_;
    block->next = std::exchange(free_, block);
  }
  std::size_t in_use() const { return in_use_; }

 private:
  struct Slab {
    std::unique_ptr<Block[]> blocks;  // NOLINT(*-avoid-c-arrays): a vector would write to every block
    std::size_t unused = 0;
  };

  Block* take_unused();

  Block* free_ = nullptr;
  std::size_t in_use_ = 0;
  std::size_t capacity_ = 0;
  std::vector<Slab> slabs_;
};

/// A first-in, first-out queue of any length, kept as arrays. Its user owns the frames, and must empty it.
class FrameQueue {
 public:
  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  const QueuedFrame& front() const { return first_->frames[front_]; }

  /// The frames at the front that lie side by side. The queue must not be empty.
  std::span<const QueuedFrame> front_frames() const {
    return {&front(), std::min<std::size_t>(size_, Block::capacity - front_)};
  }

  void push(const QueuedFrame& frame, QueueBlocks& blocks) {
    if (end_ == Block::capacity) add_block(blocks);
    last_->frames[end_++] = frame;
    ++size_;
  }
  void push(std::span<const QueuedFrame> frames, QueueBlocks& blocks) {
    while (!frames.empty()) {
      if (end_ == Block::capacity) add_block(blocks);
      const std::size_t count = std::min(frames.size(), Block::capacity - end_);
      std::ranges::copy(frames.first(count), &last_->frames[end_]);
      frames = frames.subspan(count);
      end_ += count;
      size_ += count;
    }
  }

  /// Lets go of some or all of front_frames().
  void forget_front(std::size_t count, QueueBlocks& blocks) {
    size_ -= count;
    front_ += count;
    if (size_ == 0) {
      blocks.give_back(first_);
      *this = {};
    } else if (front_ == Block::capacity) {
      blocks.give_back(std::exchange(first_, first_->next));
      front_ = 0;
      prefetch_line(&first_->frames.back());  // the link to the next block is in this line
    }
  }

  /// Shows up to `max_frames` frames from the front to `visit(const Packet&)`.
  void for_each(std::size_t max_frames, auto visit) const {
    const Block* block = first_;
    for (std::size_t place = front_; place < front_ + std::min<std::size_t>(max_frames, size_); ++place) {
      if (place > 0 && place % Block::capacity == 0) block = block->next;
      Packet lent{block->frames[place % Block::capacity].mbuf};
      visit(std::as_const(lent));
      lent.release();
    }
  }

 private:
  using Block = QueueBlocks::Block;

  void add_block(QueueBlocks& blocks) {
    Block* added = blocks.take();
    (empty() ? first_ : last_->next) = added;
    last_ = added;
    end_ = 0;
  }

  Block* first_ = nullptr;
  Block* last_ = nullptr;
  std::uint32_t size_ = 0;
  std::uint16_t front_ = 0;              // in the first block
  std::uint16_t end_ = Block::capacity;  // in the last block
};

}  // namespace weft
