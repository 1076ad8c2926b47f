#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/units.hpp"
#include "tests/support/frames.hpp"

namespace weft::test::fuzz {

/// A fuzzer's bytes, read from the front. Past their end, every number is zero.
class Input {
 public:
  explicit Input(std::string_view bytes) : rest_{bytes} {}

  bool empty() const { return rest_.empty(); }
  std::uint8_t byte();
  std::uint16_t word();
  std::size_t below(std::size_t limit) { return byte() % limit; }
  /// From nothing to about `longest`, with as many short spans as long ones.
  Duration span(Duration longest) { return Duration{longest.count() >> (39 - below(40))}; }

  Octets rest();
  std::string text() { return std::string{std::exchange(rest_, {})}; }
  /// What is left, cut at each "<cut>". Unlike lengths, these marks survive a mutation before them.
  std::vector<Input> parts(std::size_t max_parts);

 private:
  std::string_view rest_;
};

/// Makes the checksums of a frame right, so that its other faults are reached.
void mend_checksums(Octets& frame);

/// Alters the frames of a real conversation, each by the next few bytes of an input.
class Meddler {
 public:
  explicit Meddler(Input input) : input_{input} {}

  /// Returns the extra delay of each copy that is to arrive.
  std::vector<Duration> operator()(Octets& frame);

 private:
  Input input_;
};

/// An empty folder, which goes when this does.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path write(const std::string& name, const std::string& text) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace weft::test::fuzz
