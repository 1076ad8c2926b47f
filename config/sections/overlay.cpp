#include "config/sections/overlay.hpp"

#include <algorithm>

#include "config/sections/routing.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

const std::array<std::string, 3> spraying_names{"single", "oblivious", "reps"};

void read_peers(const Setting& peers, const SwitchConfig& config, Overlay& overlay) {
  if (peers.items().size() > max_vteps) peers.fail("a switch has at most 4096 remote VTEPs");
  for (const Setting& item : peers.items()) {
    const IpAddress address = read_vtep_address(item, config);
    if (std::ranges::count(overlay.peers, address) > 0) {
      item.fail(to_text(address) + " is listed twice; remove one");
    }
    // Every switch of a fabric may then have the same list.
    if (std::ranges::count(config.loopbacks, address) == 0) overlay.peers.push_back(address);
  }
}

}  // namespace

uet::Spraying read_spraying(const Setting& setting) {
  return static_cast<uet::Spraying>(setting.choice_among(spraying_names));
}

std::string to_text(uet::Spraying spraying) { return spraying_names[static_cast<std::size_t>(spraying)]; }

std::optional<Overlay> read_overlay(const Setting& setting, const SwitchConfig& config) {
  setting.allow_keys({"accept", "transport", "peers", "paths", "base_rtt", "buffer"});
  Overlay overlay;
  if (const Setting* peers = setting.find("peers")) read_peers(*peers, config, overlay);
  if (const Setting* paths = setting.find("paths")) overlay.spraying = read_spraying(*paths);
  if (const Setting* rtt = setting.find("base_rtt")) overlay.base_rtt = rtt->parse_within(parse_duration, 1us, 30s);
  if (const Setting* buffer = setting.find("buffer")) {
    overlay.buffer = buffer->parse_within(parse_bytes, kilobytes(100), megabytes(8'000));
  }
  // The other keys may stay, so that one --set compares the two.
  const Setting* transport = setting.find("transport");
  const auto is_given = [&](const char* key) { return setting.find(key) != nullptr; };
  if (transport == nullptr && std::ranges::any_of(std::array{"peers", "paths", "base_rtt", "buffer"}, is_given)) {
    setting.fail("these keys are for the edge transport; add transport: uet");
  }
  return transport != nullptr && transport->choice({"vxlan", "uet"}) == 1 ? std::optional{overlay} : std::nullopt;
}

}  // namespace weft
