#pragma once

#include <cstdint>

namespace weft::roce {

/// A packet sequence number: 24 bits that wrap. Of two, the later is the one less than half the space ahead.
class Psn {
 public:
  static constexpr std::uint32_t mask = 0xff'ffff;

  constexpr Psn() = default;
  constexpr explicit Psn(std::uint32_t value) : value_{value & mask} {}

  constexpr std::uint32_t value() const { return value_; }
  constexpr Psn operator+(std::int64_t count) const { return Psn{value_ + static_cast<std::uint32_t>(count)}; }
  constexpr Psn operator-(std::int64_t count) const { return *this + -count; }
  constexpr Psn& operator+=(std::int64_t count) { return *this = *this + count; }

  /// How far this is ahead of `other`: from -2^23 to 2^23 - 1.
  constexpr std::int32_t operator-(Psn other) const {
    return static_cast<std::int32_t>((value_ - other.value_) << 8) >> 8;
  }

  constexpr bool operator==(const Psn&) const = default;
  constexpr auto operator<=>(Psn other) const { return *this - other <=> 0; }

 private:
  std::uint32_t value_ = 0;
};

static_assert(Psn{Psn::mask} + 2 == Psn{1} && Psn{Psn::mask} < Psn{1} && Psn{1} - Psn{Psn::mask} == 2);

}  // namespace weft::roce
