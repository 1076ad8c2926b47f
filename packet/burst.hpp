#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "packet/packet.hpp"

namespace weft {

/// The frames that one poll handles, in order. It owns them, and keeps them as the mbuf array that drivers take.
class Burst {
 public:
  static constexpr std::size_t capacity = 32;

  Burst() = default;
  Burst(Burst&& other) noexcept { take_from(other, other.size_); }
  Burst& operator=(const Burst&) = delete;
  ~Burst() { clear(); }

  std::size_t size() const { return size_; }
  std::size_t room() const { return capacity - size_; }
  bool empty() const { return size_ == 0; }

  void push(Packet packet) {
    assert(size_ < capacity);
    mbufs_[size_++] = packet.release();
  }

  /// Empties the burst into `take(Packet)`, which must not add to it.
  template <typename Taker>
  void drain(Taker take) {
    for (rte_mbuf* mbuf : std::span{mbufs_.data(), std::exchange(size_, 0)}) take(Packet{mbuf});
  }

  /// Shows each frame, from the `first` on, to `visit(const Packet&)`.
  template <typename Visitor>
  void for_each(Visitor visit, std::size_t first = 0) {
    for (rte_mbuf*& mbuf : mbufs().subspan(first)) {
      Packet lent{mbuf};
      visit(std::as_const(lent));
      mbuf = lent.release();
    }
  }

  /// Frees the frames for which `keeps(const Packet&)` is false. The others keep their order.
  template <typename Judge>
  void keep_if(Judge keeps) {
    rte_mbuf** kept = mbufs_.data();
    for (rte_mbuf* mbuf : mbufs()) {
      if (Packet packet{mbuf}; keeps(std::as_const(packet))) *kept++ = packet.release();
    }
    size_ = static_cast<std::size_t>(kept - mbufs_.data());
  }

  void clear() {
    drain([](Packet /*freed*/) {});
  }

  void free_front(std::size_t count) {
    for (rte_mbuf* mbuf : mbufs().first(count)) const Packet freed{mbuf};
    forget_front(count);
  }

  /// Moves up to `count` frames from the front of `other` to the end of this.
  void take_from(Burst& other, std::size_t count) {
    count = std::min({count, other.size_, room()});
    std::copy_n(other.mbufs_.begin(), count, end());
    size_ += count;
    other.forget_front(count);
  }

  // For drivers, which pass ownership through bare pointers.
  std::span<rte_mbuf*> mbufs() { return {mbufs_.data(), size_}; }
  rte_mbuf** end() { return mbufs_.data() + size_; }
  /// Takes over `count` frames that a driver wrote at end().
  void adopt(std::size_t count) { size_ += count; }
  /// Lets go of the first `count` frames, which a driver now owns.
  void forget_front(std::size_t count) {
    if (count > 0) std::copy(mbufs_.data() + count, end(), mbufs_.data());
    size_ -= count;
  }

 private:
  std::size_t size_ = 0;
  std::array<rte_mbuf*, capacity> mbufs_;
};

}  // namespace weft
