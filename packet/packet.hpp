#pragma once

#include <rte_mbuf_core.h>

#include <cassert>
#include <cstdint>
#include <utility>

#include "base/prefetch.hpp"
#include "base/units.hpp"
#include "base/wire.hpp"
#include "net/priority.hpp"

namespace weft {

class PacketPool;

/// A port's position in its switch.
using PortId = std::uint16_t;

/// What the switch remembers about a frame while it waits. It lives in the mbuf's spare bytes.
struct [[gnu::may_alias, gnu::packed]] PacketMetadata {
  rte_mbuf* behind;  // the next frame in its PacketQueue
  std::int64_t due_ns;
  std::uint16_t charge;  // the bytes of buffer that the frame holds
  PortId ingress;
  PortId egress;
  std::uint16_t tag;  // the VLAN, PCP and DEI of a frame that has yet to be forwarded
  Priority priority;
  std::uint8_t charged_by;  // the shard that received the frame
};

static_assert(sizeof(PacketMetadata) <= sizeof(rte_mbuf::dynfield1));

/// One frame, owned by whoever holds the handle. Its bytes are in an mbuf from DPDK's pools or from the heap.
///
/// A frame is one piece, or two as share() makes them, and extend() may add one. It arrives with at least
/// `private_size` bytes in the first, which hold every header that the switch reads or rewrites.
class Packet {
 public:
  static constexpr std::size_t headroom = RTE_PKTMBUF_HEADROOM;
  static constexpr std::size_t private_size = 128;
  static constexpr std::size_t max_pieces = 3;

  Packet() = default;
  explicit Packet(rte_mbuf* mbuf) noexcept : mbuf_{mbuf} {}
  Packet(Packet&& other) noexcept : mbuf_{other.release()} {}
  Packet& operator=(Packet&& other) noexcept {
    if (rte_mbuf* replaced = std::exchange(mbuf_, other.release())) [[unlikely]]
      free_chain(replaced);
    return *this;
  }
  ~Packet() {
    if (mbuf_ != nullptr) free_chain(mbuf_);
  }

  /// Starts to fetch an mbuf, and the place behind it where a frame's headers most often lie.
  [[gnu::always_inline]] static void prefetch(const rte_mbuf* mbuf) {
    prefetch_line(mbuf);
    prefetch_line(mbuf->dynfield1);
    prefetch_line(reinterpret_cast<const std::uint8_t*>(mbuf + 1) + headroom);
  }

  explicit operator bool() const { return mbuf_ != nullptr; }
  rte_mbuf* mbuf() const { return mbuf_; }
  rte_mbuf* release() noexcept { return std::exchange(mbuf_, nullptr); }

  std::size_t size() const { return mbuf_->pkt_len; }
  Bytes bytes() const { return {mbuf_->pkt_len}; }
  std::uint8_t* data() const { return piece_of(*mbuf_).data(); }
  /// The first piece, which is the whole frame unless share() or ZeroTails made it.
  ByteSpan head() const { return piece_of(*mbuf_); }
  ByteSpan last_piece() const { return piece_of(last_mbuf()); }
  bool is_one_piece() const { return mbuf_->data_len == mbuf_->pkt_len; }
  /// A span as long as the whole frame, so that lengths can be checked against it. Only what lies in head() may be
  /// touched.
  ByteSpan extent() const { return {data(), size()}; }
  PacketMetadata& metadata() const { return metadata_of(mbuf_); }
  static PacketMetadata& metadata_of(rte_mbuf* mbuf) { return *reinterpret_cast<PacketMetadata*>(mbuf->dynfield1); }

  /// Whether a device found the checksum of the outermost UDP header good.
  bool udp_checksum_is_verified() const {
    return (mbuf_->ol_flags & RTE_MBUF_F_RX_OUTER_L4_CKSUM_MASK) == RTE_MBUF_F_RX_OUTER_L4_CKSUM_GOOD;
  }
  /// Asks the device for the UDP checksum of an untagged IPv6 packet. The device must have that offload.
  void leave_udp_checksum_to_device() const { mbuf_->ol_flags |= RTE_MBUF_F_TX_UDP_CKSUM; }

  /// Calls `visit(ByteView)` on each piece in order.
  template <typename Visitor>
  void for_each_piece(Visitor visit) const {
    for (const rte_mbuf* piece = mbuf_; piece != nullptr; piece = piece->next) visit(ByteView{piece_of(*piece)});
  }

  void copy_to(std::uint8_t* out) const;

  /// Grows the frame at its front, and returns the new start.
  std::uint8_t* push(std::size_t count) {
    assert(count <= mbuf_->data_off);
    mbuf_->data_off -= count;
    mbuf_->data_len += count;
    mbuf_->pkt_len += count;
    return data();
  }

  void pull(std::size_t count) {
    assert(count <= mbuf_->data_len);
    mbuf_->data_off += count;
    mbuf_->data_len -= count;
    mbuf_->pkt_len -= count;
  }

  /// Moves the start of a frame that is one piece, either way, so that it has `size` bytes.
  void keep_last(std::size_t size) {
    assert(is_one_piece() && size <= mbuf_->data_off + this->size());
    mbuf_->data_off += this->size() - size;
    mbuf_->pkt_len = mbuf_->data_len = static_cast<std::uint16_t>(size);
  }

  /// Cuts a frame down to `size`.
  void truncate(std::size_t size) {
    assert(size <= this->size());
    if (size != this->size()) [[unlikely]]
      cut_end(this->size() - size);
  }

  /// Adds a few bytes, not yet written, at the end of a frame that share() has just made. False if the pool is empty.
  bool extend(PacketPool& pool, std::size_t count);

  /// Adds zeros to a frame shorter than `size`, which is at most `private_size`.
  void pad_to(std::size_t size);

  /// Another frame with the same bytes: private headers over a tail that both now only read. Empty if the pool is.
  Packet share(PacketPool& pool) const;

  /// The same bytes in one piece of their own. Empty if the pool is.
  Packet copy(PacketPool& pool) const;

 private:
  static ByteSpan piece_of(const rte_mbuf& mbuf) {
    return {static_cast<std::uint8_t*>(mbuf.buf_addr) + mbuf.data_off, mbuf.data_len};
  }
  static void free_chain(rte_mbuf* mbuf) noexcept;
  rte_mbuf& last_mbuf() const;
  void cut_end(std::size_t count);

  rte_mbuf* mbuf_ = nullptr;
};

}  // namespace weft
