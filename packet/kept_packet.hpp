#pragma once

#include <rte_mbuf.h>

#include <atomic>
#include <cstring>

#include "packet/pool.hpp"

namespace weft {

/// A frame that its sender keeps until it is acknowledged, and wraps for each sending.
///
/// A frame that has an mbuf to itself is wrapped in that mbuf, which then has two references. The borrower has the
/// mbuf's lengths and metadata, and all the bytes around the frame, so it may queue, mark and trim its packet like any
/// other. It must not change the frame's own bytes. Until it frees the packet, any further sending is a copy.
class KeptPacket {
 public:
  KeptPacket() = default;
  KeptPacket(KeptPacket&& other) noexcept
      : mbuf_{std::exchange(other.mbuf_, nullptr)},
        metadata_{other.metadata_},
        offset_{other.offset_},
        size_{other.size_},
        lends_{other.lends_} {}
  KeptPacket& operator=(const KeptPacket&) = delete;
  ~KeptPacket() { reset(); }

  /// Takes a frame, with its metadata as it is now. Nothing may be kept already.
  void keep(Packet frame) {
    assert(mbuf_ == nullptr);
    metadata_ = frame.metadata();
    size_ = static_cast<std::uint16_t>(frame.size());
    mbuf_ = frame.release();
    offset_ = mbuf_->data_off;
    lends_ = mbuf_->nb_segs == 1 && RTE_MBUF_DIRECT(mbuf_) && offset_ >= Packet::headroom && is_sole_holder();
  }

  void reset() {
    if (mbuf_ == nullptr) return;
    // DPDK's own look at the count would not order a borrower's writes before the mbuf's next use.
    if (is_sole_holder() || references().fetch_sub(1, std::memory_order_acq_rel) == 1) {
      mbuf_->refcnt = 1;
      const Packet freed{mbuf_};
    }
    mbuf_ = nullptr;
  }

  /// Starts to fetch the bytes in front of a frame, which wrap()'s caller will write.
  static void prefetch_headroom(const Packet& frame) {
    prefetch_line(frame.data() - Packet::headroom / 2);
    prefetch_line(frame.data() - Packet::headroom);
  }
  /// Starts to fetch what reset() touches.
  void prefetch() const {
    prefetch_line(mbuf_);
    prefetch_line(mbuf_->dynfield1);
  }

  explicit operator bool() const { return mbuf_ != nullptr; }
  std::size_t size() const { return size_; }
  const PacketMetadata& metadata() const { return metadata_; }
  /// Makes the frame one of no bytes.
  void empty() { size_ = 0; }

  /// The frame, with `before` and `after` more bytes that are not yet written. Empty if the pool is.
  Packet wrap(PacketPool& pool, std::size_t before, std::size_t after) {
    if (!lends_ || !is_sole_holder()) [[unlikely]]
      return wrap_apart(pool, before, after);
    if (offset_ + size_ + after > mbuf_->buf_len) move_forward(after);
    mbuf_->refcnt = 2;
    return view(before, after);
  }

  /// Gives the frame up, with its metadata. Empty if it had to be copied, and the pool is empty.
  Packet take(PacketPool& pool);

 private:
  std::atomic_ref<std::uint16_t> references() const { return std::atomic_ref{mbuf_->refcnt}; }
  bool is_sole_holder() const { return references().load(std::memory_order_acquire) == 1; }
  std::uint8_t* bytes() const { return static_cast<std::uint8_t*>(mbuf_->buf_addr) + offset_; }
  Packet view(std::size_t before, std::size_t after) const {
    mbuf_->data_off = static_cast<std::uint16_t>(offset_ - before);
    mbuf_->pkt_len = mbuf_->data_len = static_cast<std::uint16_t>(before + size_ + after);
    return Packet{mbuf_};
  }
  /// Makes room behind a frame that ends where its buffer does.
  void move_forward(std::size_t count) {
    offset_ -= count;
    std::memmove(bytes(), bytes() + count, size_);
  }
  Packet wrap_apart(PacketPool& pool, std::size_t before, std::size_t after) const;

  rte_mbuf* mbuf_ = nullptr;
  PacketMetadata metadata_{};
  std::uint16_t offset_ = 0;  // of the frame in the mbuf's buffer
  std::uint16_t size_ = 0;
  bool lends_ = false;  // whether the frame is wrapped in its own mbuf
};

}  // namespace weft
