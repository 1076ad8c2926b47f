#include "lab/live/fault_command.hpp"

#include <nlohmann/json.hpp>

#include "config/document.hpp"
#include "control/controller.hpp"
#include "lab/config/read_faults.hpp"
#include "lab/live/controller_loan.hpp"
#include "lab/model/nic_choice.hpp"
#include "lab/model/shortest_paths.hpp"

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

/// Gives the switches the static routes for a link that `change` is about to leave up or down.
void reroute_for(LiveLab& live, WireId wire, bool is_up, const std::function<void()>& change) {
  const Topology& topology = live.lab().topology;
  const auto make_tables = [&](std::span<Controller* const> controllers, Time now) {
    std::vector<bool> up = live.executor().fetch([&] { return live.fabric().links().wires_up(); });
    for (const WireId direction : {wire, reverse_of(wire)}) {
      up[direction] = is_up;
      const Wire& end = topology.wires()[direction];
      if (topology.is_host(end.from)) continue;
      controllers[end.from - topology.host_count()]->on_links(std::array{LinkChange{end.port, is_up}}, now);
    }
    std::vector<NextHops> routes = compute_routes(live.lab(), up);
    for (std::size_t index = 0; index < routes.size(); ++index)
      controllers[index]->install_routes(std::move(routes[index]), now);
  };
  change_controllers(live, {make_tables, change});
}

}  // namespace

Json apply_fault(LiveLab& live, const std::string& words) {
  const Topology& topology = live.lab().topology;
  const std::vector<std::string_view> lines = split(words, '\n');
  if (lines.size() < 2) throw InputError{"name a link and a fault, like " + topology.wire_name(0) + " loss=1%"};
  const std::optional<NodeId> node = topology.find_node(lines[0]);
  const bool is_host = node && topology.is_host(*node);
  const WireId wire = is_host ? topology.uplink_of(default_nic_of(*node)) : topology.wire_named(lines[0]);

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
    live.log().on_faults_changed();
    answer["at_us"] = to_microseconds(live.fabric().now().time_since_epoch());
    answer["up"] = live.fabric().links().is_up(wire);
  };
  const bool cuts = has_dead_link(faults);
  if ((cuts || clears) && !live.lab().runs_bgp) {
    reroute_for(live, wire, !cuts, change);
  } else {
    live.executor().run(change);
  }
  return answer;
}

}  // namespace weft::lab
