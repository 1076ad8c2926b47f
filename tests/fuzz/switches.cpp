#include "tests/fuzz/switches.hpp"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "mgmt/show/topics.hpp"

namespace weft::test::fuzz {

void expect_to_describe(VirtualSwitch& node, Time now, std::string_view only) {
  const SwitchReport report = node.report(now, {.max_flows = 16, .records = true});
  for (const std::string_view topic : topics) {
    if (!only.empty() && topic != only) continue;
    EXPECT_TRUE(Json::accept(topic_text(topic, node.controller(), report))) << topic;
  }
}

}  // namespace weft::test::fuzz
