#include <gtest/gtest.h>

#include "config/document.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/bench.hpp"

namespace weft::test::fuzz {
namespace {

class Corpus : public testing::TestWithParam<std::size_t> {};

TEST_P(Corpus, BreaksNothing) {
  const Target& target = targets.at(GetParam());
  std::size_t replayed = 0;
  for (const auto& file : std::filesystem::directory_iterator{fixture("../fuzz/corpus/" + std::string{target.name})}) {
    SCOPED_TRACE(file.path().string());
    EXPECT_NO_THROW(target.run(Input{read_file(file.path(), megabytes(1))}));
    ++replayed;
  }
  EXPECT_GT(replayed, 0);
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Corpus, testing::Range(std::size_t{0}, targets.size()),
                         [](const auto& which) { return std::string{targets.at(which.param).name}; });

}  // namespace
}  // namespace weft::test::fuzz
