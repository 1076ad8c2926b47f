#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace weft::test {

/// Everything random about one case. The raw generator gives the same numbers with every standard library.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_{seed} {}

  unsigned below(std::size_t limit) { return engine_() % limit; }
  bool one_in(unsigned count) { return below(count) == 0; }
  template <typename Value>
  Value among(std::initializer_list<Value> choices) {
    return choices.begin()[below(choices.size())];
  }
  /// Half of the time nothing, and otherwise `, key: value`.
  std::string maybe(const std::string& key, std::initializer_list<const char*> values) {
    return one_in(2) ? "" : ", " + key + ": " + among(values);
  }

 private:
  std::mt19937 engine_;
};

/// The first of `cases` seeds. --gtest_random_seed=N gives other seeds than the usual ones.
inline unsigned first_seed(std::size_t shards, unsigned cases) {
  return static_cast<unsigned>((shards + 2L * GTEST_FLAG_GET(random_seed)) * cases);
}

}  // namespace weft::test
