#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace weft {

/// An 802.1Q priority from 0 to 7. It names a frame's ingress group and its egress queue alike.
using Priority = std::uint8_t;
inline constexpr Priority priority_count = 8;
/// The priority of a switch's own ARP, neighbour discovery, BGP and LLDP, which must not wait behind the traffic that
/// needs them.
inline constexpr Priority control_priority = 7;

template <typename Value>
using PerPriority = std::array<Value, priority_count>;

/// A set of priorities, in which bit n is priority n, as in a pause frame. It iterates from the lowest up.
class PrioritySet {
 public:
  constexpr PrioritySet() = default;
  constexpr explicit PrioritySet(unsigned bits) : bits_{static_cast<std::uint8_t>(bits)} {}
  static constexpr PrioritySet all() { return PrioritySet{0xff}; }

  constexpr std::uint8_t bits() const { return bits_; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr bool has(Priority priority) const { return (bits_ >> priority & 1) != 0; }
  constexpr void add(Priority priority) { bits_ |= 1U << priority; }
  constexpr void remove(Priority priority) { bits_ &= ~(1U << priority); }
  constexpr void set(Priority priority, bool member) {
    remove(priority);
    if (member) add(priority);
  }
  constexpr Priority highest() const { return static_cast<Priority>(std::bit_width(bits_) - 1); }

  friend constexpr PrioritySet operator&(PrioritySet a, PrioritySet b) { return PrioritySet(a.bits_ & b.bits_); }
  friend constexpr PrioritySet operator|(PrioritySet a, PrioritySet b) { return PrioritySet(a.bits_ | b.bits_); }
  friend constexpr PrioritySet operator-(PrioritySet a, PrioritySet b) { return PrioritySet(a.bits_ & ~b.bits_); }
  constexpr bool operator==(const PrioritySet&) const = default;

  // A set is its own iterator, so a loop walks a copy and may change the original.
  constexpr PrioritySet begin() const { return *this; }
  static constexpr PrioritySet end() { return {}; }
  constexpr Priority operator*() const { return static_cast<Priority>(std::countr_zero(bits_)); }
  constexpr void operator++() { bits_ &= bits_ - 1; }

 private:
  std::uint8_t bits_ = 0;
};

}  // namespace weft
