#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "transport/congestion.hpp"

namespace weft::dcqcn {

enum class Variant : std::uint8_t {
  paper,   // Zhu et al., SIGCOMM 2015: each CNP cuts the rate and raises alpha
  nvidia,  // ConnectX: alpha moves once a period, and cuts are spaced
};

inline constexpr Variant default_variant = Variant::paper;

std::string to_text(Variant variant);

/// The paper's symbols are in the comments. docs/dcqcn.md gives NVIDIA's names.
struct Parameters {
  Variant variant = default_variant;
  Rate line_rate;
  Rate min_rate;
  Rate max_rate;

  double g = 0;
  double initial_alpha = 1;
  Duration alpha_timer{};  // K
  Duration rate_timer{};
  Bytes byte_counter;                    // B
  std::int64_t fast_recovery_steps = 0;  // F
  Rate additive_increase;                // Rai
  Rate hyper_increase;                   // Rhai
  Notification notification;             // N

  // Only NVIDIA's variant lets these be set. Their defaults here are the paper's behaviour.
  Duration cut_interval{};        // the least time between cuts
  double cut_per_alpha = 0.5;     // a cut takes this times alpha of the rate
  double least_kept = 0;          // the share of the rate that one cut must leave
  Rate first_cnp_rate;            // 0: the first CNP cuts like any other
  bool clamp_target = true;       // every cut lowers the target, and not just one that follows an increase
  bool clamp_after_timer = true;  // for `clamp_target`, an increase by the timer counts as an increase

  static Parameters defaults(Variant variant, Rate line_rate);

  std::vector<CongestionKey> keys();
  /// Throws InputError when parameters contradict each other.
  void check() const;

  bool operator==(const Parameters&) const = default;
};

}  // namespace weft::dcqcn
