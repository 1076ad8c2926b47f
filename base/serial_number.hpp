#pragma once

#include <compare>
#include <cstdint>

namespace weft {

/// A counter of some bits that wraps. Of two, the later is the one less than half the space ahead.
template <unsigned Width>
class SerialNumber {
 public:
  static constexpr std::uint32_t mask = ~std::uint32_t{0} >> (32 - Width);

  constexpr SerialNumber() = default;
  constexpr explicit SerialNumber(std::uint32_t value) : value_{value & mask} {}

  constexpr std::uint32_t value() const { return value_; }
  constexpr SerialNumber operator+(std::int64_t count) const {
    return SerialNumber{value_ + static_cast<std::uint32_t>(count)};
  }
  constexpr SerialNumber operator-(std::int64_t count) const { return *this + -count; }
  constexpr SerialNumber& operator+=(std::int64_t count) { return *this = *this + count; }

  /// How far this is ahead of `other`, or behind it when negative.
  constexpr std::int32_t operator-(SerialNumber other) const {
    return static_cast<std::int32_t>((value_ - other.value_) << (32 - Width)) >> (32 - Width);
  }

  constexpr bool operator==(const SerialNumber&) const = default;
  constexpr auto operator<=>(SerialNumber other) const { return *this - other <=> 0; }

 private:
  std::uint32_t value_ = 0;
};

static_assert(SerialNumber<24>{0xff'ffff} + 2 == SerialNumber<24>{1});
static_assert(SerialNumber<24>{1} - SerialNumber<24>{0xff'ffff} == 2);
static_assert(SerialNumber<32>{0xffff'ffff} < SerialNumber<32>{1});

}  // namespace weft
