#pragma once

#include "verbs/device/objects.hpp"

namespace weft::verbs {

/// The memory that one queue pair may reach: its domain's regions and windows, its inline data, and the buffers of its
/// shared receive queue.
class QpMemory final : public roce::Memory {
 public:
  /// The arguments must outlive this object.
  QpMemory(const ibv_qp& qp, const ibv_qp_attr& attributes, Windows& windows)
      : qp_{qp}, attributes_{attributes}, windows_{windows} {}

  /// A request's list as extents, none of which can name inline data.
  static std::vector<roce::Extent> extents_of(std::span<const ibv_sge> list);
  /// Copies a request's data, and keeps it until as many more have been posted as the send queue holds.
  roce::Extent keep_inline(std::span<const ibv_sge> list);
  Windows::User window_user() const { return {qp_.pd, qp_.qp_num}; }

  bool allows(const roce::Extent& extent, roce::Access access) const override;
  bool read(std::uint32_t key, std::uint64_t address, ByteSpan into) override;
  bool write(std::uint32_t key, std::uint64_t address, ByteView from) override;
  bool invalidate(std::uint32_t key) override { return windows_.invalidate_for_peer(key, window_user()); }
  std::optional<roce::ReceiveRequest> take_shared_buffer() override;

 private:
  std::optional<roce::Extent> in_region(std::uint32_t key, std::uint64_t address, std::size_t length) const;

  const ibv_qp& qp_;
  const ibv_qp_attr& attributes_;
  Windows& windows_;
  std::vector<std::vector<std::uint8_t>> inline_data_;  // taken in turn
  std::uint32_t next_inline_ = 0;
};

}  // namespace weft::verbs
