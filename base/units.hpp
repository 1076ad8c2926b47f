#pragma once

#include <chrono>
#include <compare>
#include <cstdint>

namespace weft {

using Duration = std::chrono::nanoseconds;

/// The clock that Time is measured on. It has no now(): whoever drives a switch supplies the time, from the CPU or from
/// a virtual clock.
struct DriverClock {};
using Time = std::chrono::time_point<DriverClock, Duration>;

/// The deadline of something that has nothing to do.
inline constexpr Time never = Time::max();
/// Earlier than any time a driver gives, yet far enough from the limit to subtract from.
inline constexpr Time long_ago{Duration{-(std::int64_t{1} << 60)}};

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

struct Bytes {
  std::int64_t count = 0;

  constexpr auto operator<=>(const Bytes&) const = default;
  constexpr Bytes& operator+=(Bytes other) {
    count += other.count;
    return *this;
  }
  constexpr Bytes& operator-=(Bytes other) {
    count -= other.count;
    return *this;
  }
  friend constexpr Bytes operator+(Bytes a, Bytes b) { return a += b; }
  friend constexpr Bytes operator-(Bytes a, Bytes b) { return a -= b; }
  friend constexpr Bytes operator*(std::int64_t factor, Bytes a) { return {factor * a.count}; }
  friend constexpr Bytes operator/(Bytes a, std::int64_t divisor) { return {a.count / divisor}; }
};

constexpr Bytes kilobytes(std::int64_t n) { return {n * 1'000}; }
constexpr Bytes megabytes(std::int64_t n) { return {n * 1'000'000}; }

struct Rate {
  std::int64_t bits_per_second = 0;

  constexpr auto operator<=>(const Rate&) const = default;
};

constexpr Rate mbps(std::int64_t n) { return {n * 1'000'000}; }
constexpr Rate gbps(std::int64_t n) { return {n * 1'000'000'000}; }

inline constexpr std::int64_t bit_nanoseconds_per_byte = 8'000'000'000;

/// What a link carries in a span of time, rounded down.
constexpr Bytes operator*(Rate rate, Duration span) {
  return {static_cast<std::int64_t>(Int128{rate.bits_per_second} * span.count() / bit_nanoseconds_per_byte)};
}

/// How long a link takes to carry some bytes, rounded down.
constexpr Duration operator/(Bytes size, Rate rate) {
  return Duration{static_cast<std::int64_t>(Int128{size.count} * bit_nanoseconds_per_byte / rate.bits_per_second)};
}

/// The rate of some bytes over a span of time, rounded down.
constexpr Rate operator/(Bytes size, Duration span) {
  return {static_cast<std::int64_t>(Int128{size.count} * bit_nanoseconds_per_byte / span.count())};
}

static_assert(gbps(10) * std::chrono::microseconds{100} == Bytes{125'000});
static_assert(Bytes{125'000} / gbps(10) == std::chrono::microseconds{100});

struct Length {
  std::int64_t millimetres = 0;

  constexpr auto operator<=>(const Length&) const = default;
};

constexpr Length metres(std::int64_t n) { return {n * 1'000}; }

/// Signals travel about 5 ns a metre, in copper and in fibre.
constexpr Duration propagation_delay(Length cable) { return Duration{cable.millimetres / 200}; }

/// A chance from 0 to 1.
struct Probability {
  double value = 0;

  constexpr bool operator==(const Probability&) const = default;
};

}  // namespace weft
