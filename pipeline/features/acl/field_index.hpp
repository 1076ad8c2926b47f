#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "pipeline/features/acl/rule.hpp"

namespace weft::acl {

/// One bit for each of 64 rules, the earliest in the lowest bit.
using RuleBits = std::uint64_t;
inline constexpr std::size_t rules_in_a_word = 64;

/// Says which rules accept a value of one header field. The ends of the rules' intervals cut the field's values into
/// pieces, and each piece has a bit for every rule. This is Lakshman and Stiliadis's bit-vector search (SIGCOMM 1998).
template <typename Number>
class FieldIndex {
 public:
  using Intervals = std::vector<Interval<Number>>;
  static constexpr Number highest = static_cast<Number>(~Number{0});

  /// `accepted` has the intervals of each rule, which may overlap.
  explicit FieldIndex(std::vector<Intervals> accepted)
      : words_{(accepted.size() + rules_in_a_word - 1) / rules_in_a_word} {
    std::vector<std::pair<Number, std::size_t>> flips;  // the values at which a rule starts or stops accepting
    for (std::size_t rule = 0; rule < accepted.size(); ++rule) {
      for (const auto [first, last] : merged(std::move(accepted[rule]))) {
        flips.emplace_back(first, rule);
        if (last != highest) flips.emplace_back(last + 1, rule);
      }
    }
    std::ranges::sort(flips);
    bits_.resize(words_);
    for (const auto& [value, rule] : flips) {
      if (value != starts_.back()) start_piece(value);
      bits_[bits_.size() - words_ + rule / rules_in_a_word] ^= RuleBits{1} << rule % rules_in_a_word;
    }
  }

  /// The first of the words that have a bit for each rule.
  const RuleBits* rules_accepting(Number value) const {
    // The search has no branch on the value, which the processor could not predict.
    std::size_t piece = 0;
    for (std::size_t left = starts_.size(); left > 1; left -= left / 2)
      piece += starts_[piece + left / 2] <= value ? left / 2 : 0;
    return bits_.data() + piece * words_;
  }

 private:
  static Intervals merged(Intervals intervals) {
    std::ranges::sort(intervals);
    Intervals apart;
    for (const Interval<Number>& next : intervals) {
      if (apart.empty() || next.first > apart.back().last) apart.push_back(next);
      apart.back().last = std::max(apart.back().last, next.last);
    }
    return apart;
  }

  /// Starts a piece with the bits of the one before.
  void start_piece(Number start) {
    starts_.push_back(start);
    bits_.resize(bits_.size() + words_);
    const std::span both = std::span{bits_}.last(2 * words_);
    std::ranges::copy(both.first(words_), both.last(words_).begin());
  }

  std::size_t words_;
  std::vector<Number> starts_{Number{0}};  // the lowest value of each piece
  std::vector<RuleBits> bits_;             // `words_` for each piece
};

}  // namespace weft::acl
