#pragma once

#include "base/random.hpp"
#include "lab/model/lab.hpp"

namespace weft::lab {

/// What faults do to one frame on a link.
struct Damage {
  bool lost = false;
  bool duplicated = false;
  Duration delayed{};  // a delay that also holds up the frames behind this one
  Duration held{};     // a delay during which later frames overtake this one
};

/// One fault, with its state. Each fault has a random generator of its own, so that adding one changes no other.
class Impairment {
 public:
  /// The fault must outlive this object.
  Impairment(const Fault& fault, std::uint64_t seed) : fault_{&fault}, random_{seed} {}

  const Fault& fault() const { return *fault_; }
  void apply(const Packet& packet, Damage& damage);

 private:
  const Fault* fault_;
  Random random_;
  std::int64_t matched_ = 0;
};

}  // namespace weft::lab
