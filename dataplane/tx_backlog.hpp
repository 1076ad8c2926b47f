#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/units.hpp"
#include "packet/burst.hpp"

namespace weft {

/// Limits the bytes that wait in a NIC's transmit ring, where nothing marks them or lets a higher priority pass. It
/// is like Linux's byte queue limits, but the limit is given.
class TxBacklog {
 public:
  /// The ring must have more descriptors than this.
  static constexpr std::uint32_t max_descriptors = 512;

  /// `min_descriptors` may wait whatever their size. It must exceed what the NIC can send and not yet report.
  explicit TxBacklog(std::uint32_t min_descriptors) : min_descriptors_{min_descriptors} {}

  /// Gives the ring the first frames of a burst, until `limit` bytes wait there.
  /// `at_most_wait(n)` tells whether the NIC has reported all but the last n descriptors as sent.
  /// `put(count)` offers the driver that many frames, and returns how many it took.
  void send(Burst& burst, Bytes limit, const auto& at_most_wait, const auto& put) {
    if (written_ - sent_ > max_descriptors / 2 || bytes_until(written_) > limit / 2) find_sent(at_most_wait);
    // A frame cannot be read once the driver has it, so all are counted first.
    std::array<std::uint32_t, Burst::capacity + 1> written_after;
    std::uint32_t end = written_after[0] = written_;
    std::size_t count = 0;
    for (const rte_mbuf* frame : burst.mbufs()) {
      if (end - sent_ >= min_descriptors_ && (end - sent_ >= max_descriptors || bytes_until(end) >= limit)) break;
      for (const rte_mbuf* piece = frame; piece != nullptr; piece = piece->next, ++end)
        bytes_before(end + 1) = bytes_before(end) + piece->data_len;
      written_after[++count] = end;
    }
    if (count == 0) return;
    const std::size_t taken = put(count);
    written_ = written_after[taken];
    burst.forget_front(taken);
  }

 private:
  /// The steps grow, so that a full ring takes few questions. The backlog may thus be put an eighth too high.
  void find_sent(const auto& at_most_wait) {
    for (std::uint32_t waiting = 0; waiting < written_ - sent_; waiting += 1 + waiting / 8) {
      if (!at_most_wait(waiting)) continue;
      sent_ = written_ - waiting;
      return;
    }
  }

  std::uint32_t& bytes_before(std::uint32_t descriptor) { return bytes_before_[descriptor % bytes_before_.size()]; }
  Bytes bytes_until(std::uint32_t end) { return {bytes_before(end) - bytes_before(sent_)}; }

  // All these counts wrap. Each piece of a frame counts as one descriptor, though a driver may add its own.
  std::uint32_t min_descriptors_;
  std::uint32_t written_ = 0;
  std::uint32_t sent_ = 0;
  std::array<std::uint32_t, std::size_t{2} * max_descriptors> bytes_before_{};
};

}  // namespace weft
