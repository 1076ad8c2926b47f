#pragma once

#include <string>
#include <vector>

#include "config/switch_config.hpp"
#include "pipeline/layout.hpp"

namespace weft {

inline constexpr std::size_t default_mtu = 9216;

/// What a switch's file cannot know: how it is being run.
struct Deployment {
  std::size_t shards = 1;
  TimingSlack slack{};
  std::vector<DeviceFacts> devices{};  // one for each port, or empty
  std::uint64_t seed = 0;
  std::uint32_t incarnation = 0;  // differs each time that the switch starts
  bool operated = false;          // people watch the switch as it runs, so it keeps events and speaks LLDP
  bool may_gain_ports = false;
};

/// A configuration, and the layout that follows from it.
struct SwitchPlan {
  SwitchConfig config;
  Layout layout;
  std::vector<std::string> warnings;
  Deployment deployment{};
};

/// Leaves that give a VNI the same gateway address give it the same MAC address, so that a host may move among them.
MacAddress anycast_mac(Vni vni, const Interface& gateway);

/// Works out every default. Throws InputError when the buffer is too small to be lossless.
SwitchPlan plan_switch(SwitchConfig config, const Deployment& deployment = {});

/// Plans a change to a running switch, and moves as little as it can. `config` has been through
/// keep_numbers(), and `devices` are its ports'.
SwitchPlan plan_change(SwitchConfig config, const SwitchPlan& running, std::vector<DeviceFacts> devices = {});

}  // namespace weft
