#pragma once

#include <algorithm>
#include <atomic>
#include <optional>

#include "net/ethernet.hpp"

namespace weft::verbs {

struct StampedFrame {
  Time time;
  ByteView bytes;
};

/// Frames from one writer to one reader in another process. All zeros is an empty ring. Whatever the other process
/// does to it, no call reaches outside it.
///
/// Each end remembers the other's count, and looks again only when it must, since that takes a line from another core.
template <std::size_t Capacity>
class FrameRing {
 public:
  /// The longest frame is a RoCE frame of the largest MTU, with a VLAN tag.
  static constexpr std::size_t longest = 4224;

  std::size_t used() const {
    const std::uint64_t bytes = written_.load(std::memory_order_acquire) - read_.load(std::memory_order_acquire);
    return bytes <= Capacity ? bytes : 0;
  }

  // The writer's calls.

  bool holds_at_least(std::size_t bytes) {
    const std::uint64_t written = written_.load(std::memory_order_relaxed);
    if (written - read_as_seen_ >= bytes) read_as_seen_ = read_.load(std::memory_order_acquire);
    return written - read_as_seen_ >= bytes;
  }

  /// Returns false when there is no room.
  bool push(StampedFrame frame) {
    const std::size_t size = frame.bytes.size();
    if (size > longest || holds_at_least(Capacity + 1 - room_for(size))) return false;
    std::uint8_t* const place = place_at(written_);
    store(place, Record{frame.time, size});
    std::memcpy(place + sizeof(Record), frame.bytes.data(), size);
    written_.store(written_.load(std::memory_order_relaxed) + room_for(size), std::memory_order_release);
    return true;
  }

  // The reader's calls.

  std::optional<StampedFrame> front() {
    const auto has_frame = [&] { return written_as_seen_ - read_.load(std::memory_order_relaxed) - 1 < Capacity; };
    if (!has_frame()) written_as_seen_ = written_.load(std::memory_order_acquire);
    if (!has_frame()) return {};
    const std::uint8_t* const place = place_at(read_);
    const auto record = load<Record>(place);
    return StampedFrame{record.time, {place + sizeof(Record), std::clamp(record.size, min_frame_size, longest)}};
  }

  void pop(const StampedFrame& front) {
    read_.store(read_.load(std::memory_order_relaxed) + room_for(front.bytes.size()), std::memory_order_release);
  }

 private:
  static constexpr std::size_t cache_line = 64;

  struct Record {
    Time time;
    std::size_t size;
  };

  static constexpr std::size_t room_for(std::size_t size) {
    return (sizeof(Record) + std::max(size, min_frame_size) + cache_line - 1) / cache_line * cache_line;
  }

  std::uint8_t* place_at(const std::atomic<std::uint64_t>& count) {
    return &bytes_[count.load(std::memory_order_relaxed) % Capacity];
  }

  alignas(cache_line) std::atomic<std::uint64_t> written_;
  std::uint64_t read_as_seen_;
  alignas(cache_line) std::atomic<std::uint64_t> read_;
  std::uint64_t written_as_seen_;
  // A frame that begins near the end runs on past it, so that none is in two pieces.
  alignas(cache_line) std::array<std::uint8_t, Capacity + sizeof(Record) + longest> bytes_;
};

}  // namespace weft::verbs
