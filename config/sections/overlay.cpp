#include "config/sections/overlay.hpp"

#include <algorithm>

#include "config/sections/congestion.hpp"
#include "config/sections/routing.hpp"
#include "config/switch_types.hpp"

namespace weft {
namespace {

struct OverlayEntry {
  bool is_uet = false;
  keys::Deferred peers;
  keys::Deferred congestion;
  bool accepts_any_vtep = false;
};

void read_overlay_peers(const Setting& peers, const SwitchConfig& config, Overlay& overlay) {
  for (const Setting& item : peers.items()) {
    const IpAddress address = read_vtep_address(item, config);
    if (std::ranges::count(overlay.peers, address) > 0) item.fail(to_text(address) + " is listed twice; remove one");
    // The switch skips its own address, so that every switch of a fabric may have the same list.
    if (std::ranges::count(config.loopbacks, address) == 0) overlay.peers.push_back(address);
  }
}

/// The keys that mean something without the edge transport.
const keys::Table& vxlan_keys() {
  static const keys::Table table{"Plain VXLAN", {overlay_keys().row("transport"), overlay_keys().row("accept")}};
  return table;
}

}  // namespace

const keys::Type<bool>& overlay_transport_type() {
  static const auto type = keys::choice<bool>({"vxlan", "uet"});
  return type;
}

const keys::Type<uet::Spraying>& spraying_type() {
  static const auto type = keys::choice<uet::Spraying>({"single", "oblivious", "reps"});
  return type;
}

const keys::Table& overlay_keys() {
  using namespace keys;
  using namespace std::chrono_literals;
  static const Table table{
      "The overlay",
      {
          key("transport", &OverlayEntry::is_uet, overlay_transport_type(),
              "What carries frames between VTEPs. `uet` is the edge transport, which the next five keys tune"),
          key("peers", &OverlayEntry::peers, Shape::list(host_address_type().shape()),
              "The VTEPs that speak the edge transport, each of which must list this one. EVPN finds them by itself")
              .at_most(max_vteps, too_many_vteps_error),
          key("paths", &Overlay::spraying, spraying_type(), "How packets are sprayed over the underlay's paths"),
          key("buffer", &Overlay::buffer, size(kilobytes(100), megabytes(8'000)),
              "The part of `qos.buffer` for reordering and for the transport's own queues")
              .by_default("12 round trips of every port; at least 2MB, and on a live switch at most 16MB"),
          key("base_rtt", &Overlay::base_rtt, duration(1us, 30s), "The round trip of the longest path when it is idle")
              .by_default("measured"),
          key("congestion", &OverlayEntry::congestion, edge_congestion_shape(),
              "The congestion control, by name or with its keys")
              .by_default("`nscc`"),
          key("accept", &OverlayEntry::accepts_any_vtep, choice<bool>({"listed", "any"}),
              "Without EVPN, whether a VLAN takes frames only from the VTEPs under its `flood` and `macs`")
              .hidden_by_default(),
      }};
  return table;
}

void read_overlay(const Setting& setting, SwitchConfig& config) {
  Overlay overlay;
  OverlayEntry entry;
  overlay_keys().read(setting, overlay, entry);
  if (entry.peers) read_overlay_peers(*entry.peers, config, overlay);
  if (entry.congestion) overlay.congestion = read_edge_congestion(*entry.congestion);
  // The edge transport's keys may stay beside `transport: vxlan`, so that one --set compares the two transports.
  const auto tunes_uet = [&](const keys::Key& row) {
    return row.name != "accept" && setting.find(row.name) != nullptr;
  };
  if (setting.find("transport") == nullptr && std::ranges::any_of(overlay_keys().rows(), tunes_uet)) {
    setting.fail("these keys are for the edge transport; add transport: uet beside them");
  }
  if (entry.is_uet) config.overlay = std::move(overlay);
  config.overlay_origin = setting.origin;
  config.accepts_any_vtep = entry.accepts_any_vtep;
}

Json show_overlay(const Layout& layout) {
  OverlayEntry entry;
  entry.is_uet = layout.overlay.has_value();
  entry.accepts_any_vtep = layout.accepts_any_vtep;
  if (!layout.overlay) return vxlan_keys().show(entry);
  Overlay overlay = *layout.overlay;
  overlay.buffer = layout.qos.tunnel_space;
  entry.peers.shown = texts_of(overlay.peers);
  if (overlay.congestion) entry.congestion.shown = show_congestion(*overlay.congestion);
  return overlay_keys().show(overlay, entry);
}

}  // namespace weft
