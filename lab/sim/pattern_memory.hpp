#pragma once

#include "transport/roce/work.hpp"

namespace weft::lab {

/// The memory of every host. It stores nothing: each byte follows from its key, which is its flow's, and its address.
/// So a write can be checked against what the sender must have read.
class PatternMemory final : public roce::Memory {
 public:
  bool allows(const roce::Extent& /*extent*/, roce::Access /*access*/) const override { return true; }
  bool read(std::uint32_t key, std::uint64_t address, ByteSpan into) override;
  bool write(std::uint32_t key, std::uint64_t address, ByteView from) override;

  Bytes checked() const { return checked_; }
  std::uint64_t wrong_packets() const { return wrong_packets_; }

 private:
  Bytes checked_;
  std::uint64_t wrong_packets_ = 0;
  std::vector<std::uint8_t> expected_;
};

}  // namespace weft::lab
