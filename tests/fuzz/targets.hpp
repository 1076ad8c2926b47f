// Each target takes any bytes, and fails as a test does. docs/testing.md says how they are run.
#pragma once

#include <array>
#include <string_view>

#include "tests/fuzz/input.hpp"

namespace weft::test::fuzz {

void frames(Input input);
void lldp_frames(Input input);
void roce_and_cm(Input input);
void uet_packets(Input input);
void bgp_messages(Input input);
void api_requests(Input input);
void switch_file(Input input);
void lab_file(Input input);
void capture(Input input);

struct Target {
  std::string_view name;  // of its folder in corpus/
  void (*run)(Input);
};

inline constexpr std::array targets{
    Target{"frames", frames},           Target{"lldp", lldp_frames},  Target{"roce", roce_and_cm},
    Target{"uet", uet_packets},         Target{"bgp", bgp_messages},  Target{"api", api_requests},
    Target{"switch_file", switch_file}, Target{"lab_file", lab_file}, Target{"capture", capture}};

}  // namespace weft::test::fuzz
