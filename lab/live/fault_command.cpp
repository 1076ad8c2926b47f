#include "lab/live/fault_command.hpp"

#include <nlohmann/json.hpp>

#include "control/config/document.hpp"
#include "lab/config/read_faults.hpp"
#include "lab/live/live_lab.hpp"
#include "lab/routing.hpp"
#include "node/virtual_switch.hpp"

namespace weft::lab {
namespace {

void blame_command(Setting& setting) {
  setting.origin.place = "fault";
  for (Setting& child : setting.children) blame_command(child);
}

bool is_hosts_own(std::string_view word) {
  return lower_case(word).starts_with("receive_rate") || lower_case(word).starts_with("pause_storm");
}

/// The entry of a lab's `faults` that the words stand for. A word with no value is true.
Setting entry_for(std::string_view target, bool is_host, std::span<const std::string_view> effects) {
  Setting entry{Setting::Kind::map, {}, {}, {Setting::argument("fault", std::string{target})}, {}};
  entry.children[0].key = is_host ? "host" : "link";
  for (const std::string_view word : effects) {
    const std::string key = lower_case(word.substr(0, word.find('=')));
    if (key == "at" || key == "until" || key == "link" || key == "host") {
      throw InputError{quote(word) + " is for a lab's file; this fault begins now, and clear ends it"};
    }
    if (key == "up" || key == "restore" || lower_case(word).ends_with("=false")) {
      throw InputError{quote(word) + " is no fault; to end a link's faults, write clear"};
    }
    if (is_host && !is_hosts_own(word))
      throw InputError{quote(word) + " is a link's fault; give it a command of its own"};
    apply_override(entry, std::string{word} + (key.size() == word.size() ? "=true" : ""));
  }
  blame_command(entry);
  return entry;
}

/// Calls `change` in a turn, which leaves the link up or down, and gives the switches the static routes that follow.
/// Those are worked out beforehand, since that takes long in a large lab.
void change_link(LiveLab& live, WireId wire, bool leaves_it_up, const std::function<void()>& change) {
  Fabric& fabric = live.fabric();
  const Lab& lab = live.lab();
  std::vector<bool> up;
  const std::uint64_t reroutes_before = live.turns().fetch([&] {
    up = fabric.wires_up();
    return live.reroutes();
  });
  const bool needs_routes = !lab.runs_bgp && up[wire] != leaves_it_up;
  up[wire] = up[reverse_of(wire)] = leaves_it_up;
  std::vector<NextHops> routes = needs_routes ? compute_routes(lab, up) : std::vector<NextHops>{};

  live.turns().spread(1 + routes.size(), [&](std::size_t step) {
    // The routes are outdated once a fault of the lab's file has taken a link down or up.
    const bool is_outdated = live.reroutes() != reroutes_before;
    if (step == 0) {
      change();
      if (is_outdated) fabric.reroute();
    } else if (!is_outdated) {
      const auto node = static_cast<NodeId>(lab.topology.host_count() + step - 1);
      fabric.switch_at(node).install_routes(std::move(routes[step - 1]), fabric.now());
    }
  });
}

}  // namespace

Json apply_fault(LiveLab& live, const std::string& words) {
  const Topology& topology = live.lab().topology;
  const std::vector<std::string_view> lines = split(words, '\n');
  if (lines.size() < 2) throw InputError{"name a link and a fault, like " + topology.wire_name(0) + " loss=1%"};
  const std::optional<NodeId> node = topology.find_node(lines[0]);
  const bool is_host = node && topology.is_host(*node);
  const WireId wire = is_host ? topology.uplink_of(*node) : topology.wire_named(lines[0]);

  std::vector<std::string_view> effects{lines.begin() + 1, lines.end()};
  const bool clears = std::erase_if(effects, [](std::string_view word) { return lower_case(word) == "clear"; }) > 0;
  std::vector<Fault> faults;
  if (!effects.empty()) {
    // A host's name stands for its link, unless the fault is the host's own.
    const bool is_own = is_host && std::ranges::any_of(effects, is_hosts_own);
    faults =
        read_faults(entry_for(is_own ? std::string{lines[0]} : topology.wire_name(wire), is_own, effects), topology);
  }
  Json answer{{"link", topology.wire_name(wire)}};
  const auto change = [&] {
    if (clears) live.faults().lift({wire, reverse_of(wire)}, live.fabric());
    for (Fault& fault : faults) {
      fault.at = live.fabric().now();
      live.faults().impose(fault, live.fabric());
    }
    answer["at_us"] = to_microseconds(live.fabric().now().time_since_epoch());
    answer["up"] = live.fabric().is_up(wire);
  };
  const bool cuts =
      std::ranges::any_of(faults, [](const Fault& fault) { return std::holds_alternative<LinkDown>(fault.effect); });
  if (cuts || clears) {
    change_link(live, wire, !cuts, change);
  } else {
    live.turns().take(change);
  }
  return answer;
}

}  // namespace weft::lab
