// libFuzzer's way in. WEFT_FUZZ_TARGET chooses the target, so that one program serves for all.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "os/log.hpp"
#include "tests/fuzz/targets.hpp"

namespace weft::test::fuzz {
namespace {

const Target& chosen_target() {
  const char* name = std::getenv("WEFT_FUZZ_TARGET");  // NOLINT(concurrency-mt-unsafe)
  const auto* target = std::ranges::find(targets, std::string_view{name != nullptr ? name : ""}, &Target::name);
  if (target == targets.end()) throw std::invalid_argument{"set WEFT_FUZZ_TARGET to a folder of tests/fuzz/corpus"};
  GTEST_FLAG_SET(throw_on_failure, true);
  set_log_level(LogLevel::off);
  return *target;
}

}  // namespace
}  // namespace weft::test::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  static const auto& target = weft::test::fuzz::chosen_target();
  target.run(weft::test::fuzz::Input{{bytes, size}});
  return 0;
}
