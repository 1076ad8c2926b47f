// What every congestion scheme must keep to, and the parts that carry a scheme to where it runs.

#include <gmock/gmock.h>

#include "base/input_error.hpp"
#include "tests/aimd/aimd.hpp"
#include "transport/congestion_places.hpp"
#include "transport/scheme_settings.hpp"
#include "transport/schemes.hpp"

namespace weft {
namespace {

/// Each variant of each scheme that files can name.
std::vector<std::unique_ptr<CongestionScheme>> every_scheme() {
  std::vector<std::unique_ptr<CongestionScheme>> schemes;
  for (const SchemeEntry& entry : congestion_schemes()) {
    for (const std::string& variant : entry.variants.empty() ? std::vector<std::string>{""} : entry.variants) {
      schemes.push_back(entry.make(variant, gbps(25)));
      EXPECT_EQ(schemes.back()->name(), entry.name);
      EXPECT_EQ(schemes.back()->variant(), variant);
    }
  }
  return schemes;
}

TEST(CongestionSchemes, EachRunsOnRoceOrOnUetHosts) {
  for (const auto& scheme : every_scheme()) {
    const std::optional<std::string> on_roce = refusal_of(*scheme, CongestionPlace::roce_host);
    EXPECT_FALSE(on_roce && refusal_of(*scheme, CongestionPlace::uet_host)) << *on_roce;
  }
}

TEST(CongestionSchemes, EachIsRebuiltFromItsSettingsWithEveryKey) {
  const auto set_to_max = []<typename Target>(const Target& target) {
    if constexpr (std::is_pointer_v<Target>) {
      *target = !*target;
    } else {
      *target.value = *target.value == target.max ? target.min : target.max;
    }
  };
  for (const auto& scheme : every_scheme()) {
    scheme->fit({Duration{9000}, 3});
    for (const CongestionKey& key : scheme->keys()) {
      const SchemeSettings before{*scheme};
      std::visit(set_to_max, key.target);
      const SchemeSettings after{*scheme};
      EXPECT_FALSE(after == before) << scheme->name() << " " << key.name;
      EXPECT_TRUE(SchemeSettings{*after.make_scheme()} == after) << scheme->name() << " " << key.name;
    }
  }
}

TEST(CongestionSchemes, SettingsOfASchemeThatThisBuildLacksAreRefused) {
  aimd::Scheme scheme{gbps(25)};
  EXPECT_THAT([&] { SchemeSettings{scheme}.make_scheme(); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("no congestion control called 'aimd'")));
}

TEST(ControlPool, AControlTakesTheCellOfOneThatHasGone) {
  const aimd::Parameters parameters;
  ControlPool pool;
  std::vector<ControlPtr> controls;
  for (std::int64_t speed = 1; speed <= 100; ++speed)
    controls.push_back(pool.make<aimd::Control>(parameters, gbps(speed)));
  const CongestionControl* const cell = controls[40].get();
  controls[40].reset();
  controls[40] = pool.make<aimd::Control>(parameters, gbps(41));
  EXPECT_EQ(controls[40].get(), cell);
  for (std::int64_t speed = 1; speed <= 100; ++speed) EXPECT_EQ(controls[speed - 1]->rate(), gbps(speed));
}

TEST(ControlPool, AControlLargerThanTheFirstIsRefused) {
  ControlPool pool;
  const ControlPtr first = pool.make<CongestionControl>();
  EXPECT_THROW(pool.make<aimd::Control>(aimd::Parameters{}, gbps(1)), std::logic_error);
}

}  // namespace
}  // namespace weft
