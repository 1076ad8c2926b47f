#pragma once

#include <map>

#include "lab/report/result.hpp"
#include "lab/sim/pattern_memory.hpp"
#include "lab/sim/placements.hpp"

namespace weft::lab {

/// The memory of every host: a vector of real numbers for each round of a collective, and a pattern for all else.
/// What arrives is combined with what the host has, so a part that is lost, repeated or sent too early gives a wrong
/// result.
class VectorMemory final : public roce::Memory {
 public:
  /// The lab must outlive this object. Unless they `are_real`, vectors read as zeros and are not checked.
  VectorMemory(const Lab& lab, bool are_real)
      : lab_{lab}, are_real_{are_real}, placed_(are_real ? lab.flows.size() : 0) {}

  bool allows(const roce::Extent& /*extent*/, roce::Access /*access*/) const override { return true; }
  bool read(std::uint32_t key, std::uint64_t address, ByteSpan into) override;
  bool write(std::uint32_t key, std::uint64_t address, ByteView from) override;

  /// Compares the host's vector with what the collective should give, and frees it.
  void check(RoundId round, NodeId host);
  /// Compares what has been placed for a flow that is done with what was sent.
  void check_flow(FlowId flow, Bytes sent);
  Verification verification() const;

 private:
  using Vector = std::vector<std::uint8_t>;

  struct Vectors {
    std::map<NodeId, Vector> by_host;
    Vector expected;
    std::size_t checked = 0;
  };

  /// The transfer that a key names, or null for a key whose bytes are a test pattern.
  const Transfer* transfer_with_vector(std::uint32_t key) const;
  void note_placement(std::uint32_t key, std::uint64_t address, Bytes size);
  Vector& vector_of(RoundId round, NodeId host);
  Vector expected_of(RoundId round) const;

  const Lab& lab_;
  bool are_real_;
  PatternMemory patterns_;
  Placements placements_;
  std::vector<Bytes> placed_;          // the bytes placed for each flow
  std::map<RoundId, Vectors> rounds_;  // the rounds that have begun and not ended
  Verification verification_;
};

}  // namespace weft::lab
