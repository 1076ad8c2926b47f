// The generator's command line.

#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace vhost_load {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Microseconds = std::chrono::duration<double, std::micro>;

constexpr std::uint16_t burst_size = 32;
constexpr std::uint16_t ring_size = 1024;

constexpr const char* usage =
    "usage: vhost-load l2|encap|decap|route|mix DIR [--size BYTES] [--flows N] [--dscp N] [--ecn N]\n"
    "         [--payload udp|roce] [--cnp-every N] [--ping-every MICROSECONDS] [--teach-until FILE]\n"
    "         [--seconds S] [--warmup S] [--turns N] [--window FRAMES] [--flow-window FRAMES]\n"
    "         [--check-every N] [--core CPU]\n";

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename Number>
Number parse_number(std::string_view option, std::string_view text, double min, double max) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc{} && end == text.end() && value >= min && value <= max) return value;
  std::array<char, 64> range{};
  std::snprintf(range.data(), range.size(), " takes a number from %.10g to %.10g", min, max);
  throw UsageError{std::string{option} + range.data() + ", not '" + std::string{text} + "'"};
}

enum class Case { l2, encap, decap, route, mix };
enum class Payload { udp, roce };

struct Options {
  std::string case_name;
  Case test_case = Case::l2;
  std::filesystem::path socket_dir;
  std::filesystem::path teach_until;
  std::uint16_t frame_size = 64;  // of the plain frame, without FCS
  std::uint32_t flows = 1;
  Payload payload = Payload::udp;
  std::uint32_t cnp_every = 0;  // 0 sends none
  Microseconds ping_every{0};   // 0 keeps the window full instead
  std::uint8_t dscp = 0;
  std::uint8_t ecn = 0;
  Seconds duration{5};
  Seconds warmup{1};
  unsigned turns = 0;  // 0 measures without stopping
  std::uint32_t window = 512;
  std::uint32_t flow_window = 0;     // 0 takes the flows in turn, within `window`
  std::uint32_t check_every = 1009;  // a prime, so that samples visit every flow
  unsigned core = 0;
};

/// Throws UsageError.
Options parse_options(const std::vector<std::string_view>& args);

}  // namespace vhost_load
